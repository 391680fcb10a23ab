#include "compile/tile/routines.h"

#include "base/status.h"
#include "compile/lower/matmul_shape.h"
#include "compile/tile/nests.h"
#include "library/conv/convolution.h"
#include "library/ffi/custom_call.h"
#include "library/fft/fft.h"
#include "library/small/small_matrices.h"
#include "library/sort/sort.h"
#include "library/transpose.h"

namespace keel::compile {
namespace {

using ir::Op;
using library::Routine;

absl::StatusOr<Routine> Convolution(const Op& op) {
  const bool is_gradient = op.kind == ir::OpKind::kKernelGradient;
  const ir::Ints& input = op.operand_type(0).dims;
  const int64_t groups =
      op.Get(is_gradient ? ir::attr::kBatchGroupCount : ir::attr::kFeatureGroupCount);
  library::ConvolutionShape shape = {
      .element = op.type().element,
      .batch = input[0],
      .groups = groups,
      .input_channels = input.back() / groups,
      .output_channels = op.type().dims.back() / groups,
      .input_size = ir::Pick(input, op.Get(ir::attr::kInputSpatialDimensions)),
      .kernel_size = ir::Pick(op.operand_type(1).dims, op.Get(ir::attr::kKernelSpatialDimensions)),
      .output_size = ir::Pick(op.type().dims, op.Get(ir::attr::kOutputSpatialDimensions)),
      .strides = op.Get(ir::attr::kWindowStrides),
      .input_dilation = op.Get(ir::attr::kLhsDilation),
      .kernel_dilation = op.Get(ir::attr::kRhsDilation)};
  for (size_t d = 0; d < shape.strides.size(); ++d)
    shape.padding_low.push_back(op.Get(ir::attr::kPadding)[2 * d]);
  if (!is_gradient) return library::Convolution(shape);
  std::swap(shape.kernel_size, shape.output_size);
  std::swap(shape.strides, shape.kernel_dilation);
  return library::KernelGradient(shape);
}

absl::StatusOr<Routine> SortedOrder(const Op& op, codegen::Generator& generator) {
  const int64_t rows = op.operand_type(0).dims[0];
  const int64_t length = op.operand_type(0).dims[1];
  if (length > INT32_MAX)
    return Unimplemented("it sorts ", length, " elements; the limit is ", INT32_MAX);
  std::vector<int> widths;
  for (const ir::Value* operand : op.operands) widths.push_back(ByteWidth(operand->type.element));
  if (op.Get(ir::attr::kLargestFirst) != 0)
    return library::TopPositions(rows, length, op.Get(ir::attr::kCount), widths[0]);
  if (op.regions.empty()) return library::SortedOrder(rows, length, widths);
  KEEL_ASSIGN(codegen::LoopNest less, BuildComparator(op));
  return library::SortedOrder(rows, length, widths,
                              generator.Add(std::make_shared<codegen::LoopNest>(std::move(less))));
}

absl::StatusOr<Routine> Fft(const Op& op) {
  using enum library::FftKind;
  constexpr std::array kKinds = {kForward, kInverse, kRealForward, kRealInverse};
  return library::Fft(kKinds[static_cast<size_t>(op.Get(ir::attr::kFftType))], op.operand_type(0),
                      op.Get(ir::attr::kFftLength));
}

absl::StatusOr<Routine> CustomCall(const Op& op) {
  const std::string& target = op.Get(ir::attr::kCallTargetName);
  KEEL_ASSIGN(Routine routine, library::CustomCall({target, op.Get(ir::attr::kBackendConfig),
                                                    TypesOf(op.operands), ResultTypes(op)}));
  if (op.Get(ir::attr::kApiVersion) == ir::attr::kTypedFfiApi) return routine;
  return Unimplemented("the target ", target, " is called with API version ",
                       op.Get(ir::attr::kApiVersion),
                       ", but Keel serves only XLA's typed FFI, version ", ir::attr::kTypedFfiApi);
}

Routine OnSmallMatrices(const Op& op, const Arrangement& arrangement) {
  const auto describe = [&](const ir::Value* value) -> library::SmallMatrices {
    const auto found = arrangement.find(value);
    const int64_t columns = value->type.rank() > 2 ? value->type.dims[2] : 1;
    return {value->type.dims[1], columns, found != arrangement.end()};
  };
  const library::SmallBatch batch = {op.type().element, op.type().dims[0]};
  const library::SmallMatrices a = describe(op.operands[0]);
  const library::SmallMatrices result = describe(op.result());
  if (op.kind == ir::OpKind::kSmallCholesky) return library::SmallCholesky(batch, a, result);
  if (op.kind == ir::OpKind::kSmallLu)
    return library::SmallLu(batch, a, result, describe(op.result(1)));
  return library::SmallSolve(batch, a, describe(op.operands[1]), result,
                             {.left_side = op.Get(ir::attr::kLeftSide) != 0,
                              .lower = op.Get(ir::attr::kLower) != 0,
                              .transposed = op.Get(ir::attr::kTransposeA) != 0,
                              .unit_diagonal = op.Get(ir::attr::kUnitDiagonal) != 0});
}

absl::StatusOr<Routine> Choose(const Op& op, const Arrangement& arrangement,
                               codegen::Generator& generator) {
  switch (op.kind) {
    case ir::OpKind::kMatmul:
      return library::Matmul(MatmulShapeOf(op));
    case ir::OpKind::kChannelsLastConvolution:
    case ir::OpKind::kKernelGradient:
      return Convolution(op);
    case ir::OpKind::kTranspose:
      return library::Transpose(op.operand_type(0), op.Get(ir::attr::kPermutation));
    case ir::OpKind::kSortedOrder:
      return SortedOrder(op, generator);
    case ir::OpKind::kSmallCholesky:
    case ir::OpKind::kSmallLu:
    case ir::OpKind::kSmallSolve:
      return OnSmallMatrices(op, arrangement);
    case ir::OpKind::kFft:
      return Fft(op);
    case ir::OpKind::kCustomCall:
      return CustomCall(op);
    default:
      return Unimplemented("Keel cannot run this op");
  }
}

}  // namespace

absl::StatusOr<Routine> RoutineFor(const Op& op, const Arrangement& arrangement,
                                   codegen::Generator& generator) {
  absl::StatusOr<Routine> routine = Choose(op, arrangement, generator);
  if (!routine.ok()) return Annotate(routine.status(), op.Describe());
  return routine;
}

}  // namespace keel::compile
