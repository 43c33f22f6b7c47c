#include "siphash.h"

#include "loops.h"

namespace codec {
namespace {

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__);

// Aumasson and Bernstein's function, for a row in each lane.
template <size_t Lanes>
struct SipHash {
  typedef uint64_t Words __attribute__((vector_size(8 * Lanes)));
  Words v0, v1, v2, v3;

  template <int Bits>
  static CODEC_INLINE void rotate(Words& x) {
    x = x << Bits | x >> (64 - Bits);
  }

  CODEC_INLINE void round() {
    v0 += v1, v2 += v3, rotate<13>(v1), rotate<16>(v3);
    v1 ^= v0, v3 ^= v2, rotate<32>(v0);
    v2 += v1, v0 += v3, rotate<17>(v1), rotate<21>(v3);
    v1 ^= v2, v3 ^= v0, rotate<32>(v2);
  }

  // Takes in `word_of(lane)` for each lane.
  template <class Source>
  CODEC_INLINE void absorb(Source word_of) {
    uint64_t each[Lanes];
    for (size_t lane = 0; lane < Lanes; ++lane) each[lane] = word_of(lane);
    Words words;
    std::memcpy(&words, each, sizeof words);
    v3 ^= words, round(), v0 ^= words;
  }

  CODEC_INLINE void hash(SipKey key, uint64_t index, const uint8_t* rows, size_t width,
                         uint64_t* hashes) {
    v0 = Words{} + (key[0] ^ 0x736F6D6570736575), v1 = Words{} + (key[1] ^ 0x646F72616E646F6D);
    v2 = Words{} + (key[0] ^ 0x6C7967656E657261), v3 = Words{} + (key[1] ^ 0x7465646279746573);
    const auto read = [&](size_t lane, size_t at, size_t bytes) {
      uint64_t word = 0;
      if (bytes) std::memcpy(&word, rows + lane * width + at, bytes);
      return word;
    };
    absorb([&](size_t lane) { return index + lane; });
    const size_t rest = width % 8, whole = width - rest;
    for (size_t at = 0; at < whole; at += 8) absorb([&](size_t lane) { return read(lane, at, 8); });
    absorb([&](size_t lane) { return uint64_t(8 + width) << 56 | read(lane, whole, rest); });
    v2 ^= 0xFF, round(), round(), round();
    const Words result = v0 ^ v1 ^ v2 ^ v3;
    std::memcpy(hashes, &result, sizeof result);
  }
};

}  // namespace

void hash_rows(SipKey key, uint64_t first_index, const uint8_t* rows, size_t count, size_t width,
               uint64_t* hashes) {
  constexpr size_t kLanes = 4;
  vectorised([=] {
    size_t i = 0;
    for (; i + kLanes <= count; i += kLanes)
      SipHash<kLanes>().hash(key, first_index + i, rows + i * width, width, hashes + i);
    for (; i < count; ++i)
      SipHash<1>().hash(key, first_index + i, rows + i * width, width, hashes + i);
  });
}

}  // namespace codec
