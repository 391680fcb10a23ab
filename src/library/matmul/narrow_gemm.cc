#include "library/matmul/narrow_gemm.h"

#include <algorithm>
#include <array>
#include <utility>

namespace keel::library {
namespace {

using simd::NarrowKernels;
using simd::NarrowProduct;

constexpr int64_t kWidenedSide = 256;
// Not a power of two, whose lines would share the sets of the cache.
constexpr int64_t kWidenedStride = kWidenedSide + 16;
static_assert(kGemmScratchBytes + (kWidenedSide * kWidenedStride * sizeof(float)) <=
              kNarrowGemmScratchBytes);

NarrowProduct Block(const NarrowKernels& kernels, NarrowProduct p, Range terms, Range columns) {
  p.k = terms.size();
  p.n = columns.size();
  p.a += terms.begin * p.a_column_stride;
  p.b = static_cast<const std::byte*>(p.b) +
        (kernels.bytes * ((terms.begin * p.b_row_stride) + (columns.begin * p.b_column_stride)));
  p.c += columns.begin;
  p.accumulate |= terms.begin > 0;
  return p;
}

template <typename Visit>
void ForEachBlock(const NarrowKernels& kernels, const NarrowProduct& p, int64_t width,
                  const Visit& visit) {
  const Cut columns = {p.n, width};
  const Cut terms = {p.k, kWidenedSide};
  for (int64_t i = 0; i < columns.count(); ++i) {
    for (int64_t j = 0; j < terms.count(); ++j) visit(Block(kernels, p, terms[j], columns[i]));
  }
}

void WidenInBlocks(const NarrowKernels& kernels, const NarrowProduct& whole, std::byte* scratch) {
  auto* wide = reinterpret_cast<float*>(scratch + kGemmScratchBytes);
  ForEachBlock(kernels, whole, kWidenedSide, [&](const NarrowProduct& p) {
    const bool by_rows = p.b_column_stride == 1;
    kernels.widen(p.b, by_rows ? p.b_row_stride : p.b_column_stride, by_rows ? p.k : p.n,
                  by_rows ? p.n : p.k, wide, kWidenedStride);
    Gemm<float>(
        {p.m, p.n, p.k, p.a, p.a_row_stride, p.a_column_stride, wide, by_rows ? kWidenedStride : 1,
         by_rows ? 1 : kWidenedStride, p.c, p.c_row_stride, 1, p.accumulate},
        scratch);
  });
}

// The kernel adds term after term, so each later block of terms gets sums of its own.
void WidenWhileScaling(const NarrowKernels& kernels, const NarrowProduct& whole,
                       std::byte* scratch) {
  constexpr int64_t kColumns = 4096;
  ForEachBlock(kernels, whole, kColumns, [&](const NarrowProduct& p) {
    NarrowProduct alone = p;
    if (std::exchange(alone.accumulate, false)) {
      alone.c = reinterpret_cast<float*>(scratch);
      alone.c_row_stride = p.n;
    }
    kernels.multiply_by_scaling(alone);
    for (int64_t i = 0; p.accumulate && i < p.m; ++i)
      simd::ActiveKernels().f32.add_rows(alone.c + (i * p.n), 0, 1, p.n,
                                         p.c + (i * p.c_row_stride));
  });
}

}  // namespace

std::optional<simd::Narrow> AsNarrow(ir::ElementType element) {
  using enum ir::ElementType;
  constexpr std::array<ir::ElementType, simd::kNarrowTypes> kElements = {kBF16, kF16, kI8,
                                                                         kU8,   kI4,  kU4};
  const auto* found = std::ranges::find(kElements, element);
  if (found == kElements.end()) return std::nullopt;
  return static_cast<simd::Narrow>(found - kElements.begin());
}

// With few rows, each element of b is used so little that it is widened in a register.
void NarrowGemm(simd::Narrow type, const NarrowProduct& product, std::byte* scratch) {
  const NarrowKernels& kernels = simd::ActiveKernels().narrow[static_cast<size_t>(type)];
  const int64_t lanes = simd::ActiveKernels().f32.lanes;
  Range terms = {0, product.k};
  Range columns = {0, product.n};
  const bool is_thin = product.m <= simd::kMaxScaledRows;
  if (is_thin && product.b_column_stride == 1 && product.n >= lanes) {
    columns.begin = product.n / lanes * lanes;
    WidenWhileScaling(kernels, Block(kernels, product, terms, {0, columns.begin}), scratch);
  } else if (is_thin && product.b_row_stride == 1 && product.a_column_stride == 1 &&
             product.k >= lanes) {
    terms.begin = product.k / lanes * lanes;
    kernels.multiply_by_dots(Block(kernels, product, {0, terms.begin}, columns));
  }
  if (terms.size() > 0 && columns.size() > 0)
    WidenInBlocks(kernels, Block(kernels, product, terms, columns), scratch);
}

}  // namespace keel::library
