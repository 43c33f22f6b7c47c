#include "scan.h"
#include "target.h"

#if defined(CODEC_X86)
CODEC_TARGET_BEGIN("avx512f,avx512bw")
#include "avx512.h"

namespace codec {
namespace {

struct Avx512Bw : Avx512 {
  static U16 shuffle(const uint8_t* table, U16 nibbles) {
    const __m128i entries = _mm_loadu_si128(reinterpret_cast<const __m128i*>(table));
    return U16(_mm512_shuffle_epi8(_mm512_broadcast_i32x4(entries), __m512i(nibbles)));
  }

  template <int CELLS>
  static U16 lookup(const uint8_t* table, U64 bytes) {
    return lookup_by_shuffles<Avx512Bw, CELLS>(table, U16(bytes));
  }
};

}  // namespace
}  // namespace codec
CODEC_TARGET_END

void codec::scan_avx512bw(const Chunk& chunk) { scan_with<Avx512Bw>(chunk); }
#endif
