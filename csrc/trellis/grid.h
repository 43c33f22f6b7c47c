// The quantiser for high rates: trellis-coded quantisation on the integers.
//
// The register decides each integer's remainder mod 4, its subset. The bits so far fix the lower
// bit of that, so each integer is sent as one of the even or one of the odd numbers.

// The law of a word's integers: a bell whose width follows from the word's length in bits.
class GridModel {
 public:
  GridModel(int64_t length, int64_t size) {
    // A bell of this deviation on integers of one parity has an entropy of zero bits.
    constexpr double kSpreadAtZero = 0.484;
    constexpr int64_t kModelledBits = 5;  // Under these, an integer's bits are as good as uniform.
    spread_ = kSpreadAtZero * recipe_exp(double(length) / double(size) * kLn2);
    shift_ = int(std::max<int64_t>(length / size - kModelledBits, 0));
    const double cell = double(int64_t{2} << shift_);
    radius_ = int(kDeviations * spread_ / cell) + 2;
    const int symbols = 2 * radius_ + 1;
    for (int odd = 0; odd < 2; ++odd) {
      double totals[kMostSymbols], total = 0;
      for (int symbol = 0; symbol < symbols; ++symbol) {
        const double middle = ((symbol - radius_) * cell + (cell / 2 - 1 + odd)) / spread_;
        totals[symbol] = total += recipe_exp(-0.5 * (middle * middle));
      }
      log_masses_[odd] = recipe_log(total) + shift_ * kLn2;
      below_[odd][0] = 0;
      for (int symbol = 1; symbol <= symbols; ++symbol)
        below_[odd][symbol] = uint32_t(totals[symbol - 1] / total * (kTotal - symbols)) + symbol;
    }
  }

  // About the bits of a word with this sum of squares and so many even and odd integers.
  double bits(double squares, int64_t evens, int64_t odds) const {
    const double nats = 0.5 * squares / (spread_ * spread_);
    return (nats + evens * log_masses_[0] + odds * log_masses_[1]) / kLn2;
  }

  // False if the integer lies too far out for this model.
  CODEC_INLINE bool encode(int64_t integer, RangeEncoder& encoder) const {
    const int64_t half = integer >> 1, symbol = (half >> shift_) + radius_;
    if (uint64_t(symbol) > uint64_t(2 * radius_)) return false;
    const uint32_t* below = below_[integer & 1] + symbol;
    encoder.encode(below[0], below[1] - below[0]);
    if (__builtin_expect(shift_ == 0, 1)) return true;
    for (int left = shift_, bits; (bits = std::min(left, kPrecision)); left -= bits) {
      const uint32_t frequency = kTotal >> bits;
      encoder.encode(uint32_t(half >> (left - bits) & ((1 << bits) - 1)) * frequency, frequency);
    }
    return true;
  }

  void prepare_to_decode() {
    for (int odd = 0; odd < 2; ++odd)
      for (uint32_t cell = 0, symbol = 0; cell < kGuideCells; ++cell) {
        while (below_[odd][symbol + 1] <= cell * (kTotal / kGuideCells)) ++symbol;
        guide_[odd][cell] = uint8_t(symbol);
      }
  }

  CODEC_INLINE int64_t decode(size_t odd, RangeDecoder& decoder) const {
    const uint32_t point = decoder.peek(), *below = below_[odd];
    size_t symbol = guide_[odd][point / (kTotal / kGuideCells)];
    while (__builtin_expect(below[symbol + 1] <= point, 0)) ++symbol;
    decoder.take(below[symbol], below[symbol + 1] - below[symbol]);
    int64_t half = int64_t(symbol) - radius_;
    if (__builtin_expect(shift_, 0))
      for (int left = shift_, bits; (bits = std::min(left, kPrecision)); left -= bits) {
        const uint32_t frequency = kTotal >> bits, low = decoder.peek() >> (kPrecision - bits);
        decoder.take(low * frequency, frequency);
        half = half * (int64_t{1} << bits) + low;
      }
    return 2 * half + int64_t(odd);
  }

 private:
  static constexpr double kDeviations = 7;
  static constexpr int kMostSymbols = 256;  // The widest model has 221.
  static constexpr uint32_t kGuideCells = 512;

  double spread_, log_masses_[2];
  int shift_, radius_;
  uint32_t below_[2][kMostSymbols];
  uint8_t guide_[2][kGuideCells];
};

class GridQuantiser {
 public:
  // More states gain less here than among signs, and cost more, so there are fewer.
  explicit GridQuantiser(int sign_memory) : memory_(std::clamp(sign_memory - 4, kLeastMemory, 9)) {
    // Ungerboeck's parity checks for amplitude modulation, with 64 to 512 states.
    constexpr uint32_t kChecks[][2] = {{0103, 024}, {0235, 0126}, {0515, 0362}, {01033, 0342}};
    const uint32_t* checks = kChecks[memory_ - kLeastMemory];
    for (uint32_t held = 0; held < 2u << memory_; ++held)
      subsets_[held] = 2 * __builtin_parity(held & checks[0]) + __builtin_parity(held & checks[1]);
  }

  int memory() const { return memory_; }

  // The word nearest to x times `factor`.
  void search(const double* x, int64_t size, double factor, Viterbi& viterbi, double* word) {
    if (!errors_.data()) tabulate_errors(), tabulate_flips();
    uint8_t* cells = cells_.reserve(size);
    for (int64_t i = 0; i < size; ++i)
      cells[i] = uint8_t(bit_cast<uint64_t>((x[i] * factor * (kCells / 4) - 0.5) + kRounder));
    viterbi.run(memory_, size, Points{errors_.data(), flips_, cells});
    uint32_t* registers = registers_.reserve(size);
    viterbi.trace(registers);
#pragma GCC unroll 4
    for (int64_t i = 0; i < size; ++i) registers[i] = subsets_[registers[i]];
    for (int64_t i = 0; i < size; ++i) {
      const double subset = int32_t(registers[i]);
      word[i] = subset + 4 * (((x[i] * factor - subset) / 4 + kRounder) - kRounder);
    }
  }

  // The model depends on the length and the length on the model: find the shortest that fits.
  static void compress(const double* word, int64_t size, Code& code) {
    constexpr int kRefinements = 3;
    // The first guess is a normal's entropy at a step of 2, log2(2 pi e / 4) / 2 for a variance
    // of 1.
    constexpr double kBitsAtUnitVariance = 1.05, kLeastVariance = 0.25;
    constexpr int64_t kEndingBits = 2, kCoordinatesPerWiderBit = 16;
    const double squares = dot(word, word, size);
    int64_t odds = 0;
    for (int64_t i = 0; i < size; ++i) odds += bit_cast<uint64_t>(word[i] + kRounder) & 1;
    const double variance = squares / size + kLeastVariance;
    int64_t length = int64_t(size * (0.5 * recipe_log(variance) / kLn2 + kBitsAtUnitVariance));
    for (int i = 0; i < kRefinements; ++i) {
      const double bits = GridModel(length, size).bits(squares, size - odds, odds);
      length = std::min(int64_t(bits) + kEndingBits, kMostBitsPerCoordinate * size);
    }
    while (true) {
      const GridModel model(length, size);
      RangeEncoder encoder;
      int64_t done = 0;
      while (done < size && model.encode(int64_t(word[done]), encoder)) ++done;
      const int64_t needed =
          done < size ? length + size / kCoordinatesPerWiderBit + 1 : encoder.finish();
      if (needed <= length) {
        code.on_grid = true, code.length = length, code.word = encoder.prefix(length, needed);
        return;
      }
      length = std::min(needed, length + size);  // A model that is too narrow overstates.
    }
  }

  // Writes the word of each chunk that is on the grid where its sample will lie.
  void expand(const std::vector<Chunk>& chunks, const std::vector<Code>& codes,
              double* words) const {
    std::vector<Expansion> group;
    group.reserve(kSideBySide);
    for (size_t i = 0; i < chunks.size(); words += chunks[i++].size) {
      if (codes[i].on_grid) group.emplace_back(codes[i], chunks[i].size, words);
      if (group.size() == kSideBySide) expand_side_by_side(group), group.clear();
    }
    if (!group.empty()) expand_side_by_side(group);
  }

 private:
  static constexpr int kCells = 256;            // Into which a point's remainder mod 4 is rounded.
  static constexpr double kRounder = 0x1.8p52;  // Adding it leaves an integer in the low bits.
  // Each integer waits for the division of the one before, so several words take turns.
  static constexpr size_t kSideBySide = 4;

  // A word that is being decoded.
  struct Expansion {
    GridModel model;
    RangeDecoder decoder;
    int64_t size;
    double* word;
    size_t held = 0;  // The register.

    Expansion(const Code& code, int64_t size, double* word)
        : model(code.length, size), decoder(code.word), size(size), word(word) {
      model.prepare_to_decode();
    }
  };

  void expand_side_by_side(std::vector<Expansion>& group) const {
    const size_t mask = (2 << memory_) - 1;
    int64_t shared = group.size() == kSideBySide ? kLargestChunk : 0;
    for (const Expansion& own : group) shared = std::min(shared, own.size);
    Expansion* all = group.data();
    for (int64_t i = 0; i < shared; ++i)
#pragma GCC unroll 4
      for (size_t k = 0; k < kSideBySide; ++k)
        all[k].word[i] = next_integer(all[k].model, all[k].decoder, all[k].held, mask);
    for (const Expansion& own : group) {
      RangeDecoder decoder = own.decoder;  // Copies, which stay in the processor's registers.
      size_t held = own.held;
      for (int64_t i = shared; i < own.size; ++i)
        own.word[i] = next_integer(own.model, decoder, held, mask);
    }
  }

  CODEC_INLINE double next_integer(const GridModel& model, RangeDecoder& decoder, size_t& held,
                                   size_t mask) const {
    const size_t shifted = held << 1 & mask;
    const size_t subset = subsets_[shifted];  // If the newest bit is zero. One would add 2 to it.
    const int64_t integer = model.decode(subset & 1, decoder);
    held = shifted | ((integer ^ subset) >> 1 & 1);
    return double(integer);
  }

  // For each cell, minus the squared distance to the subset of each of the first butterflies.
  void tabulate_errors() {
    constexpr double kErrorScale = 512;
    uint16_t* errors = errors_.reserve(kCells * kShortLanes);
    for (int cell = 0; cell < kCells; ++cell) {
      uint16_t gains[4];
      for (int subset = 0; subset < 4; ++subset) {
        const double gap = std::abs((cell + 0.5) * 4 / kCells - subset);
        gains[subset] = -int(kErrorScale * std::min(gap, 4 - gap) * std::min(gap, 4 - gap));
      }
      for (int lane = 0; lane < kShortLanes; ++lane) *errors++ = gains[subsets_[2 * lane]];
    }
  }

  // Later butterflies have the first ones' subsets with some bits flipped. Flipping the lower bit
  // is as mirroring the point about 1/2, and flipping the upper as moving it by 2.
  void tabulate_flips() {
    constexpr uint8_t kFlips[] = {0, kCells - 1, kCells / 2, kCells / 2 - 1};
    for (int vector = 0; vector < (1 << memory_) / (2 * kShortLanes); ++vector) {
      const int flipped = subsets_[2 * kShortLanes * vector];
      flips_[vector] = {kFlips[flipped], uint8_t((flipped & 1) * (kCells / 4))};
    }
  }

  struct Flip {
    uint8_t mask, shift;
  };

  struct Point {
    const uint16_t* errors;
    const Flip* flips;
    uint8_t cell;

    CODEC_INLINE Branches operator()(int64_t vector) const {
      const uint8_t own = vector ? (cell ^ flips[vector].mask) + flips[vector].shift : cell;
      return {load<Wrapping>(errors + own * kShortLanes),
              load<Wrapping>(errors + (own ^ kCells / 2) * kShortLanes)};
    }
  };

  struct Points {
    const uint16_t* errors;
    const Flip* flips;
    const uint8_t* cells;

    CODEC_INLINE Point operator()(int64_t step) const { return {errors, flips, cells[step]}; }
  };

  int memory_;
  uint8_t subsets_[1024];
  Flip flips_[512 / (2 * kShortLanes)];
  Buffer<uint16_t> errors_;
  Buffer<uint8_t> cells_;
  Buffer<uint32_t> registers_;
};
