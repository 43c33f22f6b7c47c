// The keyed hash of the record of used secrets. It is part of no format.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>

namespace codec {

using SipKey = std::array<uint64_t, 2>;

// SipHash-1-3 of each row of `width` bytes, with its index before it as 8 bytes, lowest first.
void hash_rows(SipKey key, uint64_t first_index, const uint8_t* rows, size_t count, size_t width,
               uint64_t* hashes);

}  // namespace codec
