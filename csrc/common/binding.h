// What the bindings share. They check sizes, so that the code behind them can trust its pointers.
#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <cstdlib>
#include <optional>

#include "../entropy/bits.h"
#include "loops.h"

namespace codec {

namespace py = pybind11;
using namespace pybind11::literals;

inline void set_codec_error(const char* name, const char* message) {
  py::set_error(py::module_::import("codec.errors").attr(name), message);
}

// Makes MalformedBits a DecodeError, in the calling module.
inline void translate_errors() {
  py::register_local_exception_translator([](std::exception_ptr raised) {
    try {
      if (raised) std::rethrow_exception(raised);
    } catch (const MalformedBits& error) {
      set_codec_error("DecodeError", error.what());
    }
  });
}

// Reads CODEC_SIMD while the GIL still keeps other threads from changing the environment.
struct PathChoice {
  PathChoice() {
    const char* name = std::getenv("CODEC_SIMD");
    if (choose_path(name)) return;
    std::string message = "CODEC_SIMD, on this processor, must be one of ";
    for (const std::string& path : simd_paths()) message += "'" + path + "', ";
    set_codec_error("ArgumentError", (message + "not '" + name + "'").c_str());
    throw py::error_already_set();
  }
};

// `module.def`, for a function whose kernels follow CODEC_SIMD.
template <class Function, class... Extra>
void define(py::module_& module, const char* name, Function&& function, const Extra&... extra) {
  module.def(name, std::forward<Function>(function), py::call_guard<PathChoice>(), extra...);
}

template <class T>
using Array = py::array_t<T, py::array::c_style>;

using Floats = Array<double>;
using Ints = Array<int64_t>;

inline void require(bool holds, const char* message) {
  if (!holds) throw std::invalid_argument(message);
}

// Runs `work()`, without the GIL if it is long enough to repay the wait to get that back.
template <class Work>
auto released(py::ssize_t size, Work work) {
  std::optional<py::gil_scoped_release> release;
  if (size >= 1024) release.emplace();
  return work();
}

// A new array, which `fill(pointer)` writes.
template <class T, class Fill>
Array<T> filled(py::ssize_t size, Fill fill) {
  require(size >= 0, "a size is negative");
  Array<T> result(size);
  T* out = result.mutable_data();
  released(size, [&] { fill(out); });
  return result;
}

template <class T>
const T* sized(const Array<T>& values, py::ssize_t size) {
  require(values.size() == size, "arrays differ in size");
  return values.data();
}

template <class T>
Each<T> each(const Array<T>& values, py::ssize_t size) {
  return values.size() == 1 ? Each<T>{values.data(), true} : Each<T>{sized(values, size), false};
}

template <class T>
void require_within(const Array<T>& values, T low, T high, const char* message) {
  const T* data = values.data();
  T outside = 0;  // With a bool, the loop would not be vectorised.
  for (py::ssize_t i = 0, size = values.size(); i < size; ++i)
    outside = ((low <= data[i]) & (data[i] <= high)) ? outside : 1;
  require(outside == 0, message);
}

}  // namespace codec
