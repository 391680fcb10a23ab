#include "compile/lower/lower.h"

#include "compile/lower/element_loop.h"
#include "compile/lower/lowerings.h"
#include "compile/rewrite/simplify.h"
#include "ir/op_def.h"

namespace keel::compile {
namespace {

Replacement LowerOp(Simplifier& builder, const ir::Op& op) {
  if (std::optional<ir::Block> loop = AsElementLoop(op)) return builder.Adopt(*std::move(loop));
  if (IsCollective(op.kind)) return LowerCollective(builder, op);
  switch (op.kind) {
    case ir::OpKind::kDotGeneral:
      return LowerDot(builder, op, builder.in_loop());
    case ir::OpKind::kConvolution:
      return LowerConvolution(builder, op);
    case ir::OpKind::kReduce:
      return LowerReduce(builder, op);
    case ir::OpKind::kReduceWindow:
      return LowerReduceWindow(builder, op);
    case ir::OpKind::kScatter:
      return LowerScatter(builder, op);
    case ir::OpKind::kSelectAndScatter:
      return LowerSelectAndScatter(builder, op);
    case ir::OpKind::kSort:
      return LowerSort(builder, op);
    case ir::OpKind::kTopK:
      return LowerTopK(builder, op);
    case ir::OpKind::kCustomCall:
      if (Replacement small = LowerSmallLapack(builder, op)) return small;
      return LowerCustomCall(builder, op);
    default:
      return std::nullopt;
  }
}

}  // namespace

void Lower(ir::Block& program) { Simplify(program, LowerOp); }

}  // namespace keel::compile
