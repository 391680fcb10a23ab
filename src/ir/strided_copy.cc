#include "ir/strided_copy.h"

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <span>

#include "base/arithmetic.h"

namespace keel::ir {
namespace {

// The two innermost axes are copied in squares, so that a transpose uses whole cache lines.
constexpr int64_t kTile = 32;

// A kWidth of 0 stands for any.
template <int kWidth>
void CopyRow(const std::byte* source, std::byte* target, const CopyAxis& axis, int64_t count,
             int64_t width) {
  for (int64_t i = 0; i < count; ++i) {
    std::memcpy(target + (i * axis.target_stride), source + (i * axis.source_stride),
                kWidth != 0 ? kWidth : width);
  }
}

void CopyAlong(const std::byte* source, std::byte* target, std::span<const CopyAxis> axes,
               int width) {
  if (axes.size() == 2) return CopyPlane(source, target, axes[0], axes[1], width);
  for (int64_t i = 0; i < axes[0].size; ++i) {
    CopyAlong(source + (i * axes[0].source_stride), target + (i * axes[0].target_stride),
              axes.subspan(1), width);
  }
}

// At least two axes. Last comes the target's closest axis,
// and before it the source's.
CopyAxes Arrange(const Type& type, IntSpan source_strides, IntSpan target_strides) {
  CopyAxes axes = MergedAxes(type.dims, source_strides, target_strides);
  const auto move_closest_last = [&](auto end, int64_t CopyAxis::* stride) {
    const auto closest =
        std::min_element(axes.begin(), end, [&](const CopyAxis& a, const CopyAxis& b) {
          return std::abs(a.*stride) < std::abs(b.*stride);
        });
    std::rotate(closest, closest + 1, end);
  };
  if (axes.size() >= 2) {
    move_closest_last(axes.end(), &CopyAxis::target_stride);
    move_closest_last(axes.end() - 1, &CopyAxis::source_stride);
  }
  while (axes.size() < 2) axes.insert(axes.begin(), CopyAxis());
  return axes;
}

}  // namespace

CopyAxes MergedAxes(IntSpan dims, IntSpan source_strides, IntSpan target_strides) {
  CopyAxes axes;
  for (size_t dim = 0; dim < dims.size(); ++dim) {
    CopyAxis axis{dims[dim], source_strides[dim], target_strides[dim]};
    if (axis.size == 1) continue;
    if (!axes.empty() && axes.back().source_stride == axis.source_stride * axis.size &&
        axes.back().target_stride == axis.target_stride * axis.size) {
      axis.size *= axes.back().size;
      axes.pop_back();
    }
    axes.push_back(axis);
  }
  return axes;
}

void CopyPlane(const std::byte* source, std::byte* target, const CopyAxis& rows,
               const CopyAxis& columns, int64_t width) {
  if (columns.source_stride == width && columns.target_stride == width) {
    for (int64_t row = 0; row < rows.size; ++row) {
      std::memcpy(target + (row * rows.target_stride), source + (row * rows.source_stride),
                  columns.size * width);
    }
    return;
  }
  const auto copy_row = width == 1    ? CopyRow<1>
                        : width == 2  ? CopyRow<2>
                        : width == 4  ? CopyRow<4>
                        : width == 8  ? CopyRow<8>
                        : width == 16 ? CopyRow<16>
                                      : CopyRow<0>;
  for (int64_t top = 0; top < rows.size; top += kTile) {
    for (int64_t left = 0; left < columns.size; left += kTile) {
      for (int64_t row = top; row < std::min(top + kTile, rows.size); ++row) {
        copy_row(source + (row * rows.source_stride) + (left * columns.source_stride),
                 target + (row * rows.target_stride) + (left * columns.target_stride), columns,
                 std::min(kTile, columns.size - left), width);
      }
    }
  }
}

void StridedCopy(const Type& type, const std::byte* source, IntSpan source_strides,
                 std::byte* target, IntSpan target_strides) {
  if (type.bytes() == 0) return;
  CopyAlong(source, target, Arrange(type, source_strides, target_strides), ByteWidth(type.element));
}

Ints DenseByteStrides(const Type& type) {
  Ints strides = RowMajorStrides(type.dims);
  for (int64_t& stride : strides) stride = SaturatingMul(stride, ByteWidth(type.element));
  return strides;
}

bool IsDense(const Type& type, IntSpan strides) {
  if (type.bytes() == 0) return true;
  const Ints dense = DenseByteStrides(type);
  for (int dim = 0; dim < type.rank(); ++dim) {
    if (type.dims[dim] != 1 && strides[dim] != dense[dim]) return false;
  }
  return true;
}

}  // namespace keel::ir
