#include "mixtures.h"

#include <limits>
#include <numeric>
#include <vector>

#include "normal_tail.h"

// Before a loop with more arrays than GCC will check for overlap, and so would not vectorise.
#if defined(__clang__)
#define CODEC_ARRAYS_APART _Pragma("clang loop vectorize(assume_safety)")
#else
#define CODEC_ARRAYS_APART _Pragma("GCC ivdep")
#endif

namespace codec::polar {
namespace {

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kLeastTail = 1e-300, kLeastNumber = 1e-305;
constexpr double kFarthest = 1e30;  // In scales. The normal's rational function overflows beyond.

// Halley's method triples the digits, so a step this short, in scales, leaves only rounding.
constexpr double kLastStep = 0x1p-17;
constexpr double kSameMass = 0x1p-50;
constexpr int kMostSteps = 400;  // Bisection alone could cross any bracket in so many.

// Of a standard component at a point: the integral of its cdf, the cdf, and two derivatives.
struct Point {
  double integral, mass, density, slope;
};

template <Family family>
CODEC_INLINE double exponent_at(double distance) {
  return family == kNormal ? -0.5 * (distance * distance) : -distance;
}

// For 0 <= x <= 1, and precise for a tiny one.
CODEC_INLINE double log_of_one_plus(double x) {
  const bool halved = x > 0.4142135623730951;
  const double ratio = pick(halved, x - 1, x) / (x + pick(halved, 3, 2));
  return pick(halved, kLn2, 0) + 2 * ratio * polynomial(kLogSeries, ratio * ratio);
}

// At -distance. `decay` is exp(exponent_at(distance)) / unit, and so the results are in that unit.
// `factor` is a normal's `tail_ratios`, and for a logistic the unit.
template <Family family>
CODEC_INLINE Point point_below(double distance, double decay, double factor) {
  if constexpr (family == kNormal) {
    const double mass = decay * factor, density = decay * 0.3989422804014327;
    return {density - distance * mass, mass, density, distance * density};
  } else if constexpr (family == kLaplace) {
    return {0.5 * decay, 0.5 * decay, 0.5 * decay, 0.5 * decay};
  } else {
    const double odds = decay * factor, above = 1 / (1 + odds);
    const double mass = decay * above, density = mass * above;
    return {log_of_one_plus(odds), mass, density, density * ((1 - odds) * above)};
  }
}

// From the point at -|y| to that at y.
CODEC_INLINE Point reflected(Point point, double y) {
  const bool above = y > 0;
  return {point.integral + most(y, 0), pick(above, 1 - point.mass, point.mass), point.density,
          pick(above, -point.slope, point.slope)};
}

// Noise of half-width h is a difference across 2h, which loses its digits as h shrinks. Below this
// many scales, the mean of Gauss's two points is the better.
template <Family family>
constexpr double kNarrowNoise = family == kLaplace ? 0x1p-17 : 0x1p-10;

template <Family family>
CODEC_INLINE double reach_of(double half_width) {
  return pick(half_width < kNarrowNoise<family>, half_width * 0.5773502691896257, half_width);
}

template <Family family>
CODEC_INLINE Point averaged(Point high, Point low, double half_width) {
  const bool narrow = half_width < kNarrowNoise<family>;
  const double factor = 0.5 / half_width;
  return {0, pick(narrow, 0.5 * (high.mass + low.mass), factor * (high.integral - low.integral)),
          pick(narrow, 0.5 * (high.density + low.density), factor * (high.mass - low.mass)),
          pick(narrow, 0.5 * (high.slope + low.slope), factor * (high.density - low.density))};
}

// The whole mixture's cdf and two derivatives.
struct Sums {
  double masses[kChunk], densities[kChunk], slopes[kChunk];
};

// The parameters of up to kChunk coordinates, side by side.
class Batch {
 public:
  struct Component {
    double weights[kChunk], locs[kChunk], inverses[kChunk], shared_scales[kChunk];
    const double* scales;  // As loaded: `keep` leaves these.
  };

  explicit Batch(const Mixed& curve) : curve_(curve), components(curve.components) {}

  // Every component is symmetric, so an upper tail is the lower one of the mirror image.
  void load(size_t start, size_t count, const double* signs) {
    size = count;
    curve_.widths.copy(start, size, half_widths);
    for (size_t i = 0; i < size; ++i) half_widths[i] *= 0.5;
    for (size_t k = 0; k < components.size(); ++k) {
      Component& own = components[k];
      curve_.weights[k].copy(start, size, own.weights);
      const double* locs = in_a_row(curve_.locs[k], start, own.locs);
      const double* scales = own.scales = in_a_row(curve_.scales[k], start, own.shared_scales);
      vectorised([&own, count, signs, locs, scales] {
        CODEC_ARRAYS_APART
        for (size_t i = 0; i < count; ++i)
          own.inverses[i] = 1 / scales[i], own.locs[i] = locs[i] * signs[i];
      });
    }
  }

  // Keeps these coordinates, in rising order, of the batch and of the caller's `arrays`.
  template <class... T>
  void keep(const uint32_t* kept, size_t count, T*... arrays) {
    const auto squeeze = [=](auto* values) {
      for (size_t i = 0; i < count; ++i) values[i] = values[kept[i]];
    };
    for (Component& own : components)
      squeeze(own.weights), squeeze(own.locs), squeeze(own.inverses);
    squeeze(half_widths), (squeeze(arrays), ...);
    size = count;
  }

  // With `logs`, the densities are in units of exp(logs), which it chooses so that none underflows.
  void evaluate(const double* x, Sums& sums, double* logs = nullptr) const {
    if (curve_.family == kNormal) return evaluate_as<kNormal>(x, sums, logs);
    if (curve_.family == kLaplace) return evaluate_as<kLaplace>(x, sums, logs);
    evaluate_as<kLogistic>(x, sums, logs);
  }

 private:
  const Mixed& curve_;

 public:
  std::vector<Component> components;
  double half_widths[kChunk];
  size_t size = 0;

 private:
  // The batch's values, which are copied to `room` only if all share one.
  const double* in_a_row(Each<double> values, size_t start, double* room) const {
    if (!values.shared) return values.data + start;
    values.copy(start, size, room);
    return room;
  }

  void exponentiate(double* values) const { exp_each(values, padded(values, size), values); }

  template <Family family>
  void highest_exponents(const double* x, double* __restrict logs) const {
    std::fill_n(logs, size, -kInfinity);
    for (const Component& own : components)
      vectorised([&, count = size, logs] {
        for (size_t i = 0; i < count; ++i) {
          const double y = (x[i] - own.locs[i]) * own.inverses[i];
          const double distance = least(std::abs(y), kFarthest);
          const double gap = distance - reach_of<family>(half_widths[i] * own.inverses[i]);
          logs[i] = most(logs[i], exponent_at<family>(most(gap, 0)));
        }
      });
  }

  template <Family family>
  void evaluate_as(const double* x, Sums& sums, double* given_logs) const {
    double logs[kChunk], units[kChunk];
    std::fill_n(logs, size, 0.0);
    if constexpr (family != kNormal) std::fill_n(units, size, 1.0);
    if (given_logs) {
      highest_exponents<family>(x, logs);
      std::copy_n(logs, size, given_logs);
    }
    if (given_logs && family == kLogistic) {  // No other family reads its unit.
      for (size_t i = 0; i < size; ++i) units[i] = most(logs[i], -701);
      exponentiate(units);
    }
    for (double* own : {sums.masses, sums.densities, sums.slopes}) std::fill_n(own, size, 0.0);
    for (const Component& own : components)
      curve_.noisy ? add<family, true>(own, x, logs, units, sums)
                   : add<family, false>(own, x, logs, units, sums);
  }

  template <Family family, bool noisy>
  void add(const Component& own, const double* x, const double* logs, const double* units,
           Sums& sums) const {
    // With noise, a component is read at a high and a low point about -|y|.
    double ys[kChunk], highs[kChunk], lows[kChunk], high_decays[kChunk], low_decays[kChunk];
    const size_t count = size;
    vectorised([&, count] {
      CODEC_ARRAYS_APART
      for (size_t i = 0; i < count; ++i) {
        ys[i] = (x[i] - own.locs[i]) * own.inverses[i];
        const double distance = least(std::abs(ys[i]), kFarthest);
        const double reach = noisy ? reach_of<family>(half_widths[i] * own.inverses[i]) : 0;
        highs[i] = reach - distance;
        high_decays[i] = most(exponent_at<family>(std::abs(highs[i])) - logs[i], -701);
        if constexpr (noisy) {
          lows[i] = -(reach + distance);
          low_decays[i] = most(exponent_at<family>(-lows[i]) - logs[i], -701);
        }
      }
    });
    exponentiate(high_decays);
    if constexpr (noisy) exponentiate(low_decays);
    double high_ratios[kChunk], low_ratios[kChunk];
    const double *high_factors = units, *low_factors = units;
    if constexpr (family == kNormal) {
      tail_ratios(highs, padded(highs, size), high_ratios), high_factors = high_ratios;
      if constexpr (noisy)
        tail_ratios(lows, padded(lows, size), low_ratios), low_factors = low_ratios;
    }
    vectorised([&, count] {
      CODEC_ARRAYS_APART
      for (size_t i = 0; i < count; ++i) {
        Point point = point_below<family>(std::abs(highs[i]), high_decays[i], high_factors[i]);
        if constexpr (noisy)
          point = averaged<family>(reflected(point, highs[i]),
                                   point_below<family>(-lows[i], low_decays[i], low_factors[i]),
                                   half_widths[i] * own.inverses[i]);
        point = reflected(point, ys[i]);
        const double height = own.weights[i] * own.inverses[i];
        sums.masses[i] += own.weights[i] * point.mass;
        sums.densities[i] += height * point.density;
        sums.slopes[i] += height * own.inverses[i] * point.slope;
      }
    });
  }
};

// Towards the root of log(mass / target), which is nearly a line or a parabola in a tail.
struct Step {
  double error, newton, halley;

  CODEC_INLINE Step(double mass, double density, double slope, double target) {
    const double rise = density / mass;
    error = recipe_log(most(mass / target, kLeastNumber));
    newton = -error / rise;
    halley = newton / least(most(1 + 0.5 * newton * (slope / density - rise), 0.5), 2);
  }
};

// Halley's method within a bracket, for a batch of places.
class Search {
 public:
  explicit Search(const Mixed& curve) : family_(curve.family), batch_(curve) {}

  void run(const double* places, size_t start, size_t size, double* out, const Footings* footings) {
    begin(places, start, size);
    if (footings) resume(*footings, start);
    for (int step = 1; batch_.size; ++step) {
      batch_.evaluate(x_, sums_);
      if (footings) {
        scatter(x_, footings->x + start), scatter(sums_.masses, footings->masses + start);
        scatter(sums_.densities, footings->densities + start);
        scatter(sums_.slopes, footings->slopes + start);
      }
      advance();
      scatter(x_, out);
      uint32_t kept[kChunk], count = 0;
      for (size_t i = 0; i < batch_.size && step < kMostSteps; ++i)
        kept[count] = i, count += going_[i];
      if (count < batch_.size)
        batch_.keep(kept, count, numbers_, targets_, x_, lows_, highs_, shortest_, last_, before_);
    }
    for (size_t i = 0; i < size; ++i) out[i] *= signs_[i];
  }

 private:
  // From places in the batch to the coordinates' numbers, which differ once some have ended.
  void scatter(const double* values, double* out) const {
    const size_t size = batch_.size;
    if (numbers_[size - 1] == size - 1) return void(std::copy_n(values, size, out));
    for (size_t i = 0; i < size; ++i) out[numbers_[i]] = values[i];
  }

  // The quantile lies among those of the components, give or take the noise.
  void begin(const double* places, size_t start, size_t size) {
    double complements[kChunk], standard[kChunk];
    vectorised([&, size] {
      CODEC_ARRAYS_APART
      for (size_t i = 0; i < size; ++i) {
        const double mass = std::abs(places[i]);
        signs_[i] = std::copysign(1.0, places[i]) * pick(mass > 0.5, -1, 1);
        targets_[i] = most(least(mass, 1 - mass), kLeastTail), complements[i] = 1 - targets_[i];
        x_[i] = 0, highs_[i] = -kInfinity;
        lows_[i] = shortest_[i] = last_[i] = before_[i] = kInfinity;
      }
    });
    std::iota(numbers_, numbers_ + size, 0);
    batch_.load(start, size, signs_);
    codec::quantiles(family_, targets_, complements, nullptr, nullptr, size, standard);
    for (const Batch::Component& own : batch_.components)
      vectorised([&, size] {
        CODEC_ARRAYS_APART
        for (size_t i = 0; i < size; ++i) {
          const double half = batch_.half_widths[i];
          const double value = own.locs[i] + own.scales[i] * standard[i];
          lows_[i] = least(lows_[i], value - half), highs_[i] = most(highs_[i], value + half);
          // As far out as the noise alone would be, if it is the wider.
          const double share = half / (half + 2 * own.scales[i]);
          x_[i] += own.weights[i] * (value + half * share * (2 * targets_[i] - 1));
          shortest_[i] = least(shortest_[i], kLastStep * own.scales[i]);
        }
      });
  }

  void resume(const Footings& all, size_t start) {
    vectorised([this, all, start, size = batch_.size] {
      CODEC_ARRAYS_APART
      for (size_t i = 0; i < size; ++i) {
        const size_t own = start + i;
        const Step step(all.masses[own], all.densities[own], all.slopes[own], targets_[i]);
        const double guess = all.x[own] + step.halley;
        const bool within = (lows_[i] < guess) & (guess < highs_[i]);
        x_[i] = pick(within & (all.sides[own] == signs_[i]), guess, x_[i]),
        all.sides[own] = signs_[i];
      }
    });
  }

  // A step that leaves the bracket, or does not shrink fast, gives way to bisection. So does one
  // from a point with no density: it is NaN, for which every comparison is false.
  void advance() {
    vectorised([&, size = batch_.size] {
      CODEC_ARRAYS_APART
      for (size_t i = 0; i < size; ++i) {
        const double x = x_[i];
        const Step step(sums_.masses[i], sums_.densities[i], sums_.slopes[i], targets_[i]);
        const bool under = sums_.masses[i] < targets_[i];
        const double low = pick(under, x, lows_[i]), high = pick(under, highs_[i], x);
        const double aim = x + step.halley, middle = 0.5 * (low + high);
        const bool close = std::abs(step.newton) <= most(shortest_[i], 0x1p-52 * std::abs(x));
        const bool stuck = (std::abs(step.error) <= kSameMass) | (middle <= low) | (middle >= high);
        const bool good = (low < aim) & (aim < high) & (std::abs(step.halley) <= 0.5 * before_[i]);
        x_[i] = pick(close, aim, pick(stuck, x, pick(good, aim, middle)));
        going_[i] = !(close | stuck);
        lows_[i] = low, highs_[i] = high, before_[i] = last_[i], last_[i] = std::abs(x_[i] - x);
      }
    });
  }

  const Family family_;
  Batch batch_;
  Sums sums_;
  double signs_[kChunk];  // By a coordinate's number. The rest are by its place in the batch.
  uint32_t numbers_[kChunk];
  double targets_[kChunk], x_[kChunk], lows_[kChunk], highs_[kChunk];
  uint64_t going_[kChunk];
  double shortest_[kChunk], last_[kChunk], before_[kChunk];  // Lengths of steps.
};

}  // namespace

void Mixed::quantiles(const double* places, size_t total, double* out,
                      const Footings* footings) const {
  Search search(*this);
  in_chunks(total, [&](size_t start, size_t size) {
    search.run(places + start, start, size, out + start, footings);
  });
}

void Mixed::tails(const double* values, const double* sides, size_t total, double* out,
                  const Footings* footings) const {
  Batch batch(*this);
  in_chunks(total, [&](size_t start, size_t size) {
    double signs[kChunk], x[kChunk];
    for (size_t i = 0; i < size; ++i)
      signs[i] = std::copysign(1.0, sides[start + i]), x[i] = signs[i] * values[start + i];
    Sums sums;
    batch.load(start, size, signs);
    batch.evaluate(x, sums);
    for (size_t i = 0; i < size; ++i) out[start + i] = least(most(sums.masses[i], 0), 1);
    if (!footings) return;
    std::copy_n(signs, size, footings->sides + start), std::copy_n(x, size, footings->x + start);
    std::copy_n(sums.masses, size, footings->masses + start);
    std::copy_n(sums.densities, size, footings->densities + start);
    std::copy_n(sums.slopes, size, footings->slopes + start);
  });
}

void Mixed::log_densities(const double* values, size_t total, double* all) const {
  Batch batch(*this);
  const std::vector<double> signs(kChunk, 1.0);
  in_chunks(total, [&](size_t start, size_t size) {
    Sums sums;
    batch.load(start, size, signs.data());
    batch.evaluate(values + start, sums, all + start);
    vectorised([&, size, out = all + start] {
      for (size_t i = 0; i < size; ++i) out[i] += recipe_log(most(sums.densities[i], kLeastNumber));
    });
  });
}

}  // namespace codec::polar
