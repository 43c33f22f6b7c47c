// The scan in plain C++, one group of 16 candidates at a time.
#include "scan.h"

namespace codec {
namespace {

template <int CELLS>
void scan_groups(const Chunk& chunk) {
  const Philox& philox = chunk.philox;
  for (int64_t group = chunk.span.start / kGroupSize; group * kGroupSize < chunk.span.stop;
       ++group) {
    const uint64_t second = kMultiplier0 * (uint32_t(group) ^ philox.first_group_mask());
    const uint64_t third = kMultiplier1 * (uint32_t(second >> 32) ^ philox.second_group_mask());
    uint32_t scores[kGroupSize] = {};
    int64_t row = 0;
    for (const Run* run = chunk.runs; run != chunk.runs_end; ++run) {
      uint32_t sums[kGroupSize] = {};
      for (; row < run->stop; ++row) {
        const PositionWords& position = chunk.rows[row];
        uint32_t words[] = {uint32_t(third >> 32) ^ position.word0, uint32_t(third),
                            uint32_t(second) ^ position.word2, position.word3};
        for (int round = kSharedRounds; round < kRounds; ++round) {
          const uint64_t left = kMultiplier0 * words[0], right = kMultiplier1 * words[2];
          words[0] = uint32_t(right >> 32) ^ words[1] ^ philox.key0[round];
          words[1] = uint32_t(right);
          words[2] = uint32_t(left >> 32) ^ words[3] ^ philox.key1[round];
          words[3] = uint32_t(left);
        }
        const uint8_t* table = chunk.entries + row * CELLS;
        for (int i = 0; i < kGroupSize; ++i)
          sums[i] += table[uint8_t(words[i / 4] >> 8 * (i % 4)) / (256 / CELLS)];
      }
      for (int i = 0; i < kGroupSize; ++i) scores[i] += sums[i] << run->shift;
    }
    const int32_t threshold = chunk.thresholds[bit_length(group * kGroupSize)];
    for (int i = 0; i < kGroupSize; ++i)
      if (int32_t(scores[i]) >= threshold) chunk.offer(group * kGroupSize + i, int32_t(scores[i]));
  }
}

}  // namespace

void scan_portable(const Chunk& chunk) {
  chunk.cells == 64 ? scan_groups<64>(chunk) : scan_groups<256>(chunk);
}

}  // namespace codec
