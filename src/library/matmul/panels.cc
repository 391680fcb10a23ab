#include "library/matmul/panels.h"

#include "library/matmul/matmul.h"

namespace keel::library {
namespace {

template <typename T>
void PackComplexPanel(const T* b, int64_t row_stride, int64_t column_stride, int64_t rows,
                      int64_t columns, int64_t width, RealOf<T>* panel) {
  for (int64_t row = 0; row < rows; ++row, panel += 2 * width) {
    for (int64_t j = 0; j < width / 2; ++j) {
      const T value = j < columns ? b[(row * row_stride) + (j * column_stride)] : T{0};
      panel[2 * j] = panel[width + (2 * j) + 1] = value.real();
      panel[(2 * j) + 1] = value.imag();
      panel[width + (2 * j)] = -value.imag();
    }
  }
}

}  // namespace

bool HasWidePanels() { return PanelColumns(ir::ElementType::kU8) == simd::kMaxPanelBytes; }

template <typename T>
void PackPanels(const T* b, int64_t row_stride, int64_t column_stride, int64_t rows,
                int64_t columns, const simd::Panels<RealOf<T>>& panels) {
  // Integers are copied as floats of their size are.
  using Float = std::conditional_t<std::is_integral_v<T>, float, RealOf<T>>;
  const auto& kernels = simd::ActiveFloatKernels<Float>();
  const int64_t width = panels.row_stride;
  if (kPartsOf<T> == 1 && column_stride == 1) {
    return kernels.pack_panels(b, row_stride, rows, columns,
                               {reinterpret_cast<Float*>(panels.data), width, panels.panel_stride});
  }
  const Cut cut = {columns, width / kPartsOf<T>};
  for (int64_t i = 0; i < cut.count(); ++i) {
    const T* source = b + (cut[i].begin * column_stride);
    RealOf<T>* panel = panels.data + (i * panels.panel_stride);
    if constexpr (kPartsOf<T> == 2) {
      PackComplexPanel(source, row_stride, column_stride, rows, cut[i].size(), width, panel);
    } else {
      // Stale bytes in the unused lanes could be subnormal numbers, which are slow.
      if (cut[i].size() % kernels.lanes != 0) std::fill_n(panel, rows * width, T{0});
      TransposeInto(source, column_stride, cut[i].size(), rows, panel, width);
    }
  }
}

// NOLINTBEGIN(bugprone-macro-parentheses): `T` is a type.
#define KEEL_INSTANTIATE(T)                                              \
  template void PackPanels(const T*, int64_t, int64_t, int64_t, int64_t, \
                           const simd::Panels<RealOf<T>>&)
// NOLINTEND(bugprone-macro-parentheses)
KEEL_INSTANTIATE(uint32_t);
KEEL_INSTANTIATE(float);
KEEL_INSTANTIATE(double);
KEEL_INSTANTIATE(std::complex<float>);
KEEL_INSTANTIATE(std::complex<double>);
#undef KEEL_INSTANTIATE

}  // namespace keel::library
