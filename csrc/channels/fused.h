// Power normalisation, keyed pad and noise in one pass. codec/channels/reference.py is the formula.
#pragma once

#include <optional>

#include "streams.h"

namespace codec::channels {

// Rows of `width` symbols, of which the last `secret` are the private part.
struct Layout {
  size_t rows, width, secret;
};

void transmit(const float* x, float* y, Layout layout, bool normalise,
              const std::optional<State>& pad, const std::optional<State>& noise, float noise_std,
              size_t threads);

void transmit_backward(const float* x, const float* grad_y, float* grad_x, Layout layout,
                       bool normalise, bool padded, size_t threads);

void receive(const float* y, float* x, Layout layout, const State& pad, size_t threads);

}  // namespace codec::channels
