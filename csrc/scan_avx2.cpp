#include "scan.h"
#include "target.h"

#if defined(__x86_64__)
CODEC_TARGET_BEGIN("avx2")
#include "scan_vector.h"

namespace codec {
namespace {

struct Avx2 {
  typedef uint64_t U64 __attribute__((vector_size(32)));
  typedef uint32_t U32 __attribute__((vector_size(32)));
  typedef uint16_t U16 __attribute__((vector_size(32)));
  static constexpr int IN_FLIGHT = 3;

  static U64 multiply(U64 a, U64 b) { return U64(_mm256_mul_epu32(__m256i(a), __m256i(b))); }

  template <int CELLS>
  using Sums = ByteSums<Avx2, CELLS>;

  // A shuffle reaches 16 entries, so a tree of blends on the bits above picks among shuffles.
  template <int CELLS, int BIT = 7, int SIZE = CELLS>
  static CODEC_INLINE U16 lookup(const uint8_t* table, U64 bytes) {
    if constexpr (SIZE == 16) {
      const __m128i entries = _mm_loadu_si128(reinterpret_cast<const __m128i*>(table));
      const U16 nibbles = (U16(bytes) >> (CELLS == 64 ? 2 : 0)) & 0x0F0F;
      return U16(_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(entries), __m256i(nibbles)));
    } else {
      return U16(_mm256_blendv_epi8(
          __m256i(lookup<CELLS, BIT - 1, SIZE / 2>(table, bytes)),
          __m256i(lookup<CELLS, BIT - 1, SIZE / 2>(table + SIZE / 2, bytes)),
          __m256i(U16(bytes) << (7 - BIT))));
    }
  }

  static unsigned reaching(U32 scores, int32_t threshold) {
    const __m256i below = _mm256_cmpgt_epi32(_mm256_set1_epi32(threshold), __m256i(scores));
    return _mm256_movemask_ps(_mm256_castsi256_ps(below)) ^ 0xFF;
  }
};

}  // namespace
}  // namespace codec
CODEC_TARGET_END

void codec::scan_avx2(const Chunk& chunk) { scan_with<Avx2>(chunk); }
#endif
