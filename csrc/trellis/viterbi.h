// Viterbi's search for the best bits to feed a shift register, in 16-bit integers.
//
// The register holds the newest bit lowest and `memory` older ones above it. In both quantisers a
// step's gain depends only on the middle bits and on whether the newest equals the oldest. So two
// states that differ in their oldest bit lead to two that differ in their newest: a butterfly.
// An overflow would cost bits and never the law, as the encoder measures each word in float64.

// The gains of a vector of butterflies.
struct Branches {
  Wrapping equal, unequal;
};

class Viterbi {
 public:
  void start(int memory, int64_t steps) {
    memory_ = memory, states_ = int64_t{1} << memory, step_ = 0;
    std::fill_n(gains_.reserve(states_), states_, 0);
    next_.reserve(states_);
    choices_.reserve((steps / kStepsPerWord + 1) * states_);
  }

  // `branches(v)` gives the gains of the middle bits from v * kShortLanes on.
  template <class Source>
  CODEC_INLINE void advance(const Source& branches) {
    const uint16_t* gains = gains_.data();
    uint16_t *next = next_.data(), *choices = choices_.data() + step_ / kStepsPerWord * states_;
    if (step_ % kStepsPerWord == 0) std::fill_n(choices, states_, 0);
    if (step_ < memory_)  // The register starts as zeros, so no oldest bit is one yet.
      for (int64_t middle = 0; middle < states_ / 2; middle += kShortLanes) {
        const Branches branch = branches(middle / kShortLanes);
        const Wrapping zero = load<Wrapping>(gains + middle);
        store_states(next + 2 * middle, zero + branch.equal, zero + branch.unequal);
      }
    else
      butterflies(branches, states_, gains, next, choices);
    if (++step_ % kStepsPerRecentring == 0) recentre(next, states_);
    gains_.swap(next_);
  }

  // All the steps, where `source_of(step)` is what `advance` takes.
  template <class Sources>
  void run(int memory, int64_t steps, const Sources& source_of) {
    start(memory, steps);
    while (step_ < std::min(steps, kStepsPerWord)) advance(source_of(step_));
    if (memory == kLeastMemory) run_whole_words<1 << kLeastMemory>(steps, source_of);
    while (step_ < steps) advance(source_of(step_));
  }

  // The register after each step of the best path.
  //
  // Each step back waits for a load, so several stretches are first traced side by side, each from
  // state 0. Paths soon merge, and once the best meets such a guess it has the rest of that
  // stretch.
  void trace(uint32_t* __restrict registers) const {
    const uint32_t states = states_;
    const uint16_t* choices = choices_.data();
    const int64_t words = step_ / (kStretches * kStepsPerWord), stretch = words * kStepsPerWord;
    uint32_t guesses[kStretches] = {};
    for (int64_t word = words - 1; word >= 0; --word)
#pragma GCC unroll 16
      for (int age = 0; age < kStepsPerWord; ++age)
        for (int k = 0; k < kStretches; ++k) {
          const int64_t own = k * words + word;
          registers[(own + 1) * kStepsPerWord - 1 - age] =
              step_back(guesses[k], states, choices + own * states, age);
        }

    const int16_t* gains = reinterpret_cast<const int16_t*>(gains_.data());
    const int64_t reached = int64_t{1} << std::min<int64_t>(step_, memory_);
    uint32_t state = std::max_element(gains, gains + reached) - gains;
    for (int64_t step = step_ - 1; step >= 0; --step) {
      const int64_t word = step / kStepsPerWord;
      const int age = std::min((word + 1) * kStepsPerWord, step_) - 1 - step;
      const uint32_t held = step_back(state, states, choices + word * states, age);
      if (step < kStretches * stretch && registers[step] == held)
        state = guesses[step / stretch], step -= step % stretch;
      else
        registers[step] = held;
    }
  }

 private:
  // A state's choices are shifted into one word over so many steps, which needs no lane to move.
  static constexpr int64_t kStepsPerWord = 16, kStepsPerRecentring = 8;
  static constexpr int kStretches = 4;

  // Returns the register that led to `state`, which becomes the state before. A state's word lies
  // at its newest bit times half the states, plus its other bits. Its last choice has an `age` of
  // 0.
  static CODEC_INLINE uint32_t step_back(uint32_t& state, uint32_t states, const uint16_t* choices,
                                         int age) {
    const uint32_t word = choices[((state & 1) * states + state) / 2];
    const uint32_t held = state + (word >> age & 1) * states;
    state = held / 2;
    return held;
  }

  // With a size that the compiler knows, a small trellis stays in the processor's registers.
  template <int kStates, class Sources>
  void run_whole_words(int64_t steps, const Sources source_of) {
    uint16_t gains[kStates], next[kStates];
    copy_states(gains_.data(), kStates, gains);
    int64_t step = step_;
    while (step + kStepsPerWord <= steps) {
      uint16_t choices[kStates] = {};
      for (int done = 0; done < kStepsPerWord; done += kStepsPerRecentring) {
        for (int i = 0; i < kStepsPerRecentring; ++i) {
          butterflies(source_of(step++), kStates, gains, next, choices);
          copy_states(next, kStates, gains);
        }
        recentre(gains, kStates);
      }
      copy_states(choices, kStates, choices_.data() + (step / kStepsPerWord - 1) * kStates);
    }
    copy_states(gains, kStates, gains_.data());
    step_ = step;
  }

  template <class Source>
  static CODEC_INLINE void butterflies(const Source& branches, int64_t states,
                                       const uint16_t* gains, uint16_t* next, uint16_t* choices) {
    const int64_t half = states / 2;
    for (int64_t middle = 0; middle < half; middle += kShortLanes) {
      const Branches branch = branches(middle / kShortLanes);
      const Wrapping zero = load<Wrapping>(gains + middle);
      const Wrapping one = load<Wrapping>(gains + half + middle);
      store_states(next + 2 * middle,
                   choose(zero + branch.equal, one + branch.unequal, choices + middle),
                   choose(zero + branch.unequal, one + branch.equal, choices + half + middle));
    }
  }

  static CODEC_INLINE void recentre(uint16_t* gains, int64_t states) {
    const uint16_t base = load<Wrapping>(gains)[0];
    for (int64_t at = 0; at < states; at += kShortLanes)
      store(gains + at, load<Wrapping>(gains + at) - base);
  }

  static CODEC_INLINE void copy_states(const uint16_t* from, int64_t states, uint16_t* to) {
    for (int64_t at = 0; at < states; at += kShortLanes) store(to + at, load<Wrapping>(from + at));
  }

  static CODEC_INLINE Wrapping choose(Wrapping from_zero, Wrapping from_one, uint16_t* choices) {
    const Shorts zero = Shorts(from_zero), one = Shorts(from_one);
    const Wrapping earlier = load<Wrapping>(choices);
    store(choices, earlier + earlier - Wrapping(one > zero));
    return Wrapping(one > zero ? one : zero);
  }

  static CODEC_INLINE void store_states(uint16_t* to, Wrapping newest_zero, Wrapping newest_one) {
    store_in_turn(to, newest_zero, newest_one, std::make_index_sequence<kShortLanes>());
  }

  int memory_ = 0;
  int64_t states_ = 0, step_ = 0;
  Buffer<uint16_t> gains_, next_, choices_;
};
