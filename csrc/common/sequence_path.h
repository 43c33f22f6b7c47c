// `fill_words` for one SIMD path.

void fill_halves(const Philox& philox, uint32_t position, uint32_t first, int64_t counts,
                 uint64_t* halves) {
  // Independent counters hide the multiplier's latency.
  constexpr int kInFlight = kVectorBytes >= 32 ? 4 : 2;
  constexpr uint64_t kLow = 0xFFFFFFFF;
  const PositionWords shared = philox.position_words(position);
  Longs lanes, key0[kRounds], key1[kRounds];
  for (int lane = 0; lane < kDoubleLanes; ++lane) lanes[lane] = lane;
  for (int round = 0; round < kRounds; ++round)
    key0[round] = Longs{} + philox.key0[round], key1[round] = Longs{} + philox.key1[round];
  const Longs multiplier0 = Longs{} + kMultiplier0, multiplier1 = Longs{} + kMultiplier1;

  // A word is the low half of a lane. The high half is ignored until the end.
  for (int64_t at = 0; at < counts; at += kInFlight * kDoubleLanes) {
    Longs w0[kInFlight], w1[kInFlight], w2[kInFlight], w3[kInFlight];
    for (int k = 0; k < kInFlight; ++k) {
      const Longs count = lanes + uint64_t(first + at + k * kDoubleLanes);
      const Longs second = multiply_low(count ^ philox.first_group_mask(), multiplier0);
      const Longs third = multiply_low(second >> 32 ^ philox.second_group_mask(), multiplier1);
      w0[k] = third >> 32 ^ shared.word0, w1[k] = third;
      w2[k] = second ^ shared.word2, w3[k] = Longs{} + shared.word3;
    }
#pragma GCC unroll 8
    for (int round = kSharedRounds; round < kRounds; ++round)
      for (int k = 0; k < kInFlight; ++k) {
        const Longs left = multiply_low(w0[k], multiplier0);
        const Longs right = multiply_low(w2[k], multiplier1);
        w0[k] = right >> 32 ^ w1[k] ^ key0[round], w1[k] = right;
        w2[k] = left >> 32 ^ w3[k] ^ key1[round], w3[k] = left;
      }
    for (int k = 0; k < kInFlight; ++k)
      store_in_turn(halves + 2 * (at + k * kDoubleLanes), (w0[k] & kLow) | w1[k] << 32,
                    (w2[k] & kLow) | w3[k] << 32, std::make_index_sequence<kDoubleLanes>());
  }
}
