// ChaCha keystreams, and Gaussian noise made from them, sixteen blocks at a time.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>

#include "../common/simd.h"

namespace codec::channels {

using State = std::array<uint32_t, 16>;  // words 12 and 13 count blocks

constexpr size_t kLanes = 8;
constexpr size_t kGroups = 2;  // one group alone would wait on its own results
constexpr size_t kStride = kGroups * kLanes;
constexpr size_t kBlockWords = 16;
constexpr int kPadRounds = 20;
constexpr int kNoiseRounds = 8;

template <size_t Width>
struct Vectors {
  typedef uint32_t Words __attribute__((vector_size(4 * Width)));
  typedef int32_t Ints __attribute__((vector_size(4 * Width)));
  typedef float Floats __attribute__((vector_size(4 * Width)));
};

using Words = Vectors<kLanes>::Words;
using Floats = Vectors<kLanes>::Floats;

// A state copied to every lane, once and not for each group of blocks.
struct Lanes {
  Words words[kBlockWords];
  uint64_t counter;

  CODEC_INLINE explicit Lanes(const State& state) : counter(uint64_t{state[13]} << 32 | state[12]) {
    uint32_t copies[kBlockWords][kLanes];
    for (size_t w = 0; w < kBlockWords; ++w) std::fill_n(copies[w], kLanes, state[w]);
    std::memcpy(words, copies, sizeof words);
  }
};

template <int Bits, typename Words>
CODEC_INLINE void add_xor_rotate(Words& sum, const Words& term, Words& mixed) {
  sum += term;
  mixed ^= sum;
  mixed = (mixed << Bits) | (mixed >> (32 - Bits));
}

template <typename Words>
CODEC_INLINE void quarter_round(Words& a, Words& b, Words& c, Words& d) {
  add_xor_rotate<16>(a, b, d);
  add_xor_rotate<12>(c, d, b);
  add_xor_rotate<8>(a, b, d);
  add_xor_rotate<7>(c, d, b);
}

// The block function, on the state in each lane of each group.
template <int Rounds, typename Words, size_t Groups>
CODEC_INLINE void chacha(const Words (&start)[Groups][kBlockWords],
                         Words (&x)[Groups][kBlockWords]) {
  for (size_t g = 0; g < Groups; ++g)
    for (size_t w = 0; w < kBlockWords; ++w) x[g][w] = start[g][w];
  for (int round = 0; round < Rounds; round += 2) {
#pragma GCC unroll 2
    for (auto& v : x) {
      quarter_round(v[0], v[4], v[8], v[12]);
      quarter_round(v[1], v[5], v[9], v[13]);
      quarter_round(v[2], v[6], v[10], v[14]);
      quarter_round(v[3], v[7], v[11], v[15]);
    }
#pragma GCC unroll 2
    for (auto& v : x) {
      quarter_round(v[0], v[5], v[10], v[15]);
      quarter_round(v[1], v[6], v[11], v[12]);
      quarter_round(v[2], v[7], v[8], v[13]);
      quarter_round(v[3], v[4], v[9], v[14]);
    }
  }
  for (size_t g = 0; g < Groups; ++g)
    for (size_t w = 0; w < kBlockWords; ++w) x[g][w] += start[g][w];
}

// x[g][w][lane] becomes word w of block `first + g kLanes + lane`.
template <int Rounds>
CODEC_INLINE void chacha(const Lanes& state, uint64_t first, Words (&x)[kGroups][kBlockWords]) {
  Words start[kGroups][kBlockWords];
  for (size_t g = 0; g < kGroups; ++g) {
    for (size_t w = 0; w < kBlockWords; ++w) start[g][w] = state.words[w];
    const uint64_t counter = state.counter + first + g * kLanes;
    const uint32_t low = static_cast<uint32_t>(counter);
    start[g][12] = Words{0, 1, 2, 3, 4, 5, 6, 7} + low;
    const Words carry = (low & ~start[g][12]) >> 31;
    start[g][13] = carry + static_cast<uint32_t>(counter >> 32);
  }
  chacha<Rounds>(start, x);
}

// Box-Muller in place, with series for log, sin and cos because libm's do not vectorise.
template <typename Words>
CODEC_INLINE void box_muller(Words& first, Words& second) {
  constexpr size_t kWidth = sizeof(Words) / 4;
  using Ints = typename Vectors<kWidth>::Ints;
  using Floats = typename Vectors<kWidth>::Floats;
  const Floats u = (__builtin_convertvector((Ints)(first >> 1), Floats) + 0.5f) * 0x1p-31f;
  // u = m 2^e with m within a factor sqrt(2) of 1, and log m = 2 atanh((m - 1) / (m + 1)).
  const Ints e = ((Ints)u - 0x3f3504f3) >> 23;
  const Floats m = (Floats)((Words)u - ((Words)e << 23));
  const Floats s = (m - 1.0f) / (m + 1.0f), s2 = s * s;
  const Floats atanh = s * (1.0f + s2 * (1.0f / 3 + s2 * (1.0f / 5 + s2 * (1.0f / 7))));
  const Floats square = -4.0f * atanh - 1.38629436f * __builtin_convertvector(e, Floats);
  Floats radius;
  for (size_t lane = 0; lane < kWidth; ++lane) radius[lane] = __builtin_sqrtf(square[lane]);

  // Half the angle lies within pi / 2 of 0, where short series suffice.
  const Floats h = __builtin_convertvector((Ints)second, Floats) * (3.14159265f * 0x1p-32f);
  const Floats h2 = h * h;
  Floats sin = 1.0f / 362880 - h2 * (1.0f / 39916800);
  sin = h * (1.0f - h2 * (1.0f / 6 - h2 * (1.0f / 120 - h2 * (1.0f / 5040 - h2 * sin))));
  Floats cos = 1.0f / 40320 - h2 * (1.0f / 3628800);
  cos = 1.0f - h2 * (0.5f - h2 * (1.0f / 24 - h2 * (1.0f / 720 - h2 * cos)));
  first = (Words)(radius * (1.0f - 2.0f * sin * sin));
  second = (Words)(radius * (2.0f * sin * cos));
}

#ifdef __clang__
#define CODEC_PICK_WORDS(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define CODEC_PICK_WORDS(a, b, ...) __builtin_shuffle(a, b, Words{__VA_ARGS__})
#endif

// Writes the lanes out as consecutive blocks, by transposing 4 x 4 words at a time.
CODEC_INLINE void store_blocks(const Words (&x)[kBlockWords], void* out) {
  char* bytes = static_cast<char*>(out);
  for (size_t w = 0; w < kBlockWords; w += 4) {
    const Words a = CODEC_PICK_WORDS(x[w], x[w + 1], 0, 8, 1, 9, 4, 12, 5, 13);
    const Words b = CODEC_PICK_WORDS(x[w], x[w + 1], 2, 10, 3, 11, 6, 14, 7, 15);
    const Words c = CODEC_PICK_WORDS(x[w + 2], x[w + 3], 0, 8, 1, 9, 4, 12, 5, 13);
    const Words d = CODEC_PICK_WORDS(x[w + 2], x[w + 3], 2, 10, 3, 11, 6, 14, 7, 15);
    const Words pairs[4] = {CODEC_PICK_WORDS(a, c, 0, 1, 8, 9, 4, 5, 12, 13),
                            CODEC_PICK_WORDS(a, c, 2, 3, 10, 11, 6, 7, 14, 15),
                            CODEC_PICK_WORDS(b, d, 0, 1, 8, 9, 4, 5, 12, 13),
                            CODEC_PICK_WORDS(b, d, 2, 3, 10, 11, 6, 7, 14, 15)};
    for (size_t lane = 0; lane < 4; ++lane) {  // pairs[lane] holds this lane and lane + 4
      const char* halves = reinterpret_cast<const char*>(&pairs[lane]);
      std::memcpy(bytes + 64 * lane + 4 * w, halves, 16);
      std::memcpy(bytes + 64 * (lane + 4) + 4 * w, halves + 16, 16);
    }
  }
}

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "pad words are read as little-endian");

// Both fill whole strides of blocks, so `out` needs room for kStride more.
CODEC_INLINE void fill_pad(const State& state, uint64_t first, size_t blocks, uint16_t* out) {
  const Lanes lanes(state);
  for (size_t block = 0; block < blocks; block += kStride) {
    Words x[kGroups][kBlockWords];
    chacha<kPadRounds>(lanes, first + block, x);
    for (size_t g = 0; g < kGroups; ++g) {
      store_blocks(x[g], out + 2 * kBlockWords * (block + g * kLanes));
    }
  }
}

CODEC_INLINE void fill_noise(const State& state, uint64_t first, size_t blocks, float* out) {
  const Lanes lanes(state);
  for (size_t block = 0; block < blocks; block += kStride) {
    Words x[kGroups][kBlockWords];
    chacha<kNoiseRounds>(lanes, first + block, x);
    for (size_t g = 0; g < kGroups; ++g) {
      for (size_t w = 0; w < kBlockWords; w += 2) box_muller(x[g][w], x[g][w + 1]);
      store_blocks(x[g], out + kBlockWords * (block + g * kLanes));
    }
  }
}

}  // namespace codec::channels
