#include "../common/binding.h"
#include "bias.h"
#include "envelope.h"
#include "joint.h"
#include "sifts.h"
#include "slice.h"

using namespace codec;

namespace {

using Records = Array<Row>;
using GoalFields = std::tuple<int, double, bool>;

constexpr py::ssize_t kColumns = sizeof(Profile) / sizeof(double);
constexpr int64_t kMostParts = int64_t{1} << 32, kMostPositions = int64_t{1} << 31;
constexpr double kSecondsBetweenReports = 0.05;  // So that progress and Ctrl-C seem prompt.

// The structs as a matrix, with a column for each of their fields.
template <class T, class Struct>
Array<T> matrix_of(const std::vector<Struct>& items) {
  return Array<T>({items.size(), sizeof(Struct) / sizeof(T)},
                  reinterpret_cast<const T*>(items.data()));
}

// `each(i)` for every i below `size`: a vector of numbers, or a matrix of structs of them.
template <class T, class Function>
Array<T> mapped(py::ssize_t size, Function each) {
  using Result = decltype(each(0));
  constexpr py::ssize_t columns = sizeof(Result) / sizeof(T);
  Array<T> values = filled<T>(size * columns, [&](T* out) {
    for (py::ssize_t i = 0; i < size; ++i) reinterpret_cast<Result*>(out)[i] = each(i);
  });
  return columns == 1 ? values : Array<T>(values.reshape({size, columns}));
}

bool is_window(int64_t parts, int64_t window) {
  return 1 <= parts && parts <= kMostParts && 0 <= window && window <= (parts - 1) * kWindowCells;
}

Rows rows_of(const Records& records, const double* class_data = nullptr, int64_t class_size = 0) {
  const Rows rows{records.data(), size_t(records.size()), class_data};
  for (const Row& row : rows) {
    const int64_t classes = row.classes;
    require(0 <= classes && (!classes || (0 <= row.q_at && row.q_at <= class_size - classes &&
                                          0 <= row.p_at && row.p_at <= class_size - 2 * classes)),
            "a row's classes are out of range");
    require(classes || (std::isfinite(row.mean) && 0 < row.scale && row.scale < INFINITY),
            "a row's mean or scale is out of range");
    require(0 <= row.position && row.position < kMostPositions &&
                is_window(row.lattice_size, row.window),
            "a row's position or window is out of range");
  }
  return rows;
}

Rows rows_of(const Records& records, const Floats& class_data) {
  return rows_of(records, class_data.data(), class_data.size());
}

Rule rule_of(int rule) {
  require(kPfr <= rule && rule <= kRejection, "there is no such rule");
  return Rule(rule);
}

Goal goal_of(const GoalFields& fields) {
  return {rule_of(std::get<0>(fields)), std::get<1>(fields), std::get<2>(fields)};
}

Noise noise_of(int rule, int64_t key, uint32_t step, int64_t name, int64_t limit, double peak) {
  require(1 <= limit && limit <= kMostCandidates && 0 <= name && name < kMostPositions &&
              !std::isnan(peak),
          "a race's candidates, position or peak are out of range");
  Noise noise;
  noise.rule = rule_of(rule), noise.source = {uint64_t(key), step};
  noise.name = name, noise.limit = limit, noise.peak = peak;
  return noise;
}

const Profile* profiles_of(const Floats& matrix) {
  require(matrix.ndim() == 2 && matrix.shape(1) == kColumns, "a profile has the wrong columns");
  return reinterpret_cast<const Profile*>(matrix.data());
}

// Returns the number of blocks.
py::ssize_t require_bounds(const Ints& bounds, int64_t rows) {
  require(bounds.size() > 0 && std::is_sorted(bounds.data(), bounds.data() + bounds.size()),
          "bounds must rise");
  require_within<int64_t>(bounds, 0, rows, "a block is out of range");
  return bounds.size() - 1;
}

Array<int64_t> scan_arrays(const Array<uint8_t>& entries, const Array<uint32_t>& positions,
                           const Array<uint8_t>& shifts, const Array<int64_t>& bounds,
                           const Array<int64_t>& seeds, uint32_t step,
                           const Array<int32_t>& thresholds, const Array<int64_t>& spans,
                           size_t capacity, int threads) {
  const py::ssize_t rows = positions.size(), blocks = seeds.size();
  require(entries.ndim() == 2 && entries.shape(0) == rows && shifts.size() == rows &&
              (entries.shape(1) == 64 || entries.shape(1) == 256),
          "each row needs a position, a shift and 64 or 256 entries");
  require(std::all_of(shifts.data(), shifts.data() + rows, [](int shift) { return shift < 24; }),
          "a shift is too large");
  require(bounds.size() == blocks + 1 && thresholds.size() == blocks * kOctaves,
          "each block needs bounds, a seed and thresholds");
  require(spans.ndim() == 2 && spans.shape(1) == 3, "a span is (block, start, stop)");
  std::vector<Span> checked;
  for (py::ssize_t i = 0; i < spans.shape(0); ++i) {
    const Span span{spans.at(i, 0), spans.at(i, 1), spans.at(i, 2)};
    require(0 <= span.block && span.block < blocks && 0 <= span.start && span.start <= span.stop &&
                span.stop <= kMostCandidates,
            "a span is out of range");
    const int64_t* bound = bounds.data() + span.block;
    require(0 <= bound[0] && bound[0] < bound[1] && bound[1] <= rows, "a block is out of range");
    checked.push_back(span);
  }

  const Tables tables{entries.data(), int(entries.shape(1)), positions.data(),
                      shifts.data(),  bounds.data(),         seeds.data(),
                      step,           thresholds.data()};
  std::vector<Contender> found;
  {
    py::gil_scoped_release release;
    found = scan(tables, checked, capacity, threads);
  }
  return matrix_of<int64_t>(found);
}

void bind_rows(py::module_& module) {
  PYBIND11_NUMPY_DTYPE(Row, q_family, p_family, classes, position, mean, scale, low, high, offset,
                       q_below, q_mass, q_above, p_below, p_mass, p_above, lattice_size, window,
                       cut, q_at, p_at);
  module.attr("ROW") = py::dtype::of<Row>();
  module.attr("WINDOW_CELLS") = kWindowCells;
  module.attr("MAX_SLICE_LEVEL") = kMaxSliceLevel;
  module.def(
      "continuous_records", [](int q_family, int p_family, const Ints& positions,
                               const Floats& means, const Floats& scales, const Floats& ends) {
        const py::ssize_t size = positions.size();
        const double *mean = sized(means, size), *scale = sized(scales, size);
        const double* end = sized(ends, 4 * size);
        require_within<double>(ends, -INFINITY, INFINITY, "a bound is not a number");
        return mapped<Row>(size, [&](py::ssize_t i) {
          return continuous_row(q_family, p_family, positions.data()[i], mean[i], scale[i],
                                {end[i], end[size + i]}, {end[2 * size + i], end[3 * size + i]});
        });
      });
  module.def("all_gaussian", [](const Records& records) {
    return Rows{records.data(), size_t(records.size()), nullptr}.all_gaussian();
  });
  module.def("p_quantiles", [](const Records& record, const Floats& u, const Floats& complements) {
    const Row& row = *sized(record, 1);
    const double* complement = sized(complements, u.size());
    return mapped<double>(
        u.size(), [&](py::ssize_t i) { return row.p_quantile(u.data()[i], complement[i]); });
  });
  module.def("coverings", [](const Records& records, double cut) {
    const Rows rows = rows_of(records);
    return mapped<double>(rows.size, [&](size_t i) { return covering(rows[i], cut); });
  });
  module.def("restricted", [](const Records& records, const Ints& all_parts,
                              const Ints& all_windows) {
    const Rows rows = rows_of(records);
    const int64_t *parts = sized(all_parts, rows.size), *windows = sized(all_windows, rows.size);
    return mapped<Row>(rows.size, [&](size_t i) {
      require(is_window(parts[i], windows[i]), "a window is out of range");
      Row row = rows[i];
      restrict_to_window(row, parts[i], windows[i]);
      return row;
    });
  });
  module.def("draw_slices", [](int64_t key, uint32_t step, const Records& records) {
    const Rows rows = rows_of(records);
    return mapped<int64_t>(rows.size,
                           [&](size_t i) { return draw_slice({uint64_t(key), step}, rows[i]); });
  });
}

void bind_planning(py::module_& module) {
  module.attr("ORDERS") = Floats(kOrderCount, kOrders);
  module.attr("UNBOUNDED") = kUnbounded;
  module.def("log_peaks", [](const Records& records, const Floats& class_data) {
    const Rows rows = rows_of(records, class_data);
    return mapped<double>(rows.size, [&](size_t i) { return log_peak(rows, rows[i]); });
  });
  module.def("profile", [](const Records& records, const Floats& class_data, double tolerance) {
    const Rows rows = rows_of(records, class_data);
    return mapped<double>(rows.size,
                          [&](size_t i) { return profile_of(rows, rows[i], tolerance); });
  });
  module.def("size_blocks", [](const Records& records, const Floats& profile, const Ints& given,
                               const GoalFields& fields) {
    const Rows rows{records.data(), size_t(records.size()), nullptr};
    const Profile* profiles = profiles_of(profile);
    const py::ssize_t blocks = require_bounds(given, std::min(records.size(), profile.shape(0)));
    const int64_t* bounds = given.data();
    const Goal goal = goal_of(fields);
    Floats biases(blocks), work(blocks), sums({blocks, kColumns});
    Ints limits(blocks);
    released(blocks * kColumns, [&] {
      for (py::ssize_t b = 0; b < blocks; ++b) {
        Profile& block = reinterpret_cast<Profile*>(sums.mutable_data())[b] = {};
        for (int64_t row = bounds[b]; row < bounds[b + 1]; ++row) block.add(profiles[row]);
        const BlockSize size = size_block(rows.between(bounds[b], bounds[b + 1]), block, goal);
        limits.mutable_data()[b] = whole_within(std::ceil(size.most), 1, kMostCandidates / 2);
        biases.mutable_data()[b] = size.bias, work.mutable_data()[b] = size.expected;
      }
    });
    return std::tuple(limits, biases, work, sums);
  });
  module.def("log_works", [](const Floats& given, const Ints& bounds, const GoalFields& fields,
                             double leniency) {
    const Profile* totals = profiles_of(given);
    const Goal goal = goal_of(fields);
    return mapped<double>(require_bounds(bounds, given.shape(0) - 1), [&](size_t b) {
      return log_work(totals, bounds.data()[b], bounds.data()[b + 1], goal, leniency);
    });
  });
  module.def("greedy_bounds", [](const Floats& given, const GoalFields& fields, double leniency,
                                 double limit, int64_t widest) {
    const Profile* totals = profiles_of(given);
    const int64_t size = given.shape(0) - 1;
    const std::vector<int64_t> bounds = released(size, [&] {
      return greedy_bounds(totals, size, goal_of(fields), leniency, limit,
                           std::max<int64_t>(widest, 1));
    });
    return Ints(bounds.size(), bounds.data());
  });
}

// A search, and the arrays that it points into.
struct HeldSearch {
  Records records;
  Floats class_data;
  Search search;
};

HeldSearch new_search(int rule, uint32_t step, const Records& records, const Floats& class_data,
                      const Ints& bounds, const Ints& keys, const Ints& limits, const Floats& peaks,
                      const Floats& divergences, bool wide_lookups, std::array<int64_t, 3> launch,
                      int threads) {
  const Rows all = rows_of(records, class_data);
  const py::ssize_t blocks = require_bounds(bounds, all.size);
  require(blocks > 0, "there are no races");
  const Launch most{launch[0], launch[1], launch[2]};
  require(most.work > 0 && most.candidates > 0 && kShortestWave <= most.contenders &&
              most.contenders <= INT32_MAX,
          "a launch is too small or too large");
  require_within<double>(divergences, -INFINITY, INFINITY, "a divergence is not a number");
  std::vector<Race> races(blocks);
  for (py::ssize_t b = 0; b < blocks; ++b) {
    const Rows rows = races[b].rows = all.between(bounds.data()[b], bounds.data()[b + 1]);
    const auto is_alike = [&](const Row& row) { return row.classes == rows[0].classes; };
    require(rows.size > 0 && std::all_of(rows.begin(), rows.end(), is_alike),
            "a block needs rows, with one number of classes");
    races[b].noise = noise_of(rule, sized(keys, blocks)[b], step, rows[0].position,
                              sized(limits, blocks)[b], sized(peaks, blocks)[b]);
    races[b].divergence = sized(divergences, blocks)[b];
  }
  return {records, class_data, released(all.size * kWindowCells, [&] {
            return Search(std::move(races), wide_lookups, most, threads);
          })};
}

// The vector as an array, in its owner's memory.
template <class T>
Array<T> view_of(const std::vector<T>& values, py::handle owner, size_t columns = 0) {
  if (!columns) return Array<T>(values.size(), values.data(), owner);
  return Array<T>({values.size() / columns, columns}, values.data(), owner);
}

void bind_search(py::module_& module) {
  module.attr("OCTAVES") = kOctaves;
  define(module, "scan", &scan_arrays, "entries"_a, "positions"_a, "shifts"_a, "bounds"_a,
         "seeds"_a, "step"_a, "thresholds"_a, "spans"_a, "capacity"_a, "threads"_a);
  py::class_<HeldSearch>(module, "Search", py::module_local())
      .def(py::init(&new_search), py::call_guard<PathChoice>())
      .def("tables",
           [](py::handle self) {
             const TableSet& tables = self.cast<HeldSearch&>().search.tables;
             return std::tuple(view_of(tables.entries, self, tables.cells),
                               view_of(tables.positions, self), view_of(tables.shifts, self),
                               view_of(tables.bounds, self));
           })
      .def("thresholds",
           [](py::handle self) {
             return view_of(self.cast<HeldSearch&>().search.thresholds, self, kOctaves);
           })
      .def("next_spans",
           [](HeldSearch& self) { return matrix_of<int64_t>(self.search.next_spans()); })
      .def("rescore",
           [](HeldSearch& self, const Ints& given) {
             const size_t count = given.size() / 3;
             const auto* found = reinterpret_cast<const Contender*>(sized(given, 3 * count));
             const std::vector<Race>& races = self.search.races;
             for (size_t i = 0; i < count; ++i)
               require(size_t(found[i].block) < races.size() &&
                           size_t(found[i].index) < size_t(races[found[i].block].noise.limit),
                       "a contender is out of range");
             released(count * races[0].rows.size, [&] { self.search.rescore(found, count); });
           })
      .def("fraction_done", [](const HeldSearch& self) { return self.search.fraction_done(); })
      .def("sums_for",
           [](const HeldSearch& self, const Floats& given) {
             const std::vector<Race>& races = self.search.races;
             const double* nats = sized(given, races.size());
             return mapped<int32_t>(races.size(),
                                    [&](size_t b) { return races[b].sum_for(nats[b]); });
           })
      .def("winners", [](const HeldSearch& self) {
        const std::vector<Race>& races = self.search.races;
        return mapped<int64_t>(races.size(), [&](size_t b) { return races[b].leader.index; });
      });
}

// What the reference backend and the tests compare the search with.
void bind_parts(py::module_& module) {
  module.def("bonuses", [](int rule, int64_t key, uint32_t step, int64_t name, int64_t limit,
                           double peak, int64_t start, int64_t size) {
    require(size > 0 && !(size & (size - 1)) && 0 <= start && start % size == 0 &&
                start <= kMostCandidates - size,
            "the candidates must be an aligned power of two");
    Noise noise = noise_of(rule, key, step, name, limit, peak);
    noise.draw_marks(start + size);
    return filled<double>(size, [&](double* out) { noise.fill_bonuses(start, size, out); });
  });
  define(module, "cell_scores",
         [](const Records& record, const Floats& class_data, double sharpness, int cells) {
           const Rows rows = rows_of(record, class_data);
           require(rows.size == 1 && (cells == 64 || cells == 256), "one row has 64 or 256 cells");
           return filled<double>(cells, [&](double* out) {
             Envelope().score_cells(rows, rows[0], sharpness, cells, out);
           });
         });
  define(module, "hard_bounds",
         [](int64_t key, uint32_t step, const Records& records, const Ints& indices) {
           Race race{rows_of(records), noise_of(kPfr, key, step, 0, 1, 0)};
           const auto bounds = hard_bounds(race, {indices.data(), indices.data() + indices.size()});
           return Floats(bounds.size(), bounds.data());
         });
}

// `parameters` has a Placement in each row. `report(fraction)` may raise, which ends the race.
// Returns the winner, its score, and the start and size of the batch that failed, if one did.
auto run_joint_race(uintptr_t function, int rule, int64_t key, uint32_t step, int64_t limit,
                    int family, const std::vector<int64_t>& shape, const Floats& parameters,
                    const Floats& cumulative, int threads, const py::function& report) {
  const size_t size = parameters.size() / 6;
  double elements = 1;
  for (const int64_t length : shape) elements *= std::max<int64_t>(length, 0);
  require(function && 0 < size && size <= kMostPositions && elements == size,
          "a joint race needs a function, and p's parameters for each coordinate");
  const size_t classes = cumulative.size() / size;
  require(classes || (kNormal <= family && family <= kTruncatedNormal), "there is no such family");
  require_within<double>(parameters, -INFINITY, INFINITY, "a parameter is not a number");
  const auto* placements = reinterpret_cast<const Placement*>(sized(parameters, 6 * size));
  const double* totals = sized(cumulative, classes * size);
  const Prior prior{Family(classes ? 0 : family), shape, size, classes, placements, totals};
  JointRace race{noise_of(rule, key, step, 0, limit, INFINITY), prior,
                 reinterpret_cast<LogRatios>(function)};
  race.noise.draw_marks();
  for (bool first = true; race.cursor < limit && !race.failed; first = false) {
    {
      py::gil_scoped_release release;
      first ? race.run(kSecondsAlone, 1) : race.run(kSecondsBetweenReports, threads);
    }
    if (PyErr_CheckSignals()) throw py::error_already_set();
    report(double(race.cursor) / limit);
  }
  const int64_t failed = race.failed ? std::min(race.batch_size(), limit - race.cursor) : 0;
  return std::tuple(race.leader.index, race.leader.score, race.cursor, failed);
}

}  // namespace

PYBIND11_MODULE(_search, module) {
  bind_rows(module);
  bind_planning(module);
  bind_search(module);
  bind_parts(module);
  define(module, "joint_race", &run_joint_race);
}
