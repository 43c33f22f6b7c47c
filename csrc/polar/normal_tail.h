// The normal's mass beyond x >= 0 is exp(-x^2 / 2) times a rational function of x.
#pragma once

#include "../common/loops.h"

namespace codec::polar {

// A least-squares fit on [0, 38], highest power first. Its relative error is under 1e-16.
constexpr double kTailAbove[] = {1.3547443158219553e-06, 3.6568587823544804e-05,
                                 0.0004829487623453434,  0.004038124351560259,
                                 0.023383274516995838,   0.09692200437930862,
                                 0.28761194808816576,    0.5916525899991569,
                                 0.7732334393442738,     0.5};
constexpr double kTailBelow[] = {3.395840406946996e-06,
                                 9.166385619937173e-05,
                                 0.0012139688635250804,
                                 0.010213740519843785,
                                 0.059816958866904066,
                                 0.2528861728748648,
                                 0.7771624921091376,
                                 1.7066688298913855,
                                 2.5538269986646975,
                                 2.3443514394914073,
                                 1.0};

constexpr size_t kWholeBlock = 32;  // What `exp_each` takes at once.

// Fills the last block with zeros, and gives the size with it.
inline size_t padded(double* values, size_t size) {
  const size_t whole = (size + kWholeBlock - 1) / kWholeBlock * kWholeBlock;
  std::fill(values + size, values + whole, 0.0);
  return whole;
}

// The normal's tail over exp(-y^2 / 2), for a size that is a multiple of kWholeBlock. Each step of
// Horner's rule waits for the last, so several vectors take every step together.
inline void tail_ratios(const double* ys, size_t size, double* out) {
  constexpr size_t kTogether = 16;
  vectorised([=] {
    for (size_t start = 0; start < size; start += kTogether) {
      double distances[kTogether], above[kTogether], below[kTogether];
      for (size_t i = 0; i < kTogether; ++i) {
        distances[i] = std::abs(ys[start + i]);
        above[i] = kTailAbove[0], below[i] = kTailBelow[0] * distances[i] + kTailBelow[1];
      }
#pragma GCC unroll 16
      for (size_t term = 1; term < std::size(kTailAbove); ++term)
#pragma GCC unroll 4
        for (size_t i = 0; i < kTogether; ++i) {
          above[i] = above[i] * distances[i] + kTailAbove[term];
          below[i] = below[i] * distances[i] + kTailBelow[term + 1];
        }
      for (size_t i = 0; i < kTogether; ++i) out[start + i] = above[i] / below[i];
    }
  });
}

}  // namespace codec::polar
