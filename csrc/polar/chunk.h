// The polar method for one chunk of coordinates. docs/methods.md has the idea.
//
// A *place* is p's mass between a point and one end, and is negative if that is the upper end.
// So both tails keep their precision. A *cell* is named by the place of its edge nearer that end.
#pragma once

#include <memory>

#include "../common/sequence.h"
#include "headers.h"

namespace codec::polar {

constexpr int64_t kLargestChunk = 1 << 22;
constexpr int kMostLevels = 40;  // Before the last. A cell's edges are still exact in float64.
constexpr int kFinished = kMostLevels + 1;

// Of the shared randomness, and from 128 of the encoder's own.
enum Domain : uint32_t { kLeaves = 12, kTies = 133 };

struct Chunk {
  Source source;
  uint32_t name;  // The position of its first coordinate, which selects its randomness.
  int64_t size;
};

// What the nodes of one level's tree share.
struct Level {
  Chunk chunk;
  int number;
  int64_t size;
  const uint16_t* uniforms;
  uint8_t* digits;

  double own_uniform(int64_t leaf) const {
    const auto words = chunk.source.words(kTies, chunk.name, uint64_t(number) << 24 | leaf);
    return to_uniform(join(words[0], words[1]));
  }
};

// What both ends keep from level to level.
class Levels {
 public:
  explicit Levels(Chunk chunk);

  // The points from which the last level chooses: a shared one in each cell, and its mirror image.
  void candidates(double* nearer, double* further) const;

  const Chunk chunk;
  int done = 0;
  const std::unique_ptr<double[]> cells;

 protected:
  // Codes the next digit of every coordinate. A reader has no biases.
  template <class End>
  void code(End& end, const double* biases, double* room);
  void descend();
  void choose(double* places) const;

  Headers headers_;
  const std::unique_ptr<uint16_t[]> uniforms_;
  const std::unique_ptr<uint8_t[]> digits_;
};

class Encoder : public Levels {
 public:
  explicit Encoder(Chunk chunk);

  // Halves every cell, given q's mass beyond each of `middles`. Returns the *roughness*: how far
  // the biases are, in sum, from those of a q/p that is linear within each cell.
  double refine(const double* masses);

  // For each coordinate, the entry of its cell: the lower side's 2^(done - 1) cells from their end,
  // and then the upper side's.
  void look_up(const double* table, double* entries) const;

  // The last level: a bias for the nearer candidate of each cell. Gives the places chosen.
  std::string finish(const double* biases, double* places, int64_t* length);

  int64_t bits() const { return 8 * end_.coder.bytes_written(); }

  // q's mass beyond each cell's two edges, and the place that the next level cuts at.
  const std::unique_ptr<double[]> under, over, middles;

 private:
  Writing end_;
  const std::unique_ptr<double[]> biases_, room_;
};

// The place of each coordinate.
void decode(Chunk chunk, const std::string& word, double* places);

}  // namespace codec::polar
