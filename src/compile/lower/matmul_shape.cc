#include "compile/lower/matmul_shape.h"

#include "base/arithmetic.h"
#include "base/status.h"

namespace keel::compile {
namespace {

// The stride of one counter that runs through `dims` in order; 0 if it has but one value.
std::optional<int64_t> JointStride(const ir::Type& type, const ir::Ints& dims) {
  const ir::Ints strides = ir::RowMajorStrides(type.dims);
  int64_t joint = 0;
  for (const int64_t dim : dims) {
    if (type.dims[dim] == 1) continue;
    if (joint != 0 && joint != strides[dim] * type.dims[dim]) return std::nullopt;
    joint = strides[dim];
  }
  return joint;
}

}  // namespace

std::optional<library::MatrixLayout> AsMatrix(const ir::Type& type, const ir::DotSide& side,
                                              bool is_left) {
  const std::optional<int64_t> rows = JointStride(type, is_left ? side.free : side.contracting);
  const std::optional<int64_t> columns = JointStride(type, is_left ? side.contracting : side.free);
  if (!rows || !columns || std::min(*rows, *columns) > 1) return std::nullopt;
  return library::MatrixLayout{ir::Pick(ir::RowMajorStrides(type.dims), side.batch),
                               std::max<int64_t>(*rows, 1), std::max<int64_t>(*columns, 1)};
}

library::MatmulShape MatmulShapeOf(const ir::Op& dot) {
  const ir::Type& left = dot.operand_type(0);
  const ir::Type& right = dot.operand_type(1);
  const ir::DotSide lhs(dot, 0);
  const ir::DotSide rhs(dot, 1);
  const std::optional<library::MatrixLayout> left_layout = AsMatrix(left, lhs, true);
  const std::optional<library::MatrixLayout> right_layout = AsMatrix(right, rhs, false);
  KEEL_CHECK(left_layout && right_layout);
  return {.element = dot.type().element,
          .batch = ir::Pick(left.dims, lhs.batch),
          .m = SaturatingProduct(ir::Pick(left.dims, lhs.free)),
          .n = SaturatingProduct(ir::Pick(right.dims, rhs.free)),
          .k = SaturatingProduct(ir::Pick(left.dims, lhs.contracting)),
          .lhs = *left_layout,
          .rhs = *right_layout,
          .narrow_rhs =
              right.element == dot.type().element ? std::nullopt : std::optional(right.element)};
}

}  // namespace keel::compile
