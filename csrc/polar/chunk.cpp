#include "chunk.h"

namespace codec::polar {

#define CODEC_PATH_SOURCE "../polar/tree.h"
#include "../common/each_path.h"

namespace {

constexpr int kUniformsPerCount = 8;
constexpr int kLevelShift =
    24;  // Each level has so many bits of counts; the candidates are level 0.
constexpr int kMostDepth = 32;  // Each node on a path down may keep one odd digit more.

template <class T>
std::unique_ptr<T[]> uncleared(int64_t size) {
  return std::unique_ptr<T[]>(new T[size]);
}

// The sum of `term(i)`, in an order that does not depend on the vector's width.
template <class Term>
CODEC_INLINE double total_of(int64_t size, Term term) {
  constexpr int kSums = 16;
  double sums[kSums] = {}, total = 0;
  int64_t i = 0;
  for (; i + kSums <= size; i += kSums)
    for (int k = 0; k < kSums; ++k) sums[k] += term(i + k);
  for (; i < size; ++i) total += term(i);
  for (double sum : sums) total += sum;
  return total;
}

Moments moments_of(const double* biases, int64_t size) {
  double second, fourth;
  vectorised([&] {
    second = total_of(size, [=](int64_t i) { return biases[i] * biases[i]; });
    fourth = total_of(size, [=](int64_t i) {
      const double square = biases[i] * biases[i];
      return square * square;
    });
  });
  return {second / size, second > 0 ? fourth / second : 1};
}

class Decoder : Levels {
 public:
  Decoder(Chunk chunk, const std::string& word) : Levels(chunk), end_{RangeDecoder(word)} {}

  // The coder reads so far ahead. Any further, and the levels are made of the padding alone.
  void run(size_t word_bytes, double* places) {
    constexpr size_t kLookAhead = 12;
    while (done == 0 || !headers_.is_last(end_, false)) {
      if (done == kMostLevels) throw MalformedBits("a polar word has too many levels");
      code(end_, nullptr, nullptr);
      descend();
      if (end_.coder.bytes_read() > word_bytes + kLookAhead)
        throw MalformedBits("a polar word is too short for its levels");
    }
    code(end_, nullptr, nullptr);
    choose(places);
  }

 private:
  Reading end_;
};

}  // namespace

Levels::Levels(Chunk chunk)
    : chunk(chunk),
      cells(uncleared<double>(chunk.size)),
      headers_(chunk.size),
      uniforms_(uncleared<uint16_t>(chunk.size + kSequenceSpareBytes)),
      digits_(uncleared<uint8_t>(chunk.size)) {}

template <class End>
void Levels::code(End& end, const double* biases, double* room) {
  const int number = done + 1;
  const int64_t size = chunk.size, counts = (size + kUniformsPerCount - 1) / kUniformsPerCount;
  fill_words(chunk.source, kLeaves, chunk.name, number << kLevelShift, counts, uniforms_.get());
  const Moments moments = headers_.moments(end, biases ? moments_of(biases, size) : Moments{1, 1});
  const Level level{chunk, number, size, uniforms_.get(), digits_.get()};
  CODEC_ON_PATH(code_level(end, level, moments, biases, room));
}

// The first digit is the side. Later ones count from that side's end.
void Levels::descend() {
  const double width = std::ldexp(1.0, -++done);
  vectorised(
      [width, first = done == 1, size = chunk.size, cells = cells.get(), digits = digits_.get()] {
        const uint8_t* __restrict own = digits;
        if (first)
          for (int64_t i = 0; i < size; ++i) cells[i] = bit_cast<double>(uint64_t(own[i]) << 63);
        else
          for (int64_t i = 0; i < size; ++i) cells[i] += std::copysign(own[i] * width, cells[i]);
      });
}

void Levels::candidates(double* nearer, double* further) const {
  const double width = std::ldexp(1.0, -done);
  uint64_t halves[kChunk + kSequenceSpareBytes / 8];
  in_chunks(chunk.size, [&](size_t start, size_t size) {
    fill_words(chunk.source, kLeaves, chunk.name, start / 2, (size + 1) / 2, halves);
    vectorised([&, edges = cells.get() + start] {
      for (size_t i = 0; i < size; ++i) {
        const double along = 0.5 * width * to_uniform(halves[i] & ((uint64_t{1} << 52) - 1));
        nearer[start + i] = edges[i] + std::copysign(along, edges[i]);
        further[start + i] = edges[i] + std::copysign(width - along, edges[i]);
      }
    });
  });
}

void Levels::choose(double* places) const {
  const auto further = uncleared<double>(chunk.size);
  candidates(places, further.get());
  vectorised([places, size = chunk.size, further = further.get(), digits = digits_.get()] {
    const uint8_t* __restrict own = digits;
    for (int64_t i = 0; i < size; ++i) places[i] = pick(own[i], further[i], places[i]);
  });
}

Encoder::Encoder(Chunk chunk)
    : Levels(chunk),
      under(uncleared<double>(chunk.size)),
      over(uncleared<double>(chunk.size)),
      middles(uncleared<double>(chunk.size)),
      biases_(uncleared<double>(chunk.size)),
      room_(uncleared<double>(chunk.size + kMostDepth)) {
  std::fill_n(under.get(), chunk.size, 0.0);
  std::fill_n(over.get(), chunk.size, 1.0);
  std::fill_n(middles.get(), chunk.size, 0.5);
  std::fill_n(biases_.get(), chunk.size, 0.0);
}

double Encoder::refine(const double* masses) {
  const int64_t size = chunk.size;
  double roughness = 0;
  in_chunks(size, [&](size_t start, size_t count) {
    vectorised([&] {
      double terms[kChunk];
      const double* __restrict low = under.get() + start, * __restrict high = over.get() + start;
      const double* __restrict given = masses + start;
      double* __restrict cuts = middles.get() + start, * __restrict biases = biases_.get() + start;
      for (size_t i = 0; i < count; ++i) {
        const double cut = least(high[i], most(low[i], given[i]));  // NaN stays.
        const double bias = ((cut - low[i]) - (high[i] - cut)) / (high[i] - low[i]);
        terms[i] = std::abs(bias - 0.5 * biases[i]) + bias * bias;
        cuts[i] = cut, biases[i] = bias;
      }
      roughness += total_of(count, [&](int64_t i) { return terms[i]; });
    });
  });
  if (std::isnan(roughness)) throw std::invalid_argument("a mass is not a number");
  if (done) headers_.is_last(end_, false);
  code(end_, biases_.get(), room_.get());
  descend();
  vectorised([&, first = done == 1, half = std::ldexp(0.5, -done)] {
    double* __restrict low = under.get(), * __restrict high = over.get();
    double* __restrict cuts = middles.get();
    const double* __restrict edges = cells.get();
    const uint8_t* __restrict digits = digits_.get();
    if (first) {
      for (int64_t i = 0; i < size; ++i) high[i] = pick(digits[i], 1 - cuts[i], cuts[i]);
    } else {
      for (int64_t i = 0; i < size; ++i)
        low[i] = pick(digits[i], cuts[i], low[i]), high[i] = pick(digits[i], high[i], cuts[i]);
    }
    for (int64_t i = 0; i < size; ++i) cuts[i] = edges[i] + std::copysign(half, edges[i]);
  });
  return roughness;
}

void Encoder::look_up(const double* table, double* entries) const {
  const double count = std::ldexp(1.0, done);
  for (int64_t i = 0; i < chunk.size; ++i) {
    const uint64_t upper = bit_cast<uint64_t>(cells[i]) >> 63;
    entries[i] = table[int64_t(std::abs(cells[i]) * count) + (upper << (done - 1))];
  }
}

std::string Encoder::finish(const double* biases, double* places, int64_t* length) {
  headers_.is_last(end_, true);
  code(end_, biases, room_.get());
  choose(places);
  done = kFinished;
  *length = end_.coder.finish();
  return end_.coder.prefix(*length, *length);
}

void decode(Chunk chunk, const std::string& word, double* places) {
  Decoder(chunk, word).run(word.size(), places);
}

}  // namespace codec::polar
