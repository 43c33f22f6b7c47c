// KL(q||p) and the moments of the ratio r = q/p under q, from which bias is bounded.
#pragma once

#include "rows.h"

namespace codec {

constexpr double kOrders[] = {0.125, 0.25, 0.375, 0.5, 0.625, 0.75, 1, 1.5, 2, 4, 8};
constexpr int kOrderCount = std::size(kOrders);
// Stands for infinity, which would not survive differences of running totals.
constexpr double kUnbounded = 1e3;

// Of a coordinate. Every field adds up over a block.
struct Profile {
  double kl;                    // In nats.
  double peak;                  // log sup r.
  double cut;                   // The mass of q that a hybrid window loses.
  double dropped;               // The mass of q that the moments leave out.
  double moments[kOrderCount];  // log E[r^s] for each s of kOrders.

  void add(const Profile& other, double sign = 1) {
    kl += sign * other.kl, peak += sign * other.peak;
    cut += sign * other.cut, dropped += sign * other.dropped;
    for (int j = 0; j < kOrderCount; ++j) moments[j] += sign * other.moments[j];
  }
};

// In closed form for two normals, and otherwise by Gauss's quadrature.
Profile profile_of(const Rows& rows, const Row& row, double tolerance);

}  // namespace codec
