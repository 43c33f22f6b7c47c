// The format's range coder, for symbols whose model depends on the symbol before.
//
// constriction needs all models of a batch in advance, and holds the GIL.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "bits.h"

namespace codec {

constexpr int kPrecision = 24;
constexpr uint32_t kTotal = 1 << kPrecision;

class RangeEncoder {
 public:
  void encode(uint32_t below, uint32_t frequency) {
    const uint64_t unit = width_ >> kPrecision;
    if (__builtin_add_overflow(lower_, unit * below, &lower_))
      for (size_t at = bytes_.size(); at > 0 && ++bytes_[--at] == 0;) {
      }
    width_ = unit * frequency;
    if (width_ >> 32 == 0) shift_out(), width_ <<= 32;
  }

  // A 1 has the frequency `ones`, and comes first.
  void encode_bit(bool bit, uint32_t ones) { bit ? encode(0, ones) : encode(ones, kTotal - ones); }

  size_t bytes_written() const { return bytes_.size(); }

  // Ends the code. Returns the fewest of its bits that still decode when ones follow them.
  int64_t finish() {
    int spare = 0;
    while (spare < 63 && (~lower_ & ((uint64_t{2} << spare) - 1)) < width_) ++spare;
    shift_out(), shift_out();
    return 8 * int64_t(bytes_.size()) - spare;
  }

  // The first `length` bits, at least those that `finish` asked for, and then ones.
  std::string prefix(int64_t length, int64_t needed) const {
    std::string bytes(bytes_.begin(), bytes_.begin() + (needed + 7) / 8);
    if (needed % 8) bytes.back() |= char(0xFF >> needed % 8);
    bytes.resize((length + 7) / 8, char(0xFF));
    return bytes;
  }

 private:
  void shift_out() {
    for (int shift = 56; shift >= 32; shift -= 8) bytes_.push_back(uint8_t(lower_ >> shift));
    lower_ <<= 32;
  }

  std::vector<uint8_t> bytes_;
  uint64_t lower_ = 0, width_ = ~uint64_t{0};
};

class RangeDecoder {
 public:
  explicit RangeDecoder(const std::string& bytes) : bytes_(bytes) { shift_in(), shift_in(); }

  // Where, from 0 to kTotal - 1, the next symbol lies.
  uint32_t peek() const {
    const uint64_t point = offset_ / (width_ >> kPrecision);
    if (point >= kTotal) throw MalformedBits("a codeword is damaged");
    return uint32_t(point);
  }

  void take(uint32_t below, uint32_t frequency) {
    const uint64_t unit = width_ >> kPrecision;
    offset_ -= unit * below, width_ = unit * frequency;
    if (__builtin_expect(width_ >> 32 == 0, 0)) shift_in(), width_ <<= 32;
  }

  // Reads what `encode_bit` wrote, with no division.
  bool take_bit(uint32_t ones) {
    const uint64_t unit = width_ >> kPrecision;
    if (offset_ >= unit << kPrecision) throw MalformedBits("a codeword is damaged");
    const bool bit = offset_ < unit * ones;
    bit ? take(0, ones) : take(ones, kTotal - ones);
    return bit;
  }

  // With the padding.
  size_t bytes_read() const { return at_; }

 private:
  void shift_in() {
    for (int i = 0; i < 4; ++i, ++at_)
      offset_ = offset_ << 8 | (at_ < bytes_.size() ? uint8_t(bytes_[at_]) : 0xFF);
  }

  const std::string& bytes_;
  size_t at_ = 0;
  uint64_t offset_ = 0, width_ = ~uint64_t{0};
};

}  // namespace codec
