// Step 1 of the rotation cipher, which evens out a codeword's energy.
#include "launch.h"
#include "rotation.h"

namespace codec::channels {
namespace {

constexpr size_t kTileVectors = kLargestBlock / kLanes;
constexpr float kTileGain = 0.044194173824159216f;  // 1 / sqrt(512) makes the transform a rotation
constexpr size_t kSymbolsPerThread = 1 << 18;
constexpr size_t kShuffledAtOnce = 1 << 14;

using Tile = Floats[kTileVectors];

// Bit i of `signs` negates symbol i.
CODEC_INLINE void flip(Tile& tile, const uint8_t* signs) {
  for (size_t i = 0; i < kTileVectors; ++i) {
    const Words bits = (Words{} + signs[i]) & Words{1, 2, 4, 8, 16, 32, 64, 128};
    const Words negative = (0 - bits) & 0x80000000;
    tile[i] = (Floats)((Words)tile[i] ^ negative) * kTileGain;
  }
}

// Three stages of the transform, between eight vectors that lie `Apart` apart.
template <size_t Apart>
CODEC_INLINE void eight_point(Floats* x) {
#pragma GCC unroll 3
  for (size_t half = 1; half < 8; half *= 2) {
#pragma GCC unroll 8
    for (size_t i = 0; i < 8; ++i) {
      if (i & half) continue;
      const Floats a = x[i * Apart], b = x[(i + half) * Apart];
      x[i * Apart] = a + b, x[(i + half) * Apart] = a - b;
    }
  }
}

CODEC_INLINE void hadamard(Tile& tile) {
  for (Floats& x : tile) {
    x = CODEC_PICK_WORDS(x, x, 1, 0, 3, 2, 5, 4, 7, 6) + x * Floats{1, -1, 1, -1, 1, -1, 1, -1};
    x = CODEC_PICK_WORDS(x, x, 2, 3, 0, 1, 6, 7, 4, 5) + x * Floats{1, 1, -1, -1, 1, 1, -1, -1};
    x = CODEC_PICK_WORDS(x, x, 4, 5, 6, 7, 0, 1, 2, 3) + x * Floats{1, 1, 1, 1, -1, -1, -1, -1};
  }
  for (size_t i = 0; i < 8; ++i) eight_point<1>(tile + 8 * i);
  for (size_t i = 0; i < 8; ++i) eight_point<8>(tile + i);
}

// An item is up to kStride tiles of one row, whose signs are made together.
CODEC_INLINE void spread_items(float* x, const Run& tiles, uint32_t round, bool back, size_t begin,
                               size_t end) {
  const size_t items_per_row = ceil_div(tiles.count, kStride);
  for (size_t item = begin; item < end; ++item) {
    const size_t row = item / items_per_row, first = item % items_per_row * kStride;
    State state;
    std::copy_n(tiles.states + row * kBlockWords, kBlockWords, state.begin());
    uint16_t signs[kStride][2 * kBlockWords];
    fill_pad(state, (uint64_t{round} << 32) + tiles.number + first, kStride, signs[0]);
    for (size_t i = 0; i < std::min(kStride, tiles.count - first); ++i) {
      float* symbols = x + row * tiles.width + tiles.column + (first + i) * kLargestBlock;
      Tile tile;
      std::memcpy(tile, symbols, sizeof tile);
      if (back) hadamard(tile);
      flip(tile, reinterpret_cast<const uint8_t*>(signs[i]));
      if (!back) hadamard(tile);
      std::memcpy(symbols, tile, sizeof tile);
    }
  }
}

template <bool Back>
void shuffle_part(const float* x, float* y, size_t width, const uint32_t* walk, size_t first) {
  const size_t stride = walk[0] % width, end = std::min(width, first + kShuffledAtOnce);
  size_t at = (stride * first + walk[1]) % width;
  for (size_t i = first; i < end; ++i) {
    y[Back ? at : i] = x[Back ? i : at];
    at = std::min(at + stride, at + stride - width);  // the second wraps unless it is the smaller
  }
}

}  // namespace

void spread(float* x, const Run& tiles, uint32_t round, bool back, size_t threads) {
  threads = std::min(threads, tiles.rows * tiles.count * tiles.size / kSymbolsPerThread);
  share_vectorised(
      tiles.rows * ceil_div(tiles.count, kStride), threads,
      [&](size_t begin, size_t end) { spread_items(x, tiles, round, back, begin, end); });
}

void shuffle(const float* x, float* y, size_t rows, size_t width, const uint32_t* walks, bool back,
             size_t threads) {
  const size_t parts = ceil_div(width, kShuffledAtOnce);
  const auto move = back ? shuffle_part<true> : shuffle_part<false>;
  threads = std::min(threads, rows * width / kSymbolsPerThread);
  share(rows * parts, threads, [&](size_t begin, size_t end) {
    for (size_t item = begin; item < end; ++item) {
      const size_t row = item / parts;
      move(x + row * width, y + row * width, width, walks + 2 * row,
           item % parts * kShuffledAtOnce);
    }
  });
}

}  // namespace codec::channels
