// The two shared rotations. `forward` takes q's mean to the quantiser, and `back` undoes it.

// One stage of a Hadamard transform between the lanes of a vector that are `Half` apart.
template <size_t Half, size_t... I>
CODEC_INLINE Doubles lane_stages(Doubles x, std::index_sequence<I...> lanes) {
  if constexpr (Half >= sizeof...(I)) {
    return x;
  } else {
    const Doubles signs{(I & Half ? -1.0 : 1.0)...};
    return lane_stages<2 * Half>(CODEC_SHUFFLE(Longs, x, x, (I ^ Half)...) + x * signs, lanes);
  }
}

// The stages between whole vectors, from those `half` apart up to all `size` elements.
template <class Vector, class Element>
void vector_stages(Element* x, int64_t half, int64_t size) {
  constexpr int64_t kLanes = sizeof(Vector) / sizeof(Element);
  for (; 4 * half <= size; half *= 4)  // Two stages for one trip through memory.
    for (Element* block = x; block < x + size; block += 4 * half)
      for (Element* at = block; at < block + half; at += kLanes) {
        const Vector a = load<Vector>(at), b = load<Vector>(at + half);
        const Vector c = load<Vector>(at + 2 * half), d = load<Vector>(at + 3 * half);
        store(at, (a + b) + (c + d)), store(at + half, (a - b) + (c - d));
        store(at + 2 * half, (a + b) - (c + d)), store(at + 3 * half, (a - b) - (c - d));
      }
  if (half < size)
    for (Element* at = x; at < x + half; at += kLanes) {
      const Vector a = load<Vector>(at), b = load<Vector>(at + half);
      store(at, a + b), store(at + half, a - b);
    }
}

// Unscaled, for a power of two that is at least two vectors.
inline void hadamard(double* x, int64_t size) {
  constexpr int64_t kFitsFirstCache = 2048;
  constexpr std::make_index_sequence<kDoubleLanes> kLanes{};
  const int64_t block = std::min(size, kFitsFirstCache);
  for (double* start = x; start < x + size; start += block) {
    for (double* at = start; at < start + block; at += 2 * kDoubleLanes) {
      const Doubles a = lane_stages<1>(load<Doubles>(at), kLanes);
      const Doubles b = lane_stages<1>(load<Doubles>(at + kDoubleLanes), kLanes);
      store(at, a + b), store(at + kDoubleLanes, a - b);
    }
    vector_stages<Doubles>(start, 2 * kDoubleLanes, block);
  }
  vector_stages<Doubles>(x, block, size);
}

// Rounds of a shuffle, signs and a Hadamard transform. One word serves a coordinate for a round:
// its top bits for the shuffle, and its lowest two for the signs.
class FastRotation {
 public:
  static constexpr int kTurns = 4;

  void draw(const Sequence& sequence, int64_t size) {
    size_ = size, window_ = int64_t{1} << (bit_length(size) - 1);
    words_ = sequence.words(kTurns * size, buffer_);
  }

  void forward(double* x) const {
    for (const uint32_t* words = words_; words < words_ + kTurns * size_; words += size_) {
#pragma GCC unroll 4
      for (int64_t i = 1; i < size_; ++i) std::swap(x[i], x[partner(words, i)]);
      for (int last = 0; last < windows(); ++last) {
        flip(x, words, last);
        hadamard(x + start(last), window_);
      }
    }
  }

  void back(double* x) const {
    for (int turn = kTurns - 1; turn >= 0; --turn) {
      const uint32_t* words = words_ + turn * size_;
      for (int last = windows() - 1; last >= 0; --last) {
        hadamard(x + start(last), window_);
        flip(x, words, last);
      }
#pragma GCC unroll 4
      for (int64_t i = size_ - 1; i > 0; --i) std::swap(x[i], x[partner(words, i)]);
    }
  }

 private:
  // Unless the size is a power of two, a second window covers the last coordinates.
  int windows() const { return size_ == window_ ? 1 : 2; }
  int64_t start(int last) const { return last * (size_ - window_); }
  static uint64_t partner(const uint32_t* words, uint64_t i) { return words[i] * (i + 1) >> 32; }

  // The signs, and the scale that makes the transform a rotation.
  void flip(double* x, const uint32_t* words, int last) const {
    const uint64_t scale = bit_cast<uint64_t>(1.0 / std::sqrt(double(window_)));
    for (int64_t i = start(last), stop = i + window_; i < stop; ++i)
      x[i] *= bit_cast<double>(scale | uint64_t(words[i] >> last) << 63);
  }

  int64_t size_ = 0, window_ = 0;
  const uint32_t* words_ = nullptr;
  Buffer<uint32_t> buffer_;
};

// Reflection k takes axis k to a normal direction among the coordinates from k on (Stewart, 1980).
// Their product is uniform over all rotations and mirror images.
class UniformRotation {
 public:
  void draw(const Sequence& sequence, int64_t size) { sequence_ = sequence, size_ = size; }

  void forward(double* x) {
    for (int64_t k = 0; k < size_; ++k) {
      const Mirror mirror = mirror_of(k);
      reflect(mirror, x + k, size_ - k);
      x[k] *= mirror.sign;
    }
  }

  void back(double* x) {
    for (int64_t k = size_ - 1; k >= 0; --k) {
      const Mirror mirror = mirror_of(k);
      x[k] *= mirror.sign;
      reflect(mirror, x + k, size_ - k);
    }
  }

 private:
  struct Mirror {
    const double* normal;
    double half_square;  // Of the normal's length.
    double sign;         // The reflection alone takes the axis to this times the direction.
  };

  Mirror mirror_of(int64_t k) {
    double* normal = sequence_.normals(k * (kLargestUniformChunk / 2), size_ - k, buffer_);
    const double length = std::sqrt(dot(normal, normal, size_ - k)), lead = normal[0];
    normal[0] += std::copysign(length, lead);  // Away from zero, so that nothing cancels.
    return {normal, length * std::abs(normal[0]), lead < 0 ? 1.0 : -1.0};
  }

  static void reflect(const Mirror& mirror, double* __restrict x, int64_t size) {
    const double share = dot(mirror.normal, x, size) / mirror.half_square;
    for (int64_t i = 0; i < size; ++i) x[i] -= share * mirror.normal[i];
  }

  Sequence sequence_{};
  int64_t size_ = 0;
  Buffer<double> buffer_;
};
