#include <memory>
#include <optional>
#include <tuple>
#include <variant>

#include "../common/binding.h"
#include "aim.h"
#include "trellis.h"

using namespace codec;
using namespace codec::trellis;

namespace {

using Key = std::variant<int64_t, py::bytes>;  // For Philox, or for ChaCha20.
// NativeDesign, in codec/rcc/trellis/driver.py.
using DesignFields = std::tuple<Key, uint32_t, double, double, int, bool>;
using ChunkFields = std::tuple<int64_t, uint32_t>;
using CodeFields = std::tuple<bool, int64_t, py::bytes, int64_t, int64_t>;

Secret secret_of(const std::string& bytes) {
  Secret secret;
  require(bytes.size() == sizeof secret, "a secret has 32 bytes");
  std::memcpy(secret.data(), bytes.data(), sizeof secret);
  return secret;
}

// Chunks that lie end to end in an array, with a coder for them.
struct Run {
  Design design;
  std::vector<Chunk> chunks;
  std::unique_ptr<Coder> coder;

  Run(const DesignFields& fields, const std::vector<ChunkFields>& listed, int64_t total) {
    const auto [key, step, scale, haze, memory, uniform] = fields;
    design = {{0, step}, scale, haze, memory, uniform, {}};
    if (const auto* secret = std::get_if<py::bytes>(&key))
      design.secret = secret_of(*secret);
    else
      design.source.key = uint64_t(std::get<int64_t>(key));
    require(scale > 0 && std::isfinite(scale) && haze >= 0x1p-8 && haze < 1, "a scale is wrong");
    require(kLeastMemory <= memory && memory <= kMostMemory, "the memory is out of range");
    for (const auto& [size, name] : listed) {
      require(uniform ? 2 <= size && size <= kLargestUniformChunk
                      : kSmallestFastChunk <= size && size <= kLargestChunk,
              "a chunk's size does not suit its rotation");
      chunks.push_back({size, name}), total -= size;
    }
    require(total == 0, "the chunks do not fill the array");
    coder = new_coder(design);
  }
};

std::vector<CodeFields> encode(const DesignFields& design, const std::vector<ChunkFields>& chunks,
                               const Floats& means, const std::optional<Floats>& scales, int passes,
                               std::optional<Floats> sample) {
  Run run(design, chunks, means.size());
  require((!sample || sample->size() == means.size()) && (!scales || scales->size() == means.size()),
          "q and the sample differ in size");
  double* out = sample ? sample->mutable_data() : nullptr;
  std::vector<Code> codes;
  {
    py::gil_scoped_release released;
    const double limit = kFarthest * run.design.scale;
    require_within(means, -limit, limit, "q lies too far out for its scale");
    if (scales) require_within(*scales, -limit, limit, "q is too wide for its scale");
    int64_t at = 0;
    for (const Chunk& chunk : run.chunks) {
      const Target target{means.data() + at, scales ? scales->data() + at : nullptr};
      codes.push_back(run.coder->encode(chunk, target, passes, out ? out + at : nullptr));
      at += chunk.size;
    }
  }
  std::vector<CodeFields> fields;
  for (const Code& code : codes)
    fields.emplace_back(code.on_grid, code.length, py::bytes(code.word), code.across, code.along);
  return fields;
}

void decode(const DesignFields& design, const std::vector<ChunkFields>& chunks,
            const std::vector<CodeFields>& fields, Floats sample) {
  Run run(design, chunks, sample.size());
  require(fields.size() == chunks.size(), "each chunk needs a code");
  std::vector<Code> codes;
  for (const auto& [on_grid, length, word, across, along] : fields) {
    const int64_t most = run.chunks[codes.size()].size * (on_grid ? kMostBitsPerCoordinate : 1);
    codes.push_back({on_grid, length, word, across, along});
    require(0 <= length && length <= most && int64_t(codes.back().word.size()) == (length + 7) / 8,
            "a word's length is wrong");
  }
  double* out = sample.mutable_data();
  py::gil_scoped_release released;
  run.coder->decode(run.chunks, codes, out);
}

void rotate(const DesignFields& design, uint32_t name, Floats values, bool back) {
  Run run(design, {{values.size(), name}}, values.size());
  double* data = values.mutable_data();
  py::gil_scoped_release released;
  run.coder->rotate(run.chunks[0], data, back);
}

double worth(const DesignFields& design, const Floats& axis, double bits) {
  Run run(design, {{axis.size(), 0}}, axis.size());
  require_within(axis, -1.0, 1.0, "the axis is no unit vector");
  require(0 <= bits && bits <= kFinestRate * axis.size(), "the aim is out of range");
  return run.coder->worth_of_try(run.chunks[0], axis.data(), bits);
}

std::pair<Floats, Floats> secret_lattices(const py::bytes& secret, uint32_t name, int64_t size,
                                          double scale) {
  require(1 <= size && size <= kLargestChunk, "the size is out of range");
  const Design design{{}, scale, 0, kLeastMemory, false, secret_of(secret)};
  const std::unique_ptr<Coder> coder = new_coder(design);
  std::pair lattices{Floats(size), Floats(size)};
  double *steps = lattices.first.mutable_data(), *offsets = lattices.second.mutable_data();
  {
    py::gil_scoped_release released;
    coder->draw_lattices({size, name}, steps, offsets);
  }
  return lattices;
}

}  // namespace

PYBIND11_MODULE(_trellis, module) {
  translate_errors();
  define(module, "encode", &encode, "design"_a, "chunks"_a, "means"_a, "scales"_a, "passes"_a,
         "sample"_a.noconvert());
  define(module, "decode", &decode, "design"_a, "chunks"_a, "codes"_a, "sample"_a.noconvert());
  define(module, "rotate", &rotate, "design"_a, "name"_a, "values"_a.noconvert(), "back"_a);
  define(module, "secret_lattices", &secret_lattices, "secret"_a, "name"_a, "size"_a, "scale"_a);
  define(module, "worth", &worth, "design"_a, "axis"_a, "bits"_a);
  module.attr("AIM") = py::dict(
      "grid_from_rate"_a = kGridFromRate, "sign_loss"_a = kSignLoss,
      "relief_of_rate"_a = kReliefOfRate, "loss_of_two_levels"_a = kLossOfTwoLevels,
      "step_of_64_states"_a = kSteps[0], "step_of_128_states"_a = kSteps[1],
      "step_of_256_states"_a = kSteps[2], "step_of_512_states"_a = kSteps[3],
      "shortfall"_a = kShortfall, "cliff"_a = kCliff, "cliff_rate"_a = kCliffRate,
      "cliff_width"_a = kCliffWidth, "scatter_bits"_a = kScatterBits,
      "scatter_per_root"_a = kScatterPerRoot);
}
