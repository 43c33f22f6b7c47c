#include "scan.h"
#include "target.h"

#if defined(CODEC_X86)
CODEC_TARGET_BEGIN("avx2")
#include "scan_vector.h"

namespace codec {
namespace {

struct Avx2 {
  typedef uint64_t U64 __attribute__((vector_size(32)));
  typedef uint32_t U32 __attribute__((vector_size(32)));
  typedef uint16_t U16 __attribute__((vector_size(32)));
  static constexpr int IN_FLIGHT = 2;

  static U64 multiply(U64 a, U64 b) { return U64(_mm256_mul_epu32(__m256i(a), __m256i(b))); }

  static U16 shuffle(const uint8_t* table, U16 nibbles) {
    const __m128i entries = _mm_loadu_si128(reinterpret_cast<const __m128i*>(table));
    return U16(_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(entries), __m256i(nibbles)));
  }

  template <int BIT>
  static U16 blend(U16 clear, U16 set, U16 bytes) {
    return U16(_mm256_blendv_epi8(__m256i(clear), __m256i(set), __m256i(bytes << (7 - BIT))));
  }

  template <int CELLS>
  static U16 lookup(const uint8_t* table, U64 bytes) {
    return lookup_by_shuffles<Avx2, CELLS>(table, U16(bytes));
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
