#include "moments.h"

#include "envelope.h"

namespace codec {
namespace {

// The positive half of the Gauss-Legendre rule with eight nodes.
constexpr double kNodes[] = {0.18343464249564978, 0.525532409916329, 0.7966664774136267,
                             0.9602898564975362};
constexpr double kWeights[] = {0.36268378337836166, 0.3137066458778869, 0.22238103445337443,
                               0.10122853629037706};
// Panels in q's standard units, from the point where its density is highest.
constexpr double kPanels[] = {-40, -24, -14, -8, -5, -3, -1.5, 0, 1.5, 3, 5, 8, 14, 24, 40};
constexpr double kQuadratureError = 1e-9;
constexpr double kThinnestTail = 1e-18;  // Of q's mass. It ends there even if none may be dropped.
// The moments may leave out this share of the tolerance for each nat of KL, counted between these.
constexpr double kDroppedPerNat = 1.0 / 256, kLeastNats = 0x1p-14, kMostNats = 16;

// Calls `add(weight, log r)` for outcomes that cover all of q but at most `dropped` of its mass.
template <class Add>
void integrate(const Rows& rows, const Row& row, double dropped, Add add) {
  if (row.classes) {
    const Classes classes = rows.classes_of(row);
    const double rarest = dropped ? std::log(dropped / row.classes) : -INFINITY;
    for (int chosen = 0; chosen < row.classes; ++chosen)
      if (classes.log_q[chosen] > rarest)
        add(std::exp(classes.log_q[chosen]), classes.log_ratio(chosen));
    return;
  }
  const double tail = std::max(dropped * (1 - row.cut) / 2, kThinnestTail);
  const double low = std::max(row.q_quantile(tail, 1 - tail), (row.low - row.mean) / row.scale);
  const double high = std::min(row.q_quantile(1 - tail, tail), (row.high - row.mean) / row.scale);
  const double mode = std::min(std::max(0.0, low), high), top = log_shape(row.q_family, mode);
  const auto add_panel = [&](double left, double right) {
    for (size_t node = 0; left < right && node < 2 * std::size(kNodes); ++node) {
      const double along = 1 + (node % 2 ? kNodes[node / 2] : -kNodes[node / 2]);
      const double x = left + (right - left) * along / 2, shape = log_shape(row.q_family, x);
      add(kWeights[node / 2] * (right - left) * std::exp(shape - top),
          shape - log_shape(row.p_family, row.mean + row.scale * x) + row.offset);
    }
  };
  // Cut off far from its mean, a normal falls away |mode| times faster.
  const double stretch = 1 / std::max(1.0, std::abs(mode)), kink = -row.mean / row.scale;
  for (size_t panel = 0; panel + 1 < std::size(kPanels); ++panel) {
    const double start = std::max(mode + stretch * kPanels[panel], low);
    const double stop = std::min(mode + stretch * kPanels[panel + 1], high);
    const double middle = std::min(std::max(kink, start), stop);
    add_panel(start, middle), add_panel(middle, stop);
  }
}

double gaussian_log_moment(const Row& row, double order) {
  const double room = 1 + order * (1 - row.scale * row.scale);
  if (room <= 0) return kUnbounded;
  const double shift = 0.5 * order * (1 + order) * row.mean * row.mean / room;
  return row.scale == 1 ? shift : shift + order * row.offset - 0.5 * std::log(room);
}

// Moments of r / e^kl stay in range where those of r would not.
void integrate_moments(const Rows& rows, const Row& row, double kl, Profile& profile) {
  double mass = 0, sums[kOrderCount] = {};
  integrate(rows, row, profile.dropped, [&](double weight, double log_ratio) {
    // xn is the power n / 8. All of kOrders come from one exponential.
    const double x1 = std::exp((log_ratio - kl) / 8), x2 = x1 * x1, x4 = x2 * x2, x8 = x4 * x4;
    const double x16 = x8 * x8, x32 = x16 * x16;
    const double powers[kOrderCount] = {x1, x2,      x2 * x1, x4,  x4 * x1,  x4 * x2,
                                        x8, x8 * x4, x16,     x32, x32 * x32};
    mass += weight;
    for (int j = 0; j < kOrderCount; ++j) sums[j] += weight * powers[j];
  });
  for (int j = 0; j < kOrderCount; ++j)
    profile.moments[j] = kOrders[j] * kl + std::log(sums[j] / mass);
}

double divergence(const Rows& rows, const Row& row) {
  if (row.is_gaussian()) {
    const double excess = row.scale - 1;
    return std::max(excess - std::log(row.scale), 0.0) +
           0.5 * (excess * excess + row.mean * row.mean);
  }
  if (row.is_prior()) return 0;
  double mass = 0, total = 0;
  integrate(rows, row, 0,
            [&](double weight, double log_ratio) { mass += weight, total += weight * log_ratio; });
  if (!(mass > 0)) return kUnbounded;  // A window that misses q.
  return std::max(total / mass, 0.0) + (row.classes ? 0 : kQuadratureError);
}

}  // namespace

Profile profile_of(const Rows& rows, const Row& row, double tolerance) {
  const double kl = divergence(rows, row), peak = log_peak(rows, row);
  Profile profile{std::min(kl, kUnbounded), std::min(peak, kUnbounded), row.cut, 0, {}};
  if (row.is_gaussian()) {
    for (int j = 0; j < kOrderCount; ++j) profile.moments[j] = gaussian_log_moment(row, kOrders[j]);
  } else {
    // A tail that q all but never visits can make every moment infinite. Leaving out this much
    // takes under a tenth of the tolerance from any block that a search can reach.
    profile.dropped = tolerance * std::clamp(kl, kLeastNats, kMostNats) * kDroppedPerNat;
    integrate_moments(rows, row, kl, profile);
  }
  for (double& moment : profile.moments)
    moment = moment < kUnbounded ? std::max(moment, 0.0) : kUnbounded;
  return profile;
}

}  // namespace codec
