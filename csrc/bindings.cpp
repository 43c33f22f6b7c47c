// codec._native: the bindings of common/ and entropy/.
#include <numeric>

#include "common/binding.h"
#include "common/draws.h"
#include "common/quantiles.h"
#include "common/siphash.h"
#include "common/sphere.h"
#include "entropy/bits.h"
#include "entropy/bulk.h"
#include "entropy/cells.h"
#include "entropy/columns.h"
#include "entropy/dither.h"
#include "entropy/ranks.h"

using namespace codec;

namespace {

void write_array(BitWriter& writer, const Array<int64_t>& values, const Array<int64_t>& widths) {
  require(values.size() == widths.size(), "values and widths differ in size");
  for (py::ssize_t i = 0; i < values.size(); ++i) writer.write(values.data()[i], widths.data()[i]);
}

Array<int64_t> read_array(BitReader& reader, const Array<int64_t>& widths) {
  Array<int64_t> values(widths.size());
  int64_t* out = values.mutable_data();
  for (py::ssize_t i = 0; i < widths.size(); ++i) out[i] = reader.read(widths.data()[i]);
  return values;
}

using BitState = std::pair<py::bytes, int64_t>;  // All the bytes, and the bits written or read.

BitWriter writer_at(const BitState& state) {
  BitReader reader(state.first);
  BitWriter writer;
  writer.write_bytes(reader.read_bytes(state.second / 8));
  writer.write(reader.read(state.second % 8), state.second % 8);
  return writer;
}

BitReader reader_at(const BitState& state) {
  BitReader reader(state.first);
  reader.read_bytes(state.second / 8);
  reader.read(state.second % 8);
  return reader;
}

void bind_draws(py::module_& module) {
  define(module, "uniform_pairs",
         [](int64_t key, uint32_t step, uint8_t domain, const Ints& positions, int64_t count) {
           const py::ssize_t size = positions.size();
           Floats seconds(size);
           const Floats firsts =
               filled<double>(size, [&, second = seconds.mutable_data()](double* out) {
                 uniform_pairs({uint64_t(key), step}, domain, positions.data(), count, size, out,
                               second);
               });
           return std::pair(firsts, seconds);
         });
  define(module, "candidate_uniforms",
         [](const Ints& keys, uint32_t step, const Ints& positions, const Ints& indices,
            py::ssize_t size) {
           return filled<double>(size, [&](double* out) {
             candidate_uniforms(each(keys, size), step, each(positions, size), each(indices, size),
                                size, out);
           });
         });
  define(module, "shuffle", [](int64_t key, uint32_t step, py::ssize_t size) {
    return filled<int64_t>(size, [&](int64_t* out) { shuffle({uint64_t(key), step}, size, out); });
  });
  define(module, "direction", [](int64_t key, int64_t index, py::ssize_t size) {
    require(0 <= index && index < int64_t{1} << 48, "an index is out of range");
    return filled<double>(size, [&](double* out) { direction(key, index, size, out); });
  });
  define(module, "projections", [](int64_t key, int64_t start, int64_t stop, const Floats& vector) {
    require(0 <= start && start <= stop && stop <= int64_t{1} << 48, "an index is out of range");
    require(vector.size() > 0, "the vector is empty");
    Floats products(stop - start);
    released(products.size() * vector.size(), [&, out = products.mutable_data()] {
      projections(key, start, stop - start, vector.data(), vector.size(), out);
    });
    return products;
  });
}

void bind_recipes(py::module_& module) {
  define(module, "exp", [](double x) {
    require(x <= 700, "exp takes numbers up to 700");
    return recipe_exp(x);
  });
  define(module, "normal_cdf", [](double x) {
    require(!std::isnan(x), "normal_cdf takes a number");
    return normal_cdf(x);
  });
  define(module, "exp_each", [](const Floats& x) {
    return filled<double>(x.size(), [&](double* out) { exp_each(x.data(), x.size(), out); });
  });
  define(module, "normal_quantiles", [](const Floats& u) {
    return filled<double>(u.size(),
                          [&](double* out) { normal_quantiles(u.data(), u.size(), out); });
  });
  define(module, "quantiles",
         [](int family, const Floats& u, const Floats& complements, const Floats& low,
            const Floats& high) {
           require(kNormal <= family && family <= kTruncatedNormal, "the family is not continuous");
           if (family == kTruncatedNormal)
             for (const Floats& bounds : {low, high})
               require_within<double>(bounds, -INFINITY, INFINITY, "a bound is not a number");
           const py::ssize_t size = u.size();
           return filled<double>(size, [&](double* out) {
             quantiles(Family(family), u.data(), sized(complements, size), sized(low, size),
                       sized(high, size), size, out);
           });
         });
  define(module, "pick_classes", [](const Floats& cumulative, const Ints& rows, const Floats& u) {
    require(cumulative.ndim() == 2 && cumulative.shape(1) > 0, "each row needs a class");
    require_within<int64_t>(rows, 0, cumulative.shape(0) - 1, "a row is out of range");
    return filled<double>(u.size(), [&, classes = cumulative.shape(1)](double* out) {
      pick_classes(cumulative.data(), classes, sized(rows, u.size()), u.data(), u.size(), out);
    });
  });
  define(module, "normal_cuts", [](py::ssize_t size, double centre, double step) {
    require(std::isfinite(centre) && std::isfinite(step), "a bell must be finite");
    return filled<double>(size, [&](double* out) { normal_cuts(size, centre, step, out); });
  });
}

void bind_dither(py::module_& module) {
  define(module, "dither_lattices",
         [](int64_t key, uint32_t step, const Ints& positions, const Floats& scales) {
           const py::ssize_t size = positions.size();
           Floats offsets(size);
           const Floats steps =
               filled<double>(size, [&, second = offsets.mutable_data()](double* out) {
                 dither_lattices({uint64_t(key), step}, positions.data(), each(scales, size), size,
                                 out, second);
               });
           return std::pair(steps, offsets);
         });
  define(module, "dither_cells",
         [](int64_t key, uint32_t step, const Ints& positions, const Floats& means,
            const Floats& noise, const Floats& steps, const Floats& offsets) {
           const py::ssize_t size = positions.size();
           return filled<int64_t>(size, [&](int64_t* out) {
             dither_cells({uint64_t(key), step}, positions.data(), sized(means, size),
                          each(noise, size), sized(steps, size), sized(offsets, size), size, out);
           });
         });
}

using Law = std::tuple<double, double, bool>;  // A model's mean and scale, and whether it is faint.

Lattice lattice_of(const Floats& steps, const Floats& offsets, const Law& law) {
  const auto [mean, scale, faint] = law;
  return {steps.data(), sized(offsets, steps.size()), size_t(steps.size()), mean, scale, faint};
}

Ints to_array(const Counts& counts) { return Ints(counts.size(), counts.data()); }

void bind_cells(py::module_& module) {
  define(module, "context_cuts", [](int context) {
    require(0 <= context && context < kContexts, "a context is out of range");
    const std::vector<double> cuts = context_cuts(context);
    return Floats(cuts.size(), cuts.data());
  });
  define(module, "count_symbols", [](const Floats& steps, const Floats& offsets, const Law& law) {
    const Lattice lattice = lattice_of(steps, offsets, law);
    return to_array(released(steps.size(), [&] { return count_symbols(lattice); }));
  });
  define(module, "split_cells",
         [](const Floats& steps, const Floats& offsets, const Law& law, const Ints& cells,
            BitWriter& raw) {
           Counts counts;
           const auto symbols = filled<int32_t>(steps.size(), [&](int32_t* out) {
             counts =
                 split_cells(lattice_of(steps, offsets, law), sized(cells, steps.size()), raw, out);
           });
           return std::pair(to_array(counts), symbols);
         });
  define(module, "join_cells",
         [](const Floats& steps, const Floats& offsets, const Law& law, const Ints& given_counts,
            Ints& symbols, BitReader& raw) {
           Counts counts;
           std::copy_n(sized(given_counts, kContexts), kContexts, counts.begin());
           require_within<int64_t>(given_counts, 0, symbols.size(), "a count is out of range");
           sized(symbols, std::accumulate(counts.begin(), counts.end(), int64_t{0}));
           return filled<int64_t>(
               steps.size(), [&, scratch = symbols.mutable_data()](int64_t* out) {
                 join_cells(lattice_of(steps, offsets, law), counts, scratch, raw, out);
               });
         });
}

Weights weights_of(const Floats& table, const Ints& rows, py::ssize_t size) {
  require(table.ndim() == 2 && table.shape(1) > 0, "each row needs a class");
  require_within<int64_t>(rows, 0, table.shape(0) - 1, "a row is out of range");
  return {table.data(), sized(rows, size), size_t(table.shape(1))};
}

void bind_ranks(py::module_& module) {
  define(
      module, "rank_classes",
      [](int64_t key, uint32_t step, const Ints& positions, const Floats& q_table,
         const Ints& q_rows, const Floats& p_table, const Ints& p_rows, double drift,
         double rounding) {
        const py::ssize_t size = positions.size();
        const Weights q = weights_of(q_table, q_rows, size), p = weights_of(p_table, p_rows, size);
        require(q.classes == p.classes, "q and p differ in their classes");
        Ints classes(size), ranks({size, py::ssize_t{3}});
        released(size * p.classes, [&, drawn = classes.mutable_data(), out = ranks.mutable_data()] {
          rank_classes({uint64_t(key), step}, positions.data(), size, q, p, {drift, rounding},
                       drawn, reinterpret_cast<Rank*>(out));
        });
        return std::pair(classes, ranks);
      });
  define(module, "ranked_classes",
         [](int64_t key, uint32_t step, const Ints& positions, const Floats& table,
            const Ints& rows, const Ints& given) {
           const py::ssize_t size = positions.size();
           const Weights p = weights_of(table, rows, size);
           const Rank* ranks = reinterpret_cast<const Rank*>(sized(given, 3 * size));
           require_within<int64_t>(given, 0, INT32_MAX, "a rank is out of range");
           require(std::all_of(ranks, ranks + size,
                               [&](Rank own) {
                                 return own.tag_bits <= 32 &&
                                        size_t((own.rank << own.tag_bits) + own.tag) < p.classes;
                               }),
                   "a rank is out of range");
           Ints classes(size);
           released(size * p.classes, [&, out = classes.mutable_data()] {
             ranked_classes({uint64_t(key), step}, positions.data(), size, p, ranks, out);
           });
           return classes;
         });
}

void bind_fits(py::module_& module) {
  define(module, "fit_bulk", [](const Floats& means, const Floats& noise, const Floats& steps) {
    const py::ssize_t size = means.size();
    require(size > 0, "there are no points");
    const Bulk bulk = released(size, [&] {
      require_within(means, -0x1p300, 0x1p300, "a mean is out of range");
      require_within(noise, 0.0, 0x1p300, "a noise's scale is out of range");
      require_within(steps, 0x1p-300, 0x1p300, "a step is out of range");
      return fit_bulk(means.data(), each(noise, size), each(steps, size), size);
    });
    return std::tuple(bulk.spread, bulk.centre, bulk.faint, bulk.bits);
  });
  define(module, "fit_column", [](const Ints& values) {
    require(values.size() > 0, "the column is empty");
    require_within<int64_t>(values, 0, int64_t{1} << 40, "a column holds integers from 0 to 2^40");
    const ColumnFit fit =
        released(values.size(), [&] { return fit_column(values.data(), values.size()); });
    return std::tuple(int(fit.code), fit.bits, fit.centre, fit.sharpness);
  });
  define(module, "price_grids",
         [](const Ints& entries, const Ints& wanted, const Ints& given, int grids) {
           require(entries.size() > 0 && 0 < grids && grids <= 40,
                   "a field needs entries, and 1 to 40 grids");
           constexpr int64_t kLimit = int64_t{1} << 40;
           for (const Ints& values : {entries, wanted, given})
             require_within(values, -kLimit, kLimit, "a field's value is out of range");
           const py::ssize_t size = wanted.size();
           const std::vector<GridPrice> prices = released(size, [&] {
             return price_grids(entries.data(), entries.size(), wanted.data(), each(given, size),
                                size, grids);
           });
           return Floats({grids, 3}, reinterpret_cast<const double*>(prices.data()));
         });
}

}  // namespace

PYBIND11_MODULE(_native, module) {
  translate_errors();

  py::class_<BitWriter>(module, "BitWriter", py::module_local())
      .def(py::init<>())
      .def("write", &BitWriter::write, "value"_a, "width"_a)
      .def("write_array", &write_array, "values"_a, "widths"_a)
      .def("write_golomb", &BitWriter::write_golomb, "value"_a, "order"_a = 0)
      .def("write_bytes", &BitWriter::write_bytes, "data"_a)
      .def("extend", &BitWriter::extend, "other"_a)
      .def("to_bytes", [](const BitWriter& writer) { return py::bytes(writer.bytes()); })
      .def_property_readonly("size", &BitWriter::size)
      .def(py::pickle([](const BitWriter& bits) { return BitState(bits.bytes(), bits.size()); },
                      [](const BitState& state) { return writer_at(state); }));

  py::class_<BitReader>(module, "BitReader", py::module_local())
      .def(py::init<std::string>(), "data"_a)
      .def("read", &BitReader::read, "width"_a)
      .def("read_array", &read_array, "widths"_a)
      .def("read_golomb", &BitReader::read_golomb, "order"_a = 0)
      .def(
          "read_bytes",
          [](BitReader& reader, int64_t count) { return py::bytes(reader.read_bytes(count)); },
          "count"_a)
      .def_property_readonly("position", &BitReader::position)
      .def_property_readonly("remaining", &BitReader::remaining)
      .def(py::pickle([](const BitReader& bits) { return BitState(bits.bytes(), bits.position()); },
                      [](const BitState& state) { return reader_at(state); }));

  bind_draws(module);
  bind_recipes(module);
  bind_dither(module);
  bind_cells(module);
  bind_ranks(module);
  bind_fits(module);

  define(module, "hash_rows", [](SipKey key, uint64_t first_index, const Array<uint8_t>& rows) {
    require(rows.ndim() == 2, "expected rows of bytes");
    Array<uint64_t> hashes(rows.shape(0));
    released(rows.size() / 8, [&, out = hashes.mutable_data()] {
      hash_rows(key, first_index, rows.data(), rows.shape(0), rows.shape(1), out);
    });
    return hashes;
  });
  module.def("simd_paths", &simd_paths);
  define(module, "simd_path", [] { return name_of(simd_path()); });
}
