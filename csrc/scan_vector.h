// The scan for any vector width. Include it after target.h's CODEC_TARGET_BEGIN.
//
// `Isa` gives the vector types U64, U32 and U16, how many vectors to keep IN_FLIGHT, and:
//   multiply(a, b)         the 64-bit products of the low halves of each 64-bit lane
//   lookup<CELLS>(t, v)    for each byte of v, the entry of t that its top bits pick
//   reaching(v, t)         a bit for each 32-bit lane that is at least t
//
// A Philox word rides in the low half of a 64-bit lane. The high half holds leftovers that
// `multiply` ignores, which saves every shuffle between rounds.
#pragma once

#include "scan.h"

namespace codec {
namespace {

template <class Isa, int CELLS>
void scan_vectors(const Chunk& chunk) {
  using U64 = typename Isa::U64;
  using U32 = typename Isa::U32;
  using U16 = typename Isa::U16;
  constexpr int LANES = sizeof(U64) / 8, VECTORS = Isa::IN_FLIGHT;

  const Philox& philox = chunk.philox;
  const U64 multiplier0 = U64{} + kMultiplier0, multiplier1 = U64{} + kMultiplier1;
  U64 key0[kRounds], key1[kRounds], lane_numbers = {};
  for (int round = 0; round < kRounds; ++round) {
    key0[round] = U64{} + philox.key0[round];
    key1[round] = U64{} + philox.key1[round];
  }
  for (int lane = 0; lane < LANES; ++lane) lane_numbers[lane] = lane;

  for (int64_t group = chunk.span.start / kGroupSize; group * kGroupSize < chunk.span.stop;
       group += LANES * VECTORS) {
    U64 second[VECTORS], third[VECTORS], third_high[VECTORS];
    for (int v = 0; v < VECTORS; ++v) {
      const U64 groups = lane_numbers + uint64_t(group + v * LANES);
      second[v] = Isa::multiply(groups ^ philox.first_group_mask(), multiplier0);
      third[v] = Isa::multiply((second[v] >> 32) ^ philox.second_group_mask(), multiplier1);
      third_high[v] = third[v] >> 32;
    }

    // Element [2v + h][j] scores byte j of each 32-bit lane, in half h of vector v's output.
    U32 scores[2 * VECTORS][4];
    int64_t row = 0;
    for (const Run* run = chunk.runs; run != chunk.runs_end; ++run) {
      // Byte pairs are added as they are; the odd bytes' share is taken out at the flush.
      U16 pairs[2 * VECTORS] = {}, odd[2 * VECTORS] = {};
      for (; row < run->stop; ++row) {
        const PositionWords& position = chunk.rows[row];
        U64 word0[VECTORS], word1[VECTORS], word2[VECTORS], word3[VECTORS];
#pragma GCC unroll 8
        for (int v = 0; v < VECTORS; ++v) {
          word0[v] = third_high[v] ^ U64(U32{} + position.word0);
          word1[v] = third[v];
          word2[v] = second[v] ^ U64(U32{} + position.word2);
          word3[v] = U64(U32{} + position.word3);
        }
#pragma GCC unroll 8
        for (int round = kSharedRounds; round < kRounds - 1; ++round) {
#pragma GCC unroll 8
          for (int v = 0; v < VECTORS; ++v) {
            const U64 left = Isa::multiply(word0[v], multiplier0);
            const U64 right = Isa::multiply(word2[v], multiplier1);
            word0[v] = (right >> 32) ^ (word1[v] ^ key0[round]);
            word1[v] = right;
            word2[v] = (left >> 32) ^ (word3[v] ^ key1[round]);
            word3[v] = left;
          }
        }
#pragma GCC unroll 8
        for (int v = 0; v < VECTORS; ++v) {
          // The last round leaves its words where the products have them: (1, 0) and (3, 2).
          const U64 halves[] = {
              Isa::multiply(word2[v], multiplier1) ^ (word1[v] ^ key0[kRounds - 1]) << 32,
              Isa::multiply(word0[v], multiplier0) ^ (word3[v] ^ key1[kRounds - 1]) << 32};
#pragma GCC unroll 2
          for (int h = 0; h < 2; ++h) {
            const U16 entries = Isa::template lookup<CELLS>(chunk.entries + row * CELLS, halves[h]);
            pairs[2 * v + h] += entries;
            odd[2 * v + h] += entries >> 8;
          }
        }
      }
#pragma GCC unroll 16
      for (int i = 0; i < 2 * VECTORS; ++i) {
        const U32 even = U32(pairs[i] - (odd[i] << 8));
        const U32 sums[] = {even & 0xFFFF, U32(odd[i]) & 0xFFFF, even >> 16, U32(odd[i]) >> 16};
#pragma GCC unroll 4
        for (int j = 0; j < 4; ++j)
          scores[i][j] = (run == chunk.runs ? U32{} : scores[i][j]) + (sums[j] << run->shift);
      }
    }

    const int32_t threshold = chunk.thresholds[bit_length(group * kGroupSize)];
    for (int i = 0; i < 2 * VECTORS; ++i)
      for (int j = 0; j < 4; ++j)
        for (unsigned hits = Isa::reaching(scores[i][j], threshold); hits; hits &= hits - 1) {
          const int lane = __builtin_ctz(hits), word = 2 * (i % 2) + 1 - lane % 2;
          chunk.offer((group + i / 2 * LANES + lane / 2) * kGroupSize + 4 * word + j,
                      int32_t(scores[i][j][lane]));
        }
  }
}

template <class Isa>
void scan_with(const Chunk& chunk) {
  chunk.cells == 64 ? scan_vectors<Isa, 64>(chunk) : scan_vectors<Isa, 256>(chunk);
}

// A look-up for processors whose byte shuffle reaches 16 entries: a tree of blends over the
// shuffles. `Isa` gives shuffle(16 entries, low nibbles) and blend<BIT>(if clear, if set, bytes).
template <class Isa, int CELLS, int BIT = 7, int SIZE = CELLS>
inline typename Isa::U16 lookup_by_shuffles(const uint8_t* table, typename Isa::U16 bytes) {
  if constexpr (SIZE == 16) {
    return Isa::shuffle(table, (bytes >> (CELLS == 64 ? 2 : 0)) & 0x0F0F);
  } else {
    return Isa::template blend<BIT>(
        lookup_by_shuffles<Isa, CELLS, BIT - 1, SIZE / 2>(table, bytes),
        lookup_by_shuffles<Isa, CELLS, BIT - 1, SIZE / 2>(table + SIZE / 2, bytes), bytes);
  }
}

}  // namespace
}  // namespace codec
