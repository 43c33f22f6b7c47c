// The search's numbers that were fitted for time. None of them changes a winner.
// `python -m bench.search_fit` fits them again.
#pragma once

#include <cstddef>
#include <cstdint>

namespace codec {

// The sharpnesses of soft tables, in the order in which they are tried.
constexpr double kUsualSharpness = 8, kHighSharpness = 20, kLowSharpness = 4;
constexpr int kNarrowestSoft = 8;  // From this width on, soft tables are usually the tighter ones.
constexpr int kWidestHard = 256;   // Up to it, a short search loses less to drift than to a margin.
// Another try costs more than it can save with so few contenders in sight, or so few candidates.
constexpr double kFewContenders = 600, kFewestToRetry = 1 << 13;
// 256 cells leave fewer contenders than 64. Where they scan slower, they are kept for more classes
// than this, or for searches shorter than this.
constexpr int kFewClasses = 16, kShortSearch = 1 << 15;
constexpr double kRoundingLoss = 0.1;  // Nats by which rounding to bytes may loosen a bound.
constexpr double kDepth = 40;  // Nats under its top at which a table is floored, for resolution.

// A winner's score is a standard Gumbel, so it is under f with probability exp(-e^-f).
constexpr double kFirstFloor = -2, kSecondFloor = -8;
constexpr double kLikelyExcess = 3;     // Most winners are among the first e^(KL + 3) candidates.
constexpr int64_t kShortestWave = 512;  // About one pass of a kernel's widest loop.
constexpr int64_t kWaveGrowth = 7;      // A wave is this many times all before it.
constexpr int64_t kHeadroom = 4;  // A launch aims at this many times fewer contenders than fit.

constexpr size_t kWidestSifted = 512;  // A wider block of normals adds up too many cells' slack.
constexpr size_t kFewestForRowTables = 128;  // Contenders among normals that repay those.
constexpr size_t kFewestForGuide = 8;        // Fewer do not repay one, however few the classes.
constexpr size_t kGuidesPerClass = 16;  // So few cells hold two classes that a branch is predicted.

// Less work than this does not repay starting a thread.
constexpr int64_t kTablesPerThread = 512, kRescoredPerThread = 1 << 15;
constexpr int64_t kChunkWork = 1 << 22;  // Look-ups that a scanning thread takes at a time.
constexpr size_t kJointBatch = 1 << 15;  // Coordinates that a call of a user's log-ratio aims at.
constexpr double kSecondsAlone = 2e-4;   // Its race starts on one thread, in case it is short.

}  // namespace codec
