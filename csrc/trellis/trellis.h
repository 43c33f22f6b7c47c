// The trellis method for one chunk of coordinates: what the bindings and the SIMD paths share.
//
// docs/methods.md has the idea and docs/format/trellis.md the decoder. paths.cpp compiles the same
// code, from chunk.h down, for each width of vector. All give the same bits.
#pragma once

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <memory>
#include <new>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include "../channels/streams.h"
#include "../common/recipes.h"
#include "../entropy/bits.h"

namespace codec::trellis {

constexpr int64_t kLargestChunk = 1 << 18, kLargestUniformChunk = 1 << 12;
constexpr int64_t kSmallestFastChunk = 64;
constexpr double kFarthest = 0x1p25;  // The most that a mean may be, in the design's scales.
constexpr int kLeastMemory = 6, kMostMemory = 16;  // A trellis has 2^memory states.
constexpr int64_t kMostBitsPerCoordinate = 48;

// Of the shared randomness, and from 128 of the encoder's own.
enum Domain : uint32_t {
  kRotation = 5,
  kHaze = 6,
  kMasks = 7,
  kPlaneDither = 8,
  kLatticeSteps = 10,  // These two are drawn under a secret alone.
  kLatticeOffsets = 11,
  kLostVariance = 130,
  kRandomAxis = 131,
  kReachAndNorm = 132,
};

using Secret = std::array<uint32_t, 8>;  // A key of ChaCha20.

// What all chunks of a part have in common.
struct Design {
  Source source;
  double scale;  // Of the noise, in p's standard units.
  double haze;   // The share of that scale which is left to dither and shared noise.
  int memory;
  bool uniform_rotation;
  std::optional<Secret> secret;  // If there is one, all randomness is from it and not the source.
};

struct Chunk {
  int64_t size;
  uint32_t name;  // The position of its first coordinate, which selects its randomness.
};

// All that a message holds of a chunk.
struct Code {
  bool on_grid = false;  // Whether the word is of integers, and not of signs.
  int64_t length = 0;    // Of the word, in bits.
  std::string word;      // Filled up with ones to a whole byte.
  int64_t across = 0, along = 0;
};

// q, in p's standard units. No scale is under the design's.
struct Target {
  const double* means;
  const double* scales;  // Null where all equal the design's.
};

// Holds the memory that one chunk after another works in.
class Coder {
 public:
  virtual ~Coder() = default;
  // Tries at least `passes` words, and keeps the shortest that is near enough. `sample` may be
  // null.
  virtual Code encode(Chunk chunk, Target target, int passes, double* sample) = 0;
  // The chunks lie end to end in `sample`.
  virtual void decode(const std::vector<Chunk>& chunks, const std::vector<Code>& codes,
                      double* sample) = 0;
  virtual void rotate(Chunk chunk, double* values, bool back) = 0;
  // The worth of one word for a unit vector, when aimed at so many bits. It serves to fit aim.h.
  virtual double worth_of_try(Chunk chunk, const double* axis, double bits) = 0;
  // For plain dither at the design's scale, which has no other way to a secret's randomness.
  virtual void draw_lattices(Chunk chunk, double* steps, double* offsets) = 0;
};

// For the chosen SIMD path.
std::unique_ptr<Coder> new_coder(const Design& design);

}  // namespace codec::trellis
