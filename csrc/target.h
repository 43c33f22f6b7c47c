// Compiles a stretch of a file for a wider instruction set than the rest of the extension.
#pragma once

#if defined(CODEC_EMULATE_SIMD)
// For tests: SIMDe's intrinsics run every x86 path on any processor.
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>
#define CODEC_X86
#define CODEC_SUPPORTS(feature) true
#define CODEC_TARGET_BEGIN(features)
#define CODEC_TARGET_END
#elif defined(__x86_64__)
#if !defined(__clang__)
#pragma GCC diagnostic ignored "-Wmaybe-uninitialized"  // GCC 12 warns of its own intrinsics.
#endif
#include <immintrin.h>
#define CODEC_X86
#define CODEC_SUPPORTS(feature) __builtin_cpu_supports(feature)
#define CODEC_PRAGMA(text) _Pragma(#text)
#if defined(__clang__)
#define CODEC_TARGET_BEGIN(features) \
  CODEC_PRAGMA(clang attribute push(__attribute__((target(features))), apply_to = function))
#define CODEC_TARGET_END CODEC_PRAGMA(clang attribute pop)
#else
#define CODEC_TARGET_BEGIN(features) CODEC_PRAGMA(GCC push_options) CODEC_PRAGMA(GCC target(features))
#define CODEC_TARGET_END CODEC_PRAGMA(GCC pop_options)
#endif
#endif
