// Python bindings. Sizes are checked here, so that the code behind them can trust its pointers.
#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "bits.h"
#include "scan.h"

namespace py = pybind11;
using namespace codec;
using namespace pybind11::literals;

namespace {

template <class T>
using Array = py::array_t<T, py::array::c_style>;

void require(bool holds, const char* message) {
  if (!holds) throw std::invalid_argument(message);
}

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

Array<int64_t> scan_arrays(const Array<uint8_t>& entries, const Array<uint32_t>& positions,
                           const Array<uint8_t>& shifts, const Array<int64_t>& bounds,
                           const Array<int64_t>& seeds, uint32_t step,
                           const Array<int32_t>& thresholds, const Array<int64_t>& spans,
                           size_t capacity, const std::string& path, int threads) {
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
                span.stop <= int64_t{1} << 48,
            "a span is out of range");
    const int64_t* bound = bounds.data() + span.block;
    require(0 <= bound[0] && bound[0] < bound[1] && bound[1] <= rows, "a block is out of range");
    checked.push_back(span);
  }

  const Tables tables{entries.data(), int(entries.shape(1)), positions.data(), shifts.data(),
                      bounds.data(),  seeds.data(),          step,             thresholds.data()};
  std::vector<Contender> found;
  {
    py::gil_scoped_release released;
    found = scan(tables, checked, capacity, path, threads);
  }
  return Array<int64_t>({py::ssize_t(found.size()), py::ssize_t{3}},
                        reinterpret_cast<const int64_t*>(found.data()));
}

}  // namespace

PYBIND11_MODULE(_native, module) {
  py::register_local_exception_translator([](std::exception_ptr raised) {
    try {
      if (raised) std::rethrow_exception(raised);
    } catch (const MalformedBits& error) {
      py::set_error(py::module_::import("codec.errors").attr("DecodeError"), error.what());
    }
  });

  py::class_<BitWriter>(module, "BitWriter", py::module_local())
      .def(py::init<>())
      .def("write", &BitWriter::write, "value"_a, "width"_a)
      .def("write_array", &write_array, "values"_a, "widths"_a)
      .def("write_golomb", &BitWriter::write_golomb, "value"_a, "order"_a = 0)
      .def("write_bytes", &BitWriter::write_bytes, "data"_a)
      .def("extend", &BitWriter::extend, "other"_a)
      .def("to_bytes", [](const BitWriter& writer) { return py::bytes(writer.bytes()); })
      .def_property_readonly("size", &BitWriter::size);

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
      .def_property_readonly("remaining", &BitReader::remaining);

  module.def("simd_paths", &simd_paths);
  module.def("scan", &scan_arrays, "entries"_a, "positions"_a, "shifts"_a, "bounds"_a, "seeds"_a,
             "step"_a, "thresholds"_a, "spans"_a, "capacity"_a, "path"_a, "threads"_a);
}
