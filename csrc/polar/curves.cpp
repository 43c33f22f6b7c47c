#include "curves.h"

#include <limits>

#include "normal_tail.h"

namespace codec::polar {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kLeastTail = 1e-300;
constexpr double kFarthestTail = 38;  // Where exp(-x^2 / 2) is 0 by the recipe.

CODEC_INLINE double sign_of(double side) { return std::copysign(1.0, side); }

void standardise(const Scaled& curve, const double* values, size_t start, size_t size, double* x) {
  double locs[kChunk], scales[kChunk];
  curve.loc.copy(start, size, locs), curve.scale.copy(start, size, scales);
  vectorised([&] {
    for (size_t i = 0; i < size; ++i) x[i] = (values[start + i] - locs[i]) / scales[i];
  });
}

// exp(-|x|)
void decays_of(const double* x, size_t size, double* out) {
  vectorised([=] {
    for (size_t i = 0; i < size; ++i) out[i] = most(-std::abs(x[i]), -701);
  });
  exp_each(out, size, out);
}

// `x` is mirrored where the side is the upper, and is used up.
void truncated_tails(Each<Truncation> cuts, size_t start, const double* sides, size_t size,
                     double* x, double* out) {
  // Where both bounds lie above 0, the masses are differences of upper tails.
  const auto from_above = [&](size_t i) {
    return (std::signbit(sides[i]) ? -cuts[start + i].high : cuts[start + i].low) > 0;
  };
  for (size_t i = 0; i < size; ++i) x[i] = from_above(i) ? -x[i] : x[i];
  normal_cdfs(x, size, x);
  for (size_t i = 0; i < size; ++i) {
    const Truncation cut = cuts[start + i];
    const bool upper = std::signbit(sides[i]), mirrored = from_above(i);
    const double near = upper ? cut.above : cut.below, far = upper ? cut.below : cut.above;
    const double share = mirrored ? 1 - (x[i] - far) / cut.between : (x[i] - near) / cut.between;
    const bool outside = mirrored ? x[i] >= far + cut.between : x[i] <= near;
    out[i] = outside ? 0 : std::clamp(share, 0.0, 1.0);
  }
}

}  // namespace

void normal_cdfs(const double* x, size_t total, double* out) {
  in_chunks(total, [&](size_t start, size_t size) {
    double own[kChunk], decays[kChunk], ratios[kChunk];
    vectorised([&, size, given = x + start] {
      for (size_t i = 0; i < size; ++i) {
        own[i] = std::copysign(least(std::abs(given[i]), kFarthestTail), given[i]);
        decays[i] = -0.5 * (own[i] * own[i]);
      }
    });
    exp_each(decays, padded(decays, size), decays), tail_ratios(own, padded(own, size), ratios);
    vectorised([&, size, masses = out + start] {
      for (size_t i = 0; i < size; ++i) {
        const double tail = decays[i] * ratios[i];
        masses[i] = pick(own[i] < 0, tail, 1 - tail);
      }
    });
  });
}

Truncation truncation_of(double low, double high) {
  const double below = normal_cdf(low), above = normal_cdf(-high);
  return {low, high, below, low > 0 ? normal_cdf(-low) - above : normal_cdf(high) - below, above};
}

void Scaled::quantiles(const double* places, size_t total, double* out) const {
  in_chunks(total, [&](size_t start, size_t size) {
    double u[kChunk], complements[kChunk], locs[kChunk], scales[kChunk];
    vectorised([&, own = places + start] {
      for (size_t i = 0; i < size; ++i) {
        const double near = most(std::abs(own[i]), kLeastTail), far = most(1 - near, 0x1p-53);
        const bool upper = sign_of(own[i]) < 0;
        u[i] = pick(upper, far, near), complements[i] = pick(upper, near, far);
      }
    });
    double* values = out + start;
    if (family == kTruncatedNormal) {
      for (size_t i = 0; i < size; ++i) {
        const Truncation cut = truncation[start + i];
        u[i] = cut.below + u[i] * cut.between;
        complements[i] = cut.above + complements[i] * cut.between;
      }
      normal_quantiles(u, complements, size, values);
      for (size_t i = 0; i < size; ++i)
        values[i] = std::clamp(values[i], truncation[start + i].low, truncation[start + i].high);
    } else {
      codec::quantiles(family, u, complements, nullptr, nullptr, size, values);
    }
    if (loc.shared && scale.shared && loc[0] == 0 && scale[0] == 1) return;
    loc.copy(start, size, locs), scale.copy(start, size, scales);
    vectorised([&] {
      for (size_t i = 0; i < size; ++i) values[i] = values[i] * scales[i] + locs[i];
    });
  });
}

void Scaled::tails(const double* values, const double* all_sides, size_t total, double* all) const {
  in_chunks(total, [&](size_t start, size_t size) {
    double x[kChunk], decays[kChunk], *out = all + start;
    const double* sides = all_sides + start;
    standardise(*this, values, start, size, x);
    if (family == kUniform)
      return vectorised([&] {
        for (size_t i = 0; i < size; ++i)
          out[i] = least(most(pick(sign_of(sides[i]) < 0, 1 - x[i], x[i]), 0), 1);
      });
    // The others are symmetric, so an upper tail is the lower one of the mirror image.
    vectorised([&] {
      for (size_t i = 0; i < size; ++i) x[i] *= sign_of(sides[i]);
    });
    if (family == kNormal) return normal_cdfs(x, size, out);
    if (family == kTruncatedNormal) return truncated_tails(truncation, start, sides, size, x, out);
    decays_of(x, size, decays);
    vectorised([&, slope = family == kLogistic ? 1.0 : 0.0] {
      for (size_t i = 0; i < size; ++i) {
        const double tail = decays[i] / (2 - slope + slope * decays[i]);
        out[i] = pick(x[i] < 0, tail, 1 - tail);
      }
    });
  });
}

void Scaled::log_densities(const double* values, size_t total, double* all) const {
  in_chunks(total, [&](size_t start, size_t size) {
    double x[kChunk], *out = all + start;
    standardise(*this, values, start, size, x);
    if (family == kLogistic) decays_of(x, size, out);
    vectorised([&] {
      if (family == kUniform)
        for (size_t i = 0; i < size; ++i) out[i] = pick((x[i] >= 0) & (x[i] <= 1), 0, -kInfinity);
      else if (family == kLaplace)
        for (size_t i = 0; i < size; ++i) out[i] = -std::abs(x[i]);
      else if (family == kLogistic)
        for (size_t i = 0; i < size; ++i) out[i] = -std::abs(x[i]) - 2 * recipe_log(1 + out[i]);
      else
        for (size_t i = 0; i < size; ++i) out[i] = -0.5 * (x[i] * x[i]);
    });
    for (size_t i = 0; family == kTruncatedNormal && i < size; ++i)
      if (x[i] < truncation[start + i].low || x[i] > truncation[start + i].high)
        out[i] = -kInfinity;
  });
}

namespace {

// A value's class, with the running totals before and after it.
struct Stretch {
  double number, before, after, whole;

  CODEC_INLINE Stretch(const double* totals, int64_t classes, int64_t chosen)
      : number(chosen),
        before(totals[chosen - (chosen > 0)] * (chosen > 0)),
        after(totals[chosen]),
        whole(totals[classes - 1]) {}

  CODEC_INLINE Stretch(const Coins& curve, size_t i, bool second)
      : number(pick(second, 1, 0)),
        before(pick(second, curve.totals[2 * i], 0)),
        after(pick(second, curve.totals[2 * i + 1], curve.totals[2 * i])),
        whole(curve.totals[2 * i + 1]) {}

  CODEC_INLINE double value_at(double u) const {
    constexpr double kEndOfClass = 1 - 0x1p-40;
    return number + least((u * whole - before) / (after - before), kEndOfClass);
  }

  CODEC_INLINE double tail_at(double value, double side) const {
    const double under = before + (value - number) * (after - before);
    return pick(sign_of(side) < 0, whole - under, under) / whole;
  }
};

CODEC_INLINE double mass_under(double place) {
  return least(place + pick(sign_of(place) < 0, 1, 0), 1 - 0x1p-53);
}

CODEC_INLINE double log_weight(double weight) {
  return pick(weight > kLeastTail, recipe_log(weight), -kInfinity);
}

CODEC_INLINE Stretch stretch_at(const Classes& curve, size_t i, double value) {
  const int64_t chosen = int64_t(least(most(value, 0), curve.classes - 1));
  return {curve.cumulative + curve.rows[i] * curve.classes, curve.classes, chosen};
}

}  // namespace

void Classes::quantiles(const double* places, size_t total, double* all) const {
  in_chunks(total, [&](size_t start, size_t size) {
    double u[kChunk], *out = all + start;
    int64_t own_rows[kChunk];
    rows.copy(start, size, own_rows);
    vectorised([&, own = places + start] {
      for (size_t i = 0; i < size; ++i) u[i] = mass_under(own[i]);
    });
    pick_classes(cumulative, classes, own_rows, u, size, out);
    for (size_t i = 0; i < size; ++i) out[i] = stretch_at(*this, start + i, out[i]).value_at(u[i]);
  });
}

void Classes::tails(const double* values, const double* sides, size_t size, double* out) const {
  for (size_t i = 0; i < size; ++i)
    out[i] = stretch_at(*this, i, values[i]).tail_at(values[i], sides[i]);
}

void Classes::log_densities(const double* values, size_t size, double* out) const {
  for (size_t i = 0; i < size; ++i) {
    const Stretch own = stretch_at(*this, i, values[i]);
    out[i] = own.after - own.before;
  }
  vectorised([=] {
    for (size_t i = 0; i < size; ++i) out[i] = log_weight(out[i]);
  });
}

void Coins::quantiles(const double* places, size_t size, double* out) const {
  vectorised([=, curve = *this] {
    for (size_t i = 0; i < size; ++i) {
      const double u = mass_under(places[i]);
      out[i] = Stretch(curve, i, curve.totals[2 * i] <= u * curve.totals[2 * i + 1]).value_at(u);
    }
  });
}

void Coins::tails(const double* values, const double* sides, size_t size, double* out) const {
  vectorised([=, curve = *this] {
    for (size_t i = 0; i < size; ++i)
      out[i] = Stretch(curve, i, values[i] >= 1).tail_at(values[i], sides[i]);
  });
}

void Coins::log_densities(const double* values, size_t size, double* out) const {
  vectorised([=, curve = *this] {
    for (size_t i = 0; i < size; ++i) {
      const Stretch own(curve, i, values[i] >= 1);
      out[i] = log_weight(own.after - own.before);
    }
  });
}

}  // namespace codec::polar
