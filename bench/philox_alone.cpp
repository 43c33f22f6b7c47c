// One path's own Philox with nothing after it: the limit of that path's scan.
// Built with -DSOURCE='"scan_avx2.cpp"' -DISA=Avx2, or with neither for the portable path.
#include <cstring>

#if defined(SOURCE)
#include SOURCE
#endif
#include "scan.h"

using namespace codec;

void Chunk::offer(int64_t, int32_t) const {}

// The XOR of every word that `candidates` candidates of `width` coordinates take.
extern "C" uint32_t philox_alone(uint64_t seed, int64_t candidates, int width) {
  const Philox philox(seed, 0, 0);
  std::vector<PositionWords> rows;
  for (int position = 0; position < width; ++position)
    rows.push_back(philox.position_words(position));
#if defined(ISA)
  VectorPhilox<ISA> stream(philox);
  ISA::U64 totals[stream.HALVES] = {}, halves[stream.HALVES];
  for (int64_t group = 0; group < candidates / kGroupSize; group += stream.GROUPS) {
    stream.seek(group);
    for (const PositionWords& row : rows) {
      stream.draw(row, halves);
      for (int h = 0; h < stream.HALVES; ++h) totals[h] ^= halves[h];
    }
  }
#else
  uint32_t totals[1] = {};
  for (int64_t group = 0; group < candidates / kGroupSize; ++group) {
    const GroupWords shared = philox.group_words(uint32_t(group));
    for (const PositionWords& row : rows)
      for (const uint32_t word : philox.draw(shared, row)) totals[0] ^= word;
  }
#endif
  uint32_t words[sizeof totals / 4], total = 0;
  std::memcpy(words, totals, sizeof totals);
  for (const uint32_t word : words) total ^= word;
  return total;
}
