// What precedes each level's flips: whether it is the last, and the moments at its root.
#pragma once

#include "model.h"

namespace codec::polar {

// The two ends of a word. `bit` and `bits` take the value to write, and return what was written or
// read, so that one function serves both ends.
struct Writing {
  RangeEncoder coder;

  CODEC_INLINE bool bit(bool value, uint32_t ones) { return coder.encode_bit(value, ones), value; }

  CODEC_INLINE uint32_t bits(uint32_t value, int width) {
    return coder.encode(value << (kPrecision - width), kTotal >> width), value;
  }
};

struct Reading {
  RangeDecoder coder;

  CODEC_INLINE bool bit(bool, uint32_t ones) { return coder.take_bit(ones); }

  CODEC_INLINE uint32_t bits(uint32_t, int width) {
    const uint32_t value = coder.peek() >> (kPrecision - width);
    return coder.take(value << (kPrecision - width), kTotal >> width), value;
  }
};

// Exp-Golomb, with 1, -1, 2, -2 and so on after 0.
template <class End>
int signed_number(End& end, int value) {
  constexpr int kWidest = 16;
  const uint32_t code = value > 0 ? 2 * value : 1 - 2 * value;
  int width = 0;
  while (!end.bits(code >> width == 1, 1))
    if (++width > kWidest) throw MalformedBits("a polar word is damaged");
  const int read = (1 << width) + (width ? end.bits(code & ((1u << width) - 1), width) : 0);
  return read % 2 ? -(read / 2) : read / 2;
}

// The log2 of the odds of E d^2 travels in steps of this, from where the last two levels point.
constexpr double kCoarseOdds = 2;
constexpr double kLeastOdds = -64, kMostOdds = 32;
// It gains so many fine bits for each doubling of the level's undecided digits, past the first few.
constexpr double kFineBitsPerOctave = 0.55, kCoarseOctaves = 2.5;
// The moments' ratio is E d^2 to a power between 0 and 1, sent in steps of this over 2^fine bits.
constexpr double kCoarsePower = 1, kFirstPower = 0.4;
constexpr uint32_t kLastAfterCoarse = kTotal / 4, kLastAfterFine = kTotal / 16;

class Headers {
 public:
  explicit Headers(int64_t size) : octaves_(bit_length(size)) {}

  template <class End>
  bool is_last(End& end, bool last) const {
    return end.bit(last, fine_bits_ ? kLastAfterFine : kLastAfterCoarse);
  }

  // The moments as they travel. A reader ignores `wanted`.
  template <class End>
  Moments moments(End& end, Moments wanted) {
    const double square = std::clamp(wanted.square, 0x1p-64, 1 - 0x1p-32);
    // Beyond these ends the root is weak or sure, whatever the figure.
    const double odds =
        std::clamp(recipe_log(square / (1 - square)) / kLn2, -2.0 * octaves_ - 10, octaves_ + 5.0);
    const double sent = send_odds(end, odds);
    trend_ = std::clamp((sent - odds_ + trend_ - 1) / 3, -2.0, 0.0), odds_ = sent;
    const double sent_square = 1 / (1 + recipe_exp(-odds_ * kLn2));
    if (fine_bits_) {
      const double power = recipe_log(std::clamp(wanted.ratio, square, 1.0)) / recipe_log(square);
      const double step = kCoarsePower / (1 << fine_bits_);
      power_ += step * signed_number(end, int(std::lround((power - power_) / step)));
      power_ = std::clamp(power_, 0.0, 1.0);
    }
    return {sent_square, std::min(recipe_exp(power_ * recipe_log(sent_square)), 1.0)};
  }

 private:
  template <class End>
  double send_odds(End& end, double odds) {
    const double expected = odds_ + trend_;
    const int steps = signed_number(end, int(std::lround((odds - expected) / kCoarseOdds)));
    const double coarse = expected + kCoarseOdds * steps;
    if (coarse < kLeastOdds || coarse > kMostOdds) throw MalformedBits("a polar word is damaged");
    const double undecided = octaves_ - std::max(std::abs(coarse), 2.0);
    fine_bits_ = int(std::max(kFineBitsPerOctave * (undecided - kCoarseOctaves), 0.0));
    if (!fine_bits_) return coarse;
    const int parts = 1 << fine_bits_;
    const int part = std::clamp(int(((odds - coarse) / kCoarseOdds + 0.5) * parts), 0, parts - 1);
    return coarse + kCoarseOdds * ((end.bits(part, fine_bits_) + 0.5) / parts - 0.5);
  }

  int octaves_, fine_bits_ = 0;
  double odds_ = 0, trend_ = 0, power_ = kFirstPower;
};

}  // namespace codec::polar
