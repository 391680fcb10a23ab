// What things take, and the thresholds that follow from that. All are nanoseconds on one core with
// AVX-512. Other cores differ, but plans must not, so nothing here is measured at run time.
#pragma once

#include <chrono>
#include <cstdint>

namespace keel::cost {

// Generated code. An operation's cost is counted in simple vector instructions.
inline constexpr double kInstruction = 0.2;
inline constexpr double kInstructionsPerCall = 60;
inline constexpr double kInstructionsPerDivision = 10;
inline constexpr double kInstructionsPerGatheredLane = 3;
// A load that may reach past its buffer tests where it is, and branches.
inline constexpr double kInstructionsToClip = 5;
// One accumulator can take a new term only this often.
inline constexpr double kInstructionsOfLatency = 6;

// A further piece of a kernel must be called, and compiled.
inline constexpr double kWorthAPiece = 40;
// Copies of a kernel's body take longer to compile than a kernel below this is likely to run.
inline constexpr double kWorthUnrolling = 4000;

// An axis of points or quaternions is written out, where that spares storing so many elements.
inline constexpr int64_t kShortAxis = 4;
inline constexpr int64_t kWorthOnePassElements = 16 << 10;

// What a core can expect to find in its own caches again.
inline constexpr int64_t kCacheBytes = 512 << 10;
// And in the cache that it shares with others.
inline constexpr int64_t kSharedCacheBytes = 8 << 20;
// Of a row that several cores write to. They fetch cache lines in pairs.
inline constexpr int64_t kLeastBandBytes = 128;

// A tensor that no shared cache holds, and a strip of it that still has work for many cores.
inline constexpr int64_t kWorthStripsBytes = 32 << 20;
inline constexpr int64_t kStripBytes = 8 << 20;
// One that needs nothing of the others stays with one core, and in its cache.
inline constexpr int64_t kOwnStripBytes = 1 << 20;
inline constexpr int64_t kMostOwnStripBytes = 4 << 20;
// A factor: by how much the traffic that strips save must outweigh what they add.
inline constexpr double kStripsGain = 4;

// Memory, for a byte.
inline constexpr double kCopyByte = 0.0625;
inline constexpr double kStreamByte = 0.04;  // Read or written by a kernel, beyond the first cache.
inline constexpr double kTransposeByte = 0.1;
inline constexpr double kTransferByte = 0.125;  // Into pages that may be fresh.
// The system takes some milliseconds to make the pages of so much new memory.
inline constexpr int64_t kWorthBackingBytes = 16 << 20;

// Matrix products, whose tiles stay in the cache.
inline constexpr double kMultiplyVector = 0.3;  // Of 64 bytes.
inline constexpr double kReadTileByte = 0.012;
inline constexpr double kPackTileByte = 0.025;
inline constexpr double kPackFarByte = 0.11;  // From beyond the caches.
inline constexpr double kSumTileByte = 0.08;
inline constexpr double kStartOfRun = 1.5;
inline constexpr double kStartOfFarRun = 15;  // Beyond the caches.

// The other routines, for an element.
inline constexpr double kSortKey = 5;
inline constexpr double kMergeKey = 2;
inline constexpr double kCallComparator = 15;
inline constexpr double kUntangleSpectrum = 1;
inline constexpr double kComplexPass = 3;
// A line of a transform, for each element and lane. Twice that where it has twiddles between
// passes.
inline constexpr double kTransformLane = 2;
// Finding a tile of a transpose.
inline constexpr double kStartOfTile = 20;
// Top-k scans a row against a threshold, and keeps a heap of the best.
inline constexpr double kStartOfTopK = 300;
inline constexpr double kScanByte = 0.05;
inline constexpr double kKeepBest = 40;
// Convolutions that are no products: for a pixel, for each of its taps, and for each tap's bytes.
inline constexpr double kDepthwisePixel = 5;
inline constexpr double kDepthwiseTap = 0.5;
inline constexpr double kStartOfFilter = 50;
inline constexpr double kFilterPixel = 0.2;
inline constexpr double kFilterByte = 0.015;
// Nothing is known of an FFI handler.
inline constexpr int64_t kHandler = 100'000;

// Threads.
inline constexpr int64_t kWakeWorker = 50'000;
inline constexpr int64_t kWorthWaking = 2 * kWakeWorker;
// Handing a launch to a worker and waking the caller again is two wake-ups.
inline constexpr int64_t kMostOnCaller = 5 * kWakeWorker;
// A caller that waits at once runs its launch itself, for as long as a wake-up would be noticed.
inline constexpr int64_t kMostOnWaitingCaller = 40 * kWakeWorker;
inline constexpr std::chrono::nanoseconds kAtOnce{2 * kWakeWorker};
// Less is not worth handing to a thread that is awake.
inline constexpr int64_t kChunk = 20'000;
// What it takes to hand out a kernel's chunks and to learn of their end, and to claim one of them.
inline constexpr int64_t kShare = 5'000;
inline constexpr int64_t kStartOfChunk = 400;
// Each helper has a lane to be filled, and counts down the same cache line as the others.
inline constexpr int64_t kFurtherHelper = 150;
// A routine starts each chunk by packing or by finding its place.
inline constexpr int64_t kRoutineChunk = 2 * kChunk;
// The other cores may wait for as long as the last chunk takes, and so does a cancellation.
inline constexpr int64_t kLongChunk = 2'000'000;
// Beyond this, a reduction is cut even if its partial results take much memory.
inline constexpr int64_t kLongestChunk = 5 * kLongChunk;
// A tile of a large product must be wide to be fast. It looks for a cancellation by itself.
inline constexpr int64_t kLongestTile = 4 * kLongestChunk;
// How long a run keeps a worker while others wait for one.
inline constexpr std::chrono::nanoseconds kTimeSlice{2 * kLongChunk};
// A run looks at the clock after a number of such kernels, and after each of the others.
inline constexpr int64_t kSmallKernel = 5'000;
// A compiled loop returns this often, to be cancelled or to give way.
inline constexpr int64_t kBetweenPauses = 100'000;

// While a task runs, its next shared kernel is probably less than a kernel away.
inline constexpr std::chrono::nanoseconds kSpinBesideTask{kLongChunk};
// After the last task workers linger for the caller's next launch.
inline constexpr std::chrono::nanoseconds kLinger{400'000};
// A helper that takes longer over its last chunk has lost its core, or has a very long chunk.
inline constexpr std::chrono::nanoseconds kSpinForHelpers{1'000'000};
inline constexpr std::chrono::nanoseconds kNapForHelpers{100'000};
// Small steps after a host call stay on its thread, because the next call may be just ahead.
inline constexpr std::chrono::nanoseconds kStayOnHostThread{kWakeWorker};

// The two tiers of code.
inline constexpr int64_t kLlvmModule = 800'000;
inline constexpr int64_t kLlvmInstruction = 35'000;
inline constexpr int64_t kQuickSlowdown = 3;  // A factor.
// A factor: another thread's time is cheaper than that of the launch.
inline constexpr int64_t kBackgroundEagerness = 4;
// A launch or a shutdown may have to wait for an optimisation.
inline constexpr int64_t kLongestOptimization = 60'000'000;
// So that a kernel that is tiny but always called is optimised in the end.
inline constexpr int64_t kLeastRun = 1000;

}  // namespace keel::cost
