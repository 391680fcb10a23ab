#include "codegen/llvm/emit_arithmetic.h"

#include "base/status.h"
#include "codegen/llvm/math_library.h"
#include "codegen/target.h"

namespace keel::codegen {
namespace {

using ir::ElementType;
using enum ir::Primitive;

Value EmitConversion(const LlvmBuilder& llvm, ElementType from, ElementType to, Value x) {
  LLVMTypeRef type = llvm.TypeOf(to, LlvmBuilder::Lanes(x));
  Value zero = LLVMConstNull(LLVMTypeOf(x));
  if (to == ElementType::kBool) {
    return IsFloat(from) ? LLVMBuildFCmp(llvm, LLVMRealUNE, x, zero, "")
                         : LLVMBuildICmp(llvm, LLVMIntNE, x, zero, "");
  }
  if (!IsFloat(from)) {
    if (!IsFloat(to)) return LLVMBuildIntCast2(llvm, x, type, IsSigned(from) ? 1 : 0, "");
    return LLVMBuildCast(llvm, IsSigned(from) ? LLVMSIToFP : LLVMUIToFP, x, type, "");
  }
  if (IsFloat(to)) return LLVMBuildFPCast(llvm, x, type, "");

  // LLVM's saturating conversions take vectors apart.
  const int64_t lanes = LlvmBuilder::Lanes(x);
  const int bits = BitWidth(to) - (IsSigned(to) ? 1 : 0);
  const auto number = [&](double value) {
    return llvm.Splat(LLVMConstReal(llvm.TypeOf(from), value), lanes);
  };
  const double limit = 2.0 * static_cast<double>(uint64_t{1} << (bits - 1));
  Value lowest = number(IsSigned(to) ? -limit : 0);
  Value too_large = LLVMBuildFCmp(llvm, LLVMRealOGE, x, number(limit), "");
  Value inside =
      LLVMBuildSelect(llvm, LLVMBuildFCmp(llvm, LLVMRealOLT, x, lowest, ""), lowest, x, "");
  inside = LLVMBuildSelect(llvm, LLVMBuildFCmp(llvm, LLVMRealOLT, x, number(limit), ""), inside,
                           zero, "");
  return LLVMBuildSelect(
      llvm, too_large, llvm.Splat(llvm.Bits(~uint64_t{0} >> (64 - bits), to), lanes),
      LLVMBuildCast(llvm, IsSigned(to) ? LLVMFPToSI : LLVMFPToUI, inside, type, ""), "");
}

Value EmitCallWhere(const LlvmBuilder& llvm, const ir::Node& node, Value x, Value where,
                    Value usual) {
  const auto function = static_cast<ir::MathFunction>(node.payload);
  // The inline forms reduce their arguments with fused multiply-adds.
  if (!HostTarget().has_fma) return EmitMathCall(llvm, function, node.type, x, nullptr);
  Value any = llvm.Any(where);
  LLVMBasicBlockRef before = llvm.block();
  LLVMBasicBlockRef rare = llvm.NewBlock();
  LLVMBasicBlockRef after = llvm.NewBlock();
  llvm.BranchRarely(any, rare, after);
  llvm.Enter(rare);
  Value mended =
      LLVMBuildSelect(llvm, where, EmitMathCall(llvm, function, node.type, x, nullptr), usual, "");
  LLVMBuildBr(llvm, after);
  llvm.Enter(after);
  Value result = llvm.Phi(usual, before);
  LlvmBuilder::AddIncoming(result, mended, rare);
  return result;
}

Value EmitFloat(const LlvmBuilder& llvm, const ir::Node& node, Value a, Value b, Value c) {
  LLVMTypeRef type = LLVMTypeOf(a);
  switch (node.primitive) {
    case kAdd:
      return LLVMBuildFAdd(llvm, a, b, "");
    case kSubtract:
      return LLVMBuildFSub(llvm, a, b, "");
    case kMultiply:
      return LLVMBuildFMul(llvm, a, b, "");
    case kDivide:
      return LLVMBuildFDiv(llvm, a, b, "");
    case kNegate:
      return LLVMBuildFNeg(llvm, a, "");
    case kAbs:
      return llvm.Intrinsic("llvm.fabs", {type}, {a});
    case kMinimum:
      return llvm.Intrinsic("llvm.minimum", {type}, {a, b});
    case kMaximum:
      return llvm.Intrinsic("llvm.maximum", {type}, {a, b});
    case kMultiplyAdd:
      if (HostTarget().has_fma || node.payload != 0)
        return llvm.Intrinsic("llvm.fma", {type}, {a, b, c});
      return LLVMBuildFAdd(llvm, LLVMBuildFMul(llvm, a, b, ""), c, "");
    case kEqual:
      return LLVMBuildFCmp(llvm, LLVMRealOEQ, a, b, "");
    case kLess:
      return LLVMBuildFCmp(llvm, LLVMRealOLT, a, b, "");
    case kLessEqual:
      return LLVMBuildFCmp(llvm, LLVMRealOLE, a, b, "");
    case kSqrt:
      return llvm.Intrinsic("llvm.sqrt", {type}, {a});
    case kFloor:
      return llvm.Intrinsic("llvm.floor", {type}, {a});
    case kCeil:
      return llvm.Intrinsic("llvm.ceil", {type}, {a});
    // Kernels run in the default rounding mode, and every C library has this one.
    case kRoundEven:
      return llvm.Intrinsic("llvm.nearbyint", {type}, {a});
    case kCallWhere:
      return EmitCallWhere(llvm, node, a, b, c);
    default:
      KEEL_CHECK(node.primitive == kCall);
      return EmitMathCall(llvm, static_cast<ir::MathFunction>(node.payload), node.type, a, b);
  }
}

Value EmitInteger(const LlvmBuilder& llvm, ir::Primitive primitive, bool is_signed, Value a,
                  Value b) {
  LLVMTypeRef type = LLVMTypeOf(a);
  Value no_poison = llvm.Int(0, ElementType::kBool);
  const auto binary = [&](LLVMOpcode opcode) { return LLVMBuildBinOp(llvm, opcode, a, b, ""); };
  switch (primitive) {
    case kAdd:
      return binary(LLVMAdd);
    case kSubtract:
      return binary(LLVMSub);
    case kMultiply:
      return binary(LLVMMul);
    case kDivide:
      return binary(is_signed ? LLVMSDiv : LLVMUDiv);
    case kRemainder:
      return binary(is_signed ? LLVMSRem : LLVMURem);
    case kAnd:
      return binary(LLVMAnd);
    case kOr:
      return binary(LLVMOr);
    case kXor:
      return binary(LLVMXor);
    case kShiftLeft:
      return binary(LLVMShl);
    case kShiftRight:
      return binary(is_signed ? LLVMAShr : LLVMLShr);
    case kNegate:
      return LLVMBuildNeg(llvm, a, "");
    case kAbs:
      return is_signed ? llvm.Intrinsic("llvm.abs", {type}, {a, no_poison}) : a;
    case kMinimum:
      return llvm.Intrinsic(is_signed ? "llvm.smin" : "llvm.umin", {type}, {a, b});
    case kMaximum:
      return llvm.Intrinsic(is_signed ? "llvm.smax" : "llvm.umax", {type}, {a, b});
    case kCountLeadingZeros:
      return llvm.Intrinsic("llvm.ctlz", {type}, {a, no_poison});
    case kPopcount:
      return llvm.Intrinsic("llvm.ctpop", {type}, {a});
    case kEqual:
      return LLVMBuildICmp(llvm, LLVMIntEQ, a, b, "");
    case kLess:
      return LLVMBuildICmp(llvm, is_signed ? LLVMIntSLT : LLVMIntULT, a, b, "");
    default:
      KEEL_CHECK(primitive == kLessEqual);
      return LLVMBuildICmp(llvm, is_signed ? LLVMIntSLE : LLVMIntULE, a, b, "");
  }
}

}  // namespace

Value EmitArithmetic(const LlvmBuilder& llvm, const ir::Node& node, ElementType input_type,
                     const std::array<Value, 3>& inputs) {
  const auto [a, b, c] = inputs;
  switch (node.primitive) {
    case kSelect:
      return LLVMBuildSelect(llvm, a, b, c, "");
    case kConvert:
      return EmitConversion(llvm, input_type, node.type, a);
    case kBitcast:
      return LLVMBuildBitCast(llvm, a, llvm.TypeOf(node.type, LlvmBuilder::Lanes(a)), "");
    default:
      break;
  }
  if (IsFloat(input_type)) return EmitFloat(llvm, node, a, b, c);
  if (input_type == ElementType::kBool && node.primitive == kMinimum)
    return LLVMBuildAnd(llvm, a, b, "");
  if (input_type == ElementType::kBool && node.primitive == kMaximum)
    return LLVMBuildOr(llvm, a, b, "");
  return EmitInteger(llvm, node.primitive, IsSigned(input_type), a, b);
}

}  // namespace keel::codegen
