// Compiles a stretch of a file for a wider instruction set than the rest of the extension.
#pragma once

#define CODEC_INLINE inline __attribute__((always_inline))

#if defined(__x86_64__)
#if !defined(__clang__)
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"  // GCC 12 warns of its own intrinsics.
#endif
#include <immintrin.h>
#define CODEC_PRAGMA(text) _Pragma(#text)
#if defined(__clang__)
#define CODEC_TARGET_BEGIN(features) \
  CODEC_PRAGMA(clang attribute push(__attribute__((target(features))), apply_to = function))
#define CODEC_TARGET_END CODEC_PRAGMA(clang attribute pop)
#else
#define CODEC_TARGET_BEGIN(features) \
  CODEC_PRAGMA(GCC push_options) CODEC_PRAGMA(GCC target(features))
#define CODEC_TARGET_END CODEC_PRAGMA(GCC pop_options)
#endif
#endif
