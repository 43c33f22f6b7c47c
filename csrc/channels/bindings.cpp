#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include "fused.h"

namespace py = pybind11;
namespace channels = codec::channels;
using channels::State;
using Rows = py::array_t<float, py::array::c_style>;

namespace {

template <typename... Others>
channels::Layout layout_of(size_t secret, const Rows& rows, const Others&... others) {
  const bool alike = rows.ndim() == 2 && (... && (others.ndim() == 2 &&
                                                  others.shape(0) == rows.shape(0) &&
                                                  others.shape(1) == rows.shape(1)));
  if (!alike || secret > static_cast<size_t>(rows.shape(1))) {
    throw py::value_error("expected matrices of one shape, at least as wide as the private part");
  }
  return {static_cast<size_t>(rows.shape(0)), static_cast<size_t>(rows.shape(1)), secret};
}

}  // namespace

PYBIND11_MODULE(_channels, module) {
  module.def("transmit", [](const Rows& x, Rows y, size_t secret, bool normalise,
                            std::optional<State> pad, std::optional<State> noise, float noise_std,
                            size_t threads) {
    const auto layout = layout_of(secret, x, y);
    float* out = y.mutable_data();
    py::gil_scoped_release unlocked;
    channels::transmit(x.data(), out, layout, normalise, pad, noise, noise_std, threads);
  });
  module.def("transmit_backward", [](const Rows& x, const Rows& grad_y, Rows grad_x, size_t secret,
                                     bool normalise, bool padded, size_t threads) {
    const auto layout = layout_of(secret, x, grad_y, grad_x);
    float* out = grad_x.mutable_data();
    py::gil_scoped_release unlocked;
    channels::transmit_backward(x.data(), grad_y.data(), out, layout, normalise, padded, threads);
  });
  module.def("receive", [](const Rows& y, Rows x, size_t secret, State pad, size_t threads) {
    const auto layout = layout_of(secret, y, x);
    float* out = x.mutable_data();
    py::gil_scoped_release unlocked;
    channels::receive(y.data(), out, layout, pad, threads);
  });
}
