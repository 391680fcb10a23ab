// Keeps the error of a routine's sums from growing with the number of their terms.
#pragma once

#include <algorithm>
#include <cstdint>

#include "library/simd/kernels.h"

namespace keel::library {

// Up to so many terms are added as they come, in blocks that fit the registers or the cache.
inline constexpr int64_t kTermsPerRun = 4096;

// The scratch that a `LongSum` needs for sums of `terms` terms, which take `bytes` together.
inline int64_t LongSumBytes(int64_t terms, int64_t bytes) {
  return terms > kTermsPerRun ? bytes : 0;
}

// Watches rows of sums that the caller goes on adding terms to. After each run of terms it moves
// the sums into `totals`, and leaves in their place only what that addition rounded away: Kahan's
// method, once for a run. `row(i)` gives the address of a row of `columns` reals.
template <typename Real, typename Row>
class LongSum {
 public:
  LongSum(Real* totals, int64_t rows, int64_t columns, Row row)
      : totals_(totals), rows_(rows), columns_(columns), row_(row) {}

  // Call it before adding that many terms.
  void Expect(int64_t terms) {
    if (terms_ >= kTermsPerRun) Carry();
    terms_ += terms;
  }

  // Puts the whole sums into the rows.
  void Finish() const {
    for (int64_t i = 0; has_totals_ && i < rows_; ++i)
      simd::ActiveFloatKernels<Real>().add_rows(totals_ + (i * columns_), 0, 1, columns_, row_(i));
  }

 private:
  void Carry() {
    if (!has_totals_) std::fill_n(totals_, rows_ * columns_, Real{0});
    for (int64_t i = 0; i < rows_; ++i)
      simd::ActiveFloatKernels<Real>().carry(row_(i), columns_, totals_ + (i * columns_));
    has_totals_ = true;
    terms_ = 0;
  }

  Real* totals_;
  int64_t rows_;
  int64_t columns_;
  Row row_;
  int64_t terms_ = 0;  // Since the last carry.
  bool has_totals_ = false;
};

}  // namespace keel::library
