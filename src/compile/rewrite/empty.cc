#include <algorithm>

#include "compile/rewrite/rules.h"

namespace keel::compile {
namespace {

using enum ir::OpKind;
using ir::Value;
using ir::Values;

bool IsEmpty(const Value* value) { return ir::Contains(value->type.dims, 0); }

Values Zeros(ir::Builder& builder, const ir::Op& op) {
  Values zeros;
  for (const Value& result : op.results)
    zeros.push_back(builder.Constant(ir::Literal::OfBits(result.type, 0)));
  return zeros;
}

// Each result from one operand, a scalar or a whole tensor, counting from `first`.
Values FromOperands(ir::Builder& builder, const ir::Op& op, size_t first) {
  Values results;
  for (const Value& result : op.results) {
    Value* source = builder.Convert(op.operands[first + result.index], result.type.element);
    results.push_back(
        builder.Broadcast(source, result.type.dims, ir::Sequence(source->type.rank())));
  }
  return results;
}

}  // namespace

Replacement RemoveEmpty(ir::Builder& builder, const ir::Op& op) {
  const auto kind = op.kind;
  if (kind == kConstant || kind == kWhile || kind == kCase || kind == kCustomCall ||
      kind == kOptimizationBarrier) {
    return std::nullopt;
  }
  if (std::ranges::all_of(op.results, [](const Value& result) { return IsEmpty(&result); })) {
    return Zeros(builder, op);
  }
  if (std::ranges::none_of(op.operands, IsEmpty)) return std::nullopt;
  switch (kind) {
    case kConcatenate: {
      Values parts;
      std::ranges::remove_copy_if(op.operands, std::back_inserter(parts), IsEmpty);
      return Values{builder.Concatenate(std::move(parts), op.Get(ir::attr::kDimension))};
    }
    case kDynamicUpdateSlice:
    case kScatter:
    case kGather:
    case kDotGeneral:
    case kConvolution:
    case kFft:
      break;
    case kPad:
      return FromOperands(builder, op, 1);
    case kSelectAndScatter:
      return FromOperands(builder, op, 2);
    case kReduce:
    case kReduceWindow:
      return FromOperands(builder, op, op.results.size());
    default:
      return std::nullopt;
  }
  // Start indices with no entries are empty too, and mean that every slice starts at 0.
  const auto empty = [&](size_t operand) { return IsEmpty(op.operands[operand]); };
  if (kind == kGather && !empty(0)) return std::nullopt;
  if (kind == kScatter && !empty(op.operands.size() - 1)) return std::nullopt;
  return kind == kScatter || kind == kDynamicUpdateSlice ? FromOperands(builder, op, 0)
                                                         : Zeros(builder, op);
}

}  // namespace keel::compile
