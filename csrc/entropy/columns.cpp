#include "columns.h"

namespace codec {
namespace {

constexpr int kValueOrder = 1;
constexpr int64_t kMaxSpan = 255, kMaxDistinct = 4096, kFewestForATable = 6;
constexpr int64_t kFewestPerDistinct = 3;  // With fewer of each value, a histogram does not pay.

struct Run {
  int64_t value, count;
};
using Tally = std::vector<Run>;  // The distinct values, rising.

void append(Tally& tally, int64_t value, int64_t count) {
  if (tally.empty() || tally.back().value != value) tally.push_back({value, 0});
  tally.back().count += count;
}

Tally tally_of(const int64_t* values, size_t size) {
  int64_t low = values[0], high = values[0];
  for (size_t i = 0; i < size; ++i)
    low = std::min(low, values[i]), high = std::max(high, values[i]);
  Tally tally;
  if (size_t(high - low) <= 4 * size) {
    std::vector<int64_t> counts(high - low + 1);
    for (size_t i = 0; i < size; ++i) ++counts[values[i] - low];
    for (int64_t value = low; value <= high; ++value)
      if (counts[value - low]) append(tally, value, counts[value - low]);
  } else {
    std::vector<int64_t> sorted(values, values + size);
    std::sort(sorted.begin(), sorted.end());
    for (const int64_t value : sorted) append(tally, value, 1);
  }
  return tally;
}

// The cost of tops from 0 to `span` under the format's bell, without building its model.
double bell_bits(const Tally& tops, int64_t span, int centre, int sharpness) {
  const double step = std::exp2(sharpness / 3.0) / span / std::sqrt(2.0);
  const auto mass_below = [&](int64_t top) {
    if (top == 0 || top > span) return top ? 1.0 : 0.0;
    return 0.5 * std::erfc(((centre - 4) * span / 27.0 - top + 0.5) * step);
  };
  double bits = 0, cut = 0;
  int64_t next = 0;
  for (const Run& run : tops) {
    const double below = run.value == next ? cut : mass_below(run.value);
    cut = mass_below(next = run.value + 1);
    bits -= run.count * std::log2((cut - below) * (1 - (span + 1) * 0x1p-24) + 0x1p-24);
  }
  return bits;
}

// Tries bells near the moments. Folding hides the tails, so wider ones are tried too.
ColumnFit fit_bell(const Tally& tally, double size) {
  const int64_t low = tally.front().value;
  const int shift = bit_length((tally.back().value - low) / (kMaxSpan + 1));
  Tally tops;
  for (const Run& run : tally) append(tops, (run.value - low) >> shift, run.count);
  const int64_t span = tops.back().value;
  double mean = 0, square = 0;
  for (const Run& run : tops)
    mean += run.count / size * run.value, square += run.count / size * run.value * run.value;
  const double variance = std::max(square - mean * mean, 1e-12);
  const int near_centre = std::lrint(mean * 27 / span) + 4;
  const int near_sharpness = std::min<int>(std::lrint(1.5 * std::log2(span * span / variance)), 15);
  const double fixed = golomb_bits(kBell) + golomb_bits(low, kValueOrder) + golomb_bits(shift) +
                       golomb_bits(span - 1, 3) + 5 + 4 + shift * size;
  ColumnFit best{kBell, INFINITY};
  for (int centre = std::max(near_centre - 4, 0); centre < std::min(near_centre + 2, 32); ++centre)
    for (int sharp = std::max(near_sharpness - 2, 0); sharp < std::min(near_sharpness + 2, 16);
         ++sharp)
      if (const double bits = fixed + bell_bits(tops, span, centre, sharp); bits < best.bits)
        best = {kBell, bits, centre, sharp};
  return best;
}

ColumnFit fit_histogram(const Tally& tally, double size) {
  double bits = golomb_bits(kHistogram) + golomb_bits(tally.size() - 2, 1), weights = 0;
  int64_t next = 0;
  for (const Run& run : tally) {
    const int64_t root = std::lrint(std::sqrt(run.count));
    bits +=
        golomb_bits(run.value - next) + golomb_bits(root - 1, 1) - 2 * run.count * std::log2(root);
    weights += root * root, next = run.value + 1;
  }
  return {kHistogram, bits + size * std::log2(weights)};
}

ColumnFit cheapest(const Tally& tally, int64_t size) {
  const int64_t low = tally.front().value, width = bit_length(tally.back().value - low);
  const int header = golomb_bits(kPacked) + golomb_bits(low, kValueOrder) + golomb_bits(width);
  ColumnFit best{kPacked, double(header + width * size)};
  if (width == 0 || size < kFewestForATable) return best;
  if (const ColumnFit bell = fit_bell(tally, size); bell.bits < best.bits) best = bell;
  if (int64_t(tally.size()) > std::min(kMaxDistinct, size / kFewestPerDistinct)) return best;
  const ColumnFit histogram = fit_histogram(tally, size);
  return histogram.bits < best.bits ? histogram : best;
}

}  // namespace

ColumnFit fit_column(const int64_t* values, size_t size) {
  return cheapest(tally_of(values, size), size);
}

std::vector<GridPrice> price_grids(const int64_t* entries, size_t count, const int64_t* wanted,
                                   Each<int64_t> given, size_t total, int grids) {
  const Tally finest = tally_of(entries, count);
  std::vector<GridPrice> prices(grids);
  for (int grid = 0; grid < grids && count > 1; ++grid) {
    Tally excesses;
    for (const Run& run : finest)
      append(excesses, (run.value >> grid) - (finest.front().value >> grid), run.count);
    prices[grid].column_bits = cheapest(excesses, count).bits;
  }
  int64_t own[kChunk];
  in_chunks(total, [&](size_t start, size_t size) {
    given.copy(start, size, own);
    for (int grid = 0; grid < grids; ++grid) {
      vectorised([=, &own, &price = prices[grid]] {
        int64_t sum = 0, deepest = 0;
        for (size_t i = 0; i < size; ++i) {
          const int64_t drop = wanted[start + i] - (own[i] & -(int64_t{1} << grid));
          sum += drop, deepest = std::max(deepest, drop);
        }
        price.total_drop += sum, price.deepest_drop = std::max<double>(price.deepest_drop, deepest);
      });
    }
  });
  return prices;
}

}  // namespace codec
