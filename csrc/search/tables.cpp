// The byte tables that a scan adds up. They decide how many contenders it lets through, and so the
// time, but not the winner.
#include <array>

#include "envelope.h"
#include "search.h"

namespace codec {
namespace {

// The chance, for a block with soft tables, that some candidate's true score exceeds its bound.
constexpr double kMissProbability = 1e-9;
// Sums and extremes are of integers, since those of floats do not vectorise.
constexpr int kFractionBits = 20, kOne = 1 << kFractionBits;
constexpr double kLargestSum = 1 << 30;  // A kernel adds in 32 bits.
constexpr double kLargestShortfall = 7;  // Nats a coordinate. Deeper tables resolve nothing.

struct Recipe {
  double sharpness;
  double unit;  // Nats in one step of an entry whose shift is 0.
  double depth;
};

// How one table, or a block's sum of them, bounds log(q/p).
struct Fit {
  double low = 0, top = 0;  // The bounds at entry 0, and at the highest entry.
  double excess = 0;  // log E_p[e^bound]: 0 if perfect. About e^excess candidates get past a scan.
  int shift = 0;
};

// A float's bits as an integer in the same order, and back.
CODEC_INLINE int64_t ordered(int64_t bits) { return bits ^ (-int64_t(bits < 0) & INT64_MAX); }

CODEC_INLINE Interval extremes(const double* scores, int cells) {
  int64_t low = INT64_MAX, high = INT64_MIN;
  for (int cell = 0; cell < cells; ++cell) {
    const int64_t rank = ordered(bit_cast<int64_t>(scores[cell]));
    low = std::min(low, rank), high = std::max(high, rank);
  }
  return {bit_cast<double>(ordered(low)), bit_cast<double>(ordered(high))};
}

// For x up to 0, as (e^(x / 64))^64. Good where the result is not small.
CODEC_INLINE double rough_exp(double x) {
  const double small = most(x / 64, -1);  // Further down, the series would rise again.
  double y = 1 + small * (1 + small / 2);
#pragma GCC unroll 6
  for (int squaring = 0; squaring < 6; ++squaring) y *= y;
  return y;
}

// Rounds one table's scores to bytes, at the least shift that spans them.
CODEC_INLINE Fit quantise(const double* __restrict scores, int cells, Recipe recipe,
                          uint8_t* __restrict entries) {
  const Interval range = extremes(scores, cells);
  // Where no candidate falls on q's mass, any bound holds.
  const double top = range.high == -INFINITY ? 0 : range.high;
  if (!std::isfinite(top)) throw std::invalid_argument("a log-ratio is out of range");
  const double bottom = std::max(top - recipe.depth, std::min(range.low, top));
  int shift = 0;
  double step = recipe.unit;
  for (; top - bottom > 255 * step; step *= 2) ++shift;
  const double levels_per_nat = kOne / step;
  int32_t errors = 0, worst_error = -kOne, mass = 0;
  for (int cell = 0; cell < cells; ++cell) {
    const double score = most(scores[cell], bottom);
    const int32_t level = int32_t((score - bottom) * levels_per_nat) + 1;
    const int32_t entry = (level + kOne / 2) >> kFractionBits, error = level - entry * kOne;
    entries[cell] = entry;
    errors += error, worst_error = std::max(worst_error, error);
    mass += int32_t(rough_exp(score - top) * kOne) + 1;
  }
  // Cells are equally likely, so Hoeffding's lemma covers the rounding as it covers the cells.
  const double soft_error = double(errors) / kOne / cells + recipe.sharpness * step / 8;
  const double rounding = step * std::min(double(worst_error) / kOne, soft_error);
  const double excess = top + rounding + std::log(double(mass) / kOne / cells);
  return {bottom + rounding, top + rounding + step, excess, shift};
}

// Summing in another order than the rescoring does moves the last digits.
double summing_slack(double low) { return 1e-12 * std::abs(low) + kSummingSlack / 10; }

// A list, and how many of it to try. Infinity gives hard tables: plain maxima.
std::pair<std::array<double, 4>, size_t> sharpnesses_to_try(const Race& race) {
  std::array<double, 4> order{INFINITY, kUsualSharpness, kHighSharpness, kLowSharpness};
  const int width = race.rows.size, classes = race.rows[0].classes;
  const bool is_short = race.noise.limit < kFewestToRetry;
  const bool drifts_little = width <= kWidestHard && classes <= kFewClasses;
  // One coordinate has no drift to cure, and a window's cells have no soft scores. Those of classes
  // take an exponential each, and must save more than that.
  if (width == 1 || race.rows[0].lattice_size > 1 || (is_short && drifts_little) ||
      race.noise.limit <= classes)
    return {order, 1};
  if (width >= kNarrowestSoft) std::swap(order[0], order[1]);
  return {order, is_short ? 1 : order.size()};
}

// Rounding costs each hard table unit / 2, and each soft one sharpness * unit^2 / 8.
double coarsest_unit(double width, double sharpness) {
  return std::max(2 * kRoundingLoss / width, std::sqrt(8 * kRoundingLoss / (sharpness * width)));
}

// With too few candidates the winner lies far from q, and a floor above it lets all through.
// Each nat that a coordinate is short puts the winner e times further out, so e^2 times deeper.
double depth_for(const Race& race) {
  const double width = race.rows.size, missing = race.divergence - std::log(race.noise.limit);
  return kDepth + 2 * width * std::expm1(2 * std::clamp(missing / width, 0.0, kLargestShortfall));
}

class Builder {
 public:
  explicit Builder(TableSet& tables) : tables_(tables), cells_(tables.cells) {}

  // Drafts the block's tables at each sharpness, and keeps those with the fewest contenders.
  void build(Race& race, size_t block) {
    fits_.resize(tables_.bounds[block + 1] - tables_.bounds[block]);
    entries_.resize(fits_.size() * cells_);
    if (!race.noise.is_sorted())
      for (int cell = 0; cell < cells_; ++cell) noise_[cell] = race.noise.cell_bonus(cell, cells_);
    const auto [sharpnesses, trials] = sharpnesses_to_try(race);
    double log_contenders = INFINITY, coarsening = 1;
    for (size_t trial = 0; trial < trials && log_contenders > std::log(kFewContenders); ++trial) {
      Recipe recipe{sharpnesses[trial], 0, depth_for(race)};
      Fit fit;
      for (;;) {
        recipe.unit = coarsening * coarsest_unit(race.rows.size, recipe.sharpness);
        fit = draft(race.rows, recipe);
        const double highest_sum = (fit.top - fit.low) / recipe.unit;
        if (!(highest_sum > kLargestSum)) break;
        coarsening *= 2 * highest_sum / kLargestSum;
      }
      const double margin = std::log(race.noise.limit / kMissProbability) / recipe.sharpness;
      if (trial > 0 && !(fit.excess + margin < log_contenders)) continue;
      log_contenders = fit.excess + margin;
      race.unit = recipe.unit, race.base = fit.low + margin, race.ceiling = fit.top + margin;
      store(race, tables_.bounds[block]);
    }
  }

 private:
  Fit draft(const Rows& rows, Recipe recipe) {
    Fit total;
    for (size_t i = 0; i < fits_.size(); ++i) {
      const bool is_noise = i == rows.size;
      if (is_noise)
        recipe.sharpness = INFINITY;
      else
        envelope_.score_cells(rows, rows[i], recipe.sharpness, cells_, scores_);
      Fit& fit = fits_[i];
      vectorised([&, scores = is_noise ? noise_ : scores_] {
        fit = quantise(scores, cells_, recipe, &entries_[i * cells_]);
      });
      const double slack = summing_slack(fit.low);
      total.low += fit.low + slack, total.top += fit.top + slack;
      total.excess += is_noise ? 0 : fit.excess;
    }
    return total;
  }

  // Copies the draft to the tables from `first` on, sorted by shift.
  void store(const Race& race, size_t first) {
    size_t at = first;
    for (int shift = 0; at < first + fits_.size(); ++shift)
      for (size_t i = 0; i < fits_.size(); ++i) {
        if (fits_[i].shift != shift) continue;
        std::copy_n(&entries_[i * cells_], cells_, &tables_.entries[at * cells_]);
        tables_.positions[at] = i < race.rows.size ? race.rows[i].position : race.noise.position();
        tables_.shifts[at] = shift, tables_.lows[at] = fits_[i].low;
        tables_.moved[first + i] = at++;
      }
  }

  TableSet& tables_;
  const int cells_;
  Envelope envelope_;
  double scores_[kMostCells], noise_[kMostCells];
  std::vector<uint8_t> entries_;  // The draft: one block's tables, in the order of its rows.
  std::vector<Fit> fits_;
};

}  // namespace

TableSet::TableSet(const std::vector<Race>& races, bool wide_lookups) : bounds{0} {
  double work = 0;
  bool many_classes = false;
  for (const Race& race : races) {
    bounds.push_back(bounds.back() + race.rows.size + !race.noise.is_sorted());
    work += race.work(), many_classes |= race.rows[0].classes > kFewClasses;
  }
  const size_t count = bounds.back();
  cells = wide_lookups || many_classes || work < kShortSearch * count ? kMostCells : kWindowCells;
  entries.resize(count * cells);
  shifts.resize(count), positions.resize(count), lows.resize(count), moved.resize(count);
}

void TableSet::build(std::vector<Race>& races, size_t start, size_t stop) {
  Builder builder(*this);
  for (size_t block = start; block < stop; ++block)
    if (races[block].noise.limit > 1) builder.build(races[block], block);
}

}  // namespace codec
