// Encodes and decodes one chunk. All lengths are in units of the design's scale.
//
// paths.cpp compiles this for each SIMD path.

// clang-format off: each uses those before it.
#include "randomness.h"
#include "rotation.h"
#include "viterbi.h"
#include "signs.h"
#include "grid.h"
#include "plane.h"
// clang-format on

// All that symmetry leaves open of a sample, before its haze.
struct Draw {
  double reach;  // Along the mean.
  double rest;   // The length of what is orthogonal to the mean.
};

// Marsaglia and Tsang's method, for a shape of one or more.
inline double draw_gamma(const Sequence& sequence, double shape) {
  const double d = shape - 1.0 / 3.0;
  for (uint32_t attempt = 1;; ++attempt) {
    const auto [u, v] = sequence.uniforms(attempt);
    const double x = normal_quantile(u, 1 - u), root = 1 + x / std::sqrt(9 * d);
    const double cube = root * root * root;
    if (root > 0 && recipe_log(v) < 0.5 * x * x + d * (1 - cube + recipe_log(cube)))
      return d * cube;
  }
}

inline Draw draw_reach_and_rest(const Sequence& sequence, double distance, int64_t size,
                                double haze) {
  const double noise = std::sqrt(1 - haze * haze);
  const auto [u, v] = sequence.uniforms(0);
  const double rest = size == 2 ? std::abs(normal_quantile(v, 1 - v))
                                : std::sqrt(2 * draw_gamma(sequence, 0.5 * (size - 1)));
  return {distance + noise * normal_quantile(u, 1 - u), noise * rest};
}

// How near a word's plane comes to the unit vector that is being quantised.
struct Fit {
  Plane::Point foot;  // The vector's projection.
  double miss;        // Its distance from the plane. 1 - |foot|^2 would lose the digits.

  double near() const { return std::sqrt(foot.along * foot.along + foot.across * foot.across); }
  bool reaches(Draw draw) const { return miss * draw.reach <= draw.rest * near(); }

  // A point of the plane with the draw's reach and rest. Of the two, that nearer to the word.
  Plane::Point point(Draw draw) const {
    const double ahead = draw.reach / near(), astray = ahead * miss;
    const double aside = std::sqrt(std::max((draw.rest - astray) * (draw.rest + astray), 0.0));
    const double cosine = foot.along / near(), sine = foot.across / near();
    const double turned = std::copysign(aside, -sine);
    return {ahead * cosine - turned * sine, ahead * sine + turned * cosine};
  }
};

class PathCoder final : public Coder {
 public:
  explicit PathCoder(const Design& design) : design_(design), grid_(design.memory) {}

  Code encode(Chunk chunk, Target target, int passes, double* sample) override {
    begin(chunk);
    double* axis = axis_.reserve(size_);
    const double distance = find_axis(target, axis);
    // Drawn once. To draw again where a draw is costly would bias the sample.
    Draw draw = draw_reach_and_rest(sequence(kReachAndNorm), distance, size_, design_.haze);
    if (draw.reach < 0) draw.reach = -draw.reach, scale(axis, -1);
    turn(axis, false);

    Code code;
    const Fit fit = find_word(axis, draw, passes, code);
    const Plane plane(word_.data(), size_);
    dither_of(code, plane).encode(fit.point(draw), code);
    if (sample) build_sample(code, plane, sample);
    return code;
  }

  // Each word lies where its sample will, until that is built.
  void decode(const std::vector<Chunk>& chunks, const std::vector<Code>& codes,
              double* sample) override {
    grid_.expand(chunks, codes, sample);
    for (size_t i = 0; i < chunks.size(); sample += chunks[i++].size) {
      begin(chunks[i]);
      if (!codes[i].on_grid) {
        signs_.draw(sequence(kMasks), size_, design_.memory);
        signs_.expand(codes[i], sample);
      }
      const Plane plane(sample, size_);
      if (plane.word_length() == 0) throw MalformedBits("a trellis word is all zeros");
      build_sample(codes[i], plane, sample);
    }
  }

  void rotate(Chunk chunk, double* values, bool back) override {
    begin(chunk);
    turn(values, back);
  }

  double worth_of_try(Chunk chunk, const double* axis, double bits) override {
    size_ = chunk.size, name_ = chunk.name, has_masks_ = false;
    Code code;
    return worth(try_word(axis, bits, code).miss);
  }

  void draw_lattices(Chunk chunk, double* steps, double* offsets) override {
    name_ = chunk.name;
    const double* normals = sequence(kLatticeSteps).normals(0, 3 * chunk.size, normals_);
    const uint32_t* words = sequence(kLatticeOffsets).words(2 * chunk.size, words_);
    for (int64_t i = 0; i < chunk.size; ++i) {
      steps[i] = Lattice::step_of(design_.scale, normals + 3 * i);
      offsets[i] = to_uniform(join(words[2 * i], words[2 * i + 1]));
    }
  }

 private:
  Sequence sequence(Domain domain) const {
    return {design_.source, domain, name_, design_.secret ? &*design_.secret : nullptr};
  }

  void begin(Chunk chunk) {
    size_ = chunk.size, name_ = chunk.name;
    if (design_.uniform_rotation)
      uniform_.draw(sequence(kRotation), size_);
    else
      fast_.draw(sequence(kRotation), size_);
  }

  void turn(double* x, bool back) {
    if (design_.uniform_rotation)
      back ? uniform_.back(x) : uniform_.forward(x);
    else
      back ? fast_.back(x) : fast_.forward(x);
  }

  void scale(double* x, double factor) const {
    for (int64_t i = 0; i < size_; ++i) x[i] *= factor;
  }

  // The mean's direction and length, once it has the variance that the design's scale lacks.
  double find_axis(Target target, double* axis) {
    constexpr double kNegligible = 1e-100;  // Under this a length's square loses its digits.
    const double inverse = 1 / design_.scale;
    for (int64_t i = 0; i < size_; ++i) axis[i] = target.means[i] * inverse;
    if (target.scales) {
      const double* normals = sequence(kLostVariance).normals(0, size_, normals_);
      for (int64_t i = 0; i < size_; ++i) {
        const double ratio = target.scales[i] * inverse, lost = (ratio - 1) * (ratio + 1);
        axis[i] += std::sqrt(0.5 * (lost + std::abs(lost))) * normals[i];
      }
    }
    const double distance = std::sqrt(dot(axis, axis, size_));
    if (distance < kNegligible)
      std::copy_n(sequence(kRandomAxis).normals(0, size_, normals_), size_, axis);
    scale(axis, 1 / (distance < kNegligible ? std::sqrt(dot(axis, axis, size_)) : distance));
    return distance;
  }

  // The bits that a perfect quantiser needs to come within an angle of this sine.
  double worth(double sine) const {
    return -double(size_) * recipe_log(std::max(sine, 1e-100)) / kLn2;
  }

  // Leaves the word in word_. It sees the mean only through `axis`, as the proof requires.
  Fit find_word(const double* axis, Draw draw, int passes, Code& code) {
    const double norm = std::sqrt(draw.reach * draw.reach + draw.rest * draw.rest);
    const double needed = worth(draw.rest / norm);
    has_masks_ = false;
    Fit best{};
    Code trial;
    for (Aim aim(needed, size_, passes); !aim.is_settled();) {
      const Fit fit = try_word(axis, aim.bits(), trial);
      const double slack = worth(fit.miss) - needed;
      if (fit.near() > 0 && (fit.reaches(draw) || aim.is_finest())) {
        best = fit, code = trial, word_.swap(trial_);
        aim.hit(slack);
      } else {
        aim.missed(slack);
      }
    }
    if (code.on_grid) grid_.compress(word_.data(), size_, code);
    return best;
  }

  // A word, in trial_, that should be worth so many bits.
  Fit try_word(const double* axis, double bits, Code& code) {
    double* word = trial_.reserve(size_);
    code.on_grid = bits > kGridFromRate * size_;
    if (code.on_grid) {
      grid_.search(axis, size_, grid_factor(bits, size_, grid_.memory()), viterbi_, word);
    } else {
      if (!std::exchange(has_masks_, true)) signs_.draw(sequence(kMasks), size_, design_.memory);
      signs_.search(axis, length_of_signs(bits, size_, design_.memory), viterbi_, code);
      signs_.expand(code, word);
    }
    const Plane plane(word, size_);
    if (plane.word_length() == 0) return {{0, 0}, 1};
    const Plane::Point foot = plane.project(axis);
    double* missed = normals_.reserve(size_);
    plane.add(foot, -1, axis, missed);
    return {foot, std::sqrt(dot(missed, missed, size_))};
  }

  PlaneDither dither_of(const Code& code, const Plane& plane) {
    return {sequence(kPlaneDither), design_.haze, code, plane, size_, normals_};
  }

  // Within the plane the dither has added the haze. Shared normals add it everywhere else.
  void build_sample(const Code& code, const Plane& plane, double* sample) {
    const Plane::Point point = dither_of(code, plane).decode(code);
    double* x = sequence(kHaze).normals(0, size_, normals_);
    const Plane::Point inside = plane.project(x);
    const double haze = design_.haze;
    plane.add({point.along - haze * inside.along, point.across - haze * inside.across}, haze, x, x);
    turn(x, true);
    for (int64_t i = 0; i < size_; ++i) sample[i] = design_.scale * x[i];
  }

  Design design_;
  int64_t size_ = 0;
  uint32_t name_ = 0;
  bool has_masks_ = false;
  FastRotation fast_;
  UniformRotation uniform_;
  Viterbi viterbi_;
  SignQuantiser signs_;
  GridQuantiser grid_;
  Buffer<double> axis_, word_, trial_, normals_;
  Buffer<uint32_t> words_;
};

Coder* new_path_coder(const Design& design) { return new PathCoder(design); }
