// What a tile asks of memory while it multiplies. For one instruction set: see vector.h.
#pragma once

#include <cstdint>

#include "library/simd/kernels.h"
#include "library/simd/vector.h"

namespace keel::library::simd::KEEL_ISA {

inline constexpr int kTermsInRound = 8;
// Whether a panel's row is several cache lines.
inline constexpr bool kIsWide = kVectorBytes == kLineBytes;

// What one tile fetches of the upcoming rows.
class UpcomingFetches {
 public:
  UpcomingFetches() = default;
  KEEL_INLINE UpcomingFetches(Upcoming& upcoming, int64_t terms) : first_(&upcoming) {
    if (upcoming.rows <= 0) return;
    first_ = upcoming.data + upcoming.fetched_bytes;
    step_ = upcoming.piece_bytes / kInRound;
    stride_ = upcoming.stride;
    upcoming.fetched_bytes += upcoming.piece_bytes;
    if (upcoming.fetched_bytes < upcoming.row_bytes) return;
    upcoming.fetched_bytes = 0;
    upcoming.rows -= terms / kTermsInRound;
    if (upcoming.rows > 0) upcoming.data += terms / kTermsInRound * stride_;
  }

  // Call it before each term of a round. It asks for the lines of a short piece more than once.
  KEEL_INLINE void Advance(int term) {
    constexpr int kApart = kTermsInRound / kInRound;
    if (term % kApart != 0) return;
    Prefetch<kIsWide ? Cache::kSecond : Cache::kFirst>(first_, done_ + (term / kApart * step_));
    if (term + kApart == kTermsInRound) done_ += stride_;
  }

 private:
  static constexpr int kInRound = kIsWide ? 4 : 1;

  const void* first_ = nullptr;
  uintptr_t step_ = 0;
  uintptr_t stride_ = 0;
  uintptr_t done_ = 0;
};

inline constexpr int kLinesInPanelRow = kMaxPanelBytes / kLineBytes;

// Fetches a row of a wide panel for each term that all of so many strips have taken: sooner, the
// loads of a would queue behind it. It asks for so many rows in each round, some of them again or
// too few, which costs less than a branch.
template <int RowsInRound>
class PacedFetches {
 public:
  KEEL_INLINE explicit PacedFetches(int64_t strips) : pace_(kWholeRow * kTerms / strips) {}

  KEEL_INLINE void Aim(const void* first, uintptr_t stride) {
    row_ = first;
    stride_ = stride;
    part_ = 0;
  }

  // Call it before each term of a round.
  KEEL_INLINE void Advance(int term) {
    constexpr int kApart = kTerms / kLinesInPanelRow;
    if (term % kApart == 0) Prefetch<Cache::kSecond>(row_, term % kTerms / kApart * kLineBytes);
    if ((term + 1) % kTerms != 0) return;
    part_ += pace_;
    row_ = Beyond(row_, part_ / kWholeRow * stride_);
    part_ %= kWholeRow;
  }

 private:
  static constexpr int kTerms = kTermsInRound / RowsInRound;  // For each row that it asks for.
  static constexpr uintptr_t kWholeRow = 256;

  uintptr_t pace_;
  const void* row_ = nullptr;
  uintptr_t stride_ = 0;
  uintptr_t part_ = 0;
};

// Fetches the places of a wide tile's sums, a few in each round. They are more cache lines than a
// core can wait for at once, and the loads of the panel would queue behind them.
template <typename T, int Rows, int Vectors, typename Target>
class SumFetches {
 public:
  KEEL_INLINE SumFetches(Target target, int64_t rounds)
      : target_(target), in_round_(rounds >= kLines ? 1 : (rounds >= kLines / 3 ? 3 : kLines)) {
    Advance();
  }

  KEEL_INLINE bool is_done() const { return line_ == kLines; }

  KEEL_INLINE void Advance() {
    const auto end = static_cast<unsigned>(Min(line_ + in_round_, kLines));
#pragma GCC unroll 1
    for (; line_ < end; ++line_)
      __builtin_prefetch(target_(line_ / Vectors) + (line_ % Vectors * kLanes<T>), 1);
  }

 private:
  static constexpr int kLines = Rows * Vectors;

  Target target_;
  int in_round_;
  unsigned line_ = 0;
};

}  // namespace keel::library::simd::KEEL_ISA
