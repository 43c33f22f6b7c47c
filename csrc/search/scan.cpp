// Picks a kernel for this processor and shares the spans out among threads.
#include "scan.h"

#include <algorithm>
#include <atomic>
#include <mutex>

#include "../common/simd.h"
#include "../common/threads.h"
#include "tuning.h"

namespace codec {
namespace {

using Kernel = void (*)(const Chunk&);

Kernel chosen_kernel() {
#if defined(__x86_64__)
  if (simd_path() == Path::kAvx512Vbmi) return scan_avx512vbmi;
  if (use_avx512()) return scan_avx512bw;
  if (use_avx2()) return scan_avx2;
#elif defined(__aarch64__)
  if (simd_path() == Path::kNeon) return scan_neon;
#endif
  return scan_portable;
}

// Aligned powers of two, so that none straddles a change of the counter's high word.
std::vector<Span> cut_into_chunks(const Tables& tables, const std::vector<Span>& spans) {
  const int64_t work = int64_t{1} << bit_length(kChunkWork - 1);
  std::vector<Span> chunks;
  for (const Span& span : spans) {
    const int64_t width = tables.bounds[span.block + 1] - tables.bounds[span.block];
    const int64_t size = std::clamp<int64_t>(work >> bit_length(width), 1 << 10, 1 << 16);
    for (int64_t start = span.start; start < span.stop; start = chunks.back().stop)
      chunks.push_back({span.block, start, std::min(span.stop, (start / size + 1) * size)});
  }
  return chunks;
}

class Worker {
 public:
  Worker(const Tables& tables, Kernel kernel) : tables_(tables), kernel_(kernel) {}

  void scan(const Span& span, std::vector<Contender>& found) {
    const int64_t first = tables_.bounds[span.block], high = span.start >> 36;
    const Philox philox(tables_.seeds[span.block], tables_.step, uint32_t(high));
    if (span.block != block_ || high != high_) prepare(span.block, philox);
    block_ = span.block;
    high_ = high;
    kernel_({span, philox, tables_.entries + first * tables_.cells, tables_.cells, rows_.data(),
             runs_.data(), runs_.data() + runs_.size(), tables_.thresholds + span.block * kOctaves,
             &found});
  }

 private:
  void prepare(int64_t block, const Philox& philox) {
    rows_.clear();
    runs_.clear();
    for (int64_t row = tables_.bounds[block]; row < tables_.bounds[block + 1]; ++row) {
      if (rows_.size() % kMaxRun == 0 || runs_.back().shift != tables_.shifts[row])
        runs_.push_back({0, tables_.shifts[row]});
      rows_.push_back(philox.position_words(tables_.positions[row]));
      runs_.back().stop = int64_t(rows_.size());
    }
  }

  const Tables& tables_;
  Kernel kernel_;
  int64_t block_ = -1, high_ = -1;
  std::vector<PositionWords> rows_;
  std::vector<Run> runs_;
};

}  // namespace

void Chunk::offer(int64_t index, int32_t score) const {
  if (span.start <= index && index < span.stop && score >= thresholds[bit_length(index)])
    found->push_back({span.block, index, score});
}

std::vector<Contender> scan(const Tables& tables, const std::vector<Span>& spans, size_t capacity,
                            int threads) {
  const Kernel kernel = chosen_kernel();
  const std::vector<Span> chunks = cut_into_chunks(tables, spans);
  std::atomic<size_t> next{0}, total{0};
  const auto work = [&] {
    Worker worker(tables, kernel);
    std::vector<Contender> found;
    for (size_t chunk; total <= capacity && (chunk = next++) < chunks.size();) {
      const size_t before = found.size();
      worker.scan(chunks[chunk], found);
      if (found.size() > before) total += found.size() - before;
    }
    return found;
  };

  int64_t lookups = 0;
  for (const Span& span : spans)
    lookups +=
        (span.stop - span.start) * (tables.bounds[span.block + 1] - tables.bounds[span.block]);
  std::vector<Contender> found;
  std::mutex mutex;
  on_threads(std::min<int64_t>(threads, lookups / (kChunkWork / 2)), [&](int64_t) {
    const std::vector<Contender> own = work();
    const std::lock_guard lock(mutex);
    found.insert(found.end(), own.begin(), own.end());
  });
  return found;
}

}  // namespace codec
