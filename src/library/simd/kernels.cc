// Compiled once for each instruction set, with KEEL_ISA and KEEL_ISA_KERNELS naming it.
#include "library/simd/kernels.h"

#include <cstdint>

#include "library/simd/butterflies.h"
#include "library/simd/dots.h"
#include "library/simd/factors.h"
#include "library/simd/keys.h"
#include "library/simd/narrow.h"
#include "library/simd/packing.h"
#include "library/simd/scaling.h"
#include "library/simd/slices.h"
#include "library/simd/strips.h"
#include "library/simd/sums.h"
#include "library/simd/tiles.h"
#include "library/simd/transposes.h"

namespace keel::library::simd {

using namespace KEEL_ISA;

template <typename T>
constexpr FloatKernels<T> kFloatKernels = {
    .lanes = kLanes<T>,
    .panel_columns = kPanelWidth<T>,
    .multiply_panel = MultiplyPanel<Product, T>,
    .multiply_indirect_columns = MultiplyPanel<IndirectColumnProduct, T>,
    .multiply_strips = MultiplyStrips<Terms::kWhole>,
    .multiply_indirect = MultiplyStrips<Terms::kWhole>,
    .multiply_in_slices = kIsWide ? MultiplyInSlices<T> : nullptr,
    .find_nonzero = FindNonzero<T>,
    .are_finite = AreFinite<T>,
    .stream = {MultiplyByDots<PlainSource<T>>, MultiplyByScaling<PlainSource<T>>},
    .pack_panels = PackPanels<T>,
    .add_rows = AddRows<T>,
    .carry = Carry<T>,
    .sum_products = SumProducts<T>,
    .transform_lines = TransformLines<T>,
    .scale_lines = ScaleLines<T>,
    .twiddle_lines = TwiddleLines<T>,
    .mix_with_mirror = MixWithMirror<T>,
    .copy_lanes = CopyLanes<T>,
    .factor_cholesky = FactorCholesky<T>,
    .factor_lu = FactorLu<T>,
    .substitute = Substitute<T>,
};

constinit const Kernels KEEL_ISA_KERNELS = {
    .f32 = kFloatKernels<float>,
    .f64 = kFloatKernels<double>,
    .narrow = {kNarrowKernels<Narrow::kBF16>, kNarrowKernels<Narrow::kF16>,
               kNarrowKernels<Narrow::kF8E4M3FN>, kNarrowKernels<Narrow::kF8E5M2>,
               kNarrowKernels<Narrow::kI8>, kNarrowKernels<Narrow::kU8>,
               kNarrowKernels<Narrow::kI4>, kNarrowKernels<Narrow::kU4>},
    .integer = {MultiplyStrips<Terms::kWhole>, MultiplyStrips<Terms::kPairs>,
                MultiplyStrips<kFusedPairs>},
    .transpose = {TransposeMatrix<uint8_t, 16>, TransposeMatrix<uint16_t, 8>,
                  TransposeMatrix<uint32_t, kLanes<uint32_t>>,
                  TransposeMatrix<uint64_t, kLanes<uint64_t>>, TransposeMatrix<SixteenBytes, 1>},
    .u8 = kKeyKernels<uint8_t>,
    .u16 = kKeyKernels<uint16_t>,
    .u32 = kKeyKernels<uint32_t>,
    .u64 = kKeyKernels<uint64_t>,
    .sort_by_rank = SortByRank,
    .max_ranked_items = 16 * kLanes<uint64_t>,
};

}  // namespace keel::library::simd
