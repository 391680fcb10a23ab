// As gemm.h, for an f32 product whose right operand is narrower, and is never widened whole.
#pragma once

#include <optional>

#include "ir/type.h"
#include "library/matmul/gemm.h"

namespace keel::library {

inline constexpr int64_t kNarrowGemmScratchBytes = kGemmScratchBytes + (320 * kKiB);

std::optional<simd::Narrow> AsNarrow(ir::ElementType element);
void NarrowGemm(simd::Narrow type, const simd::NarrowProduct& product, std::byte* scratch);

}  // namespace keel::library
