#include "codegen/llvm/shared_divisor.h"

#include <bit>
#include <cmath>

namespace keel::codegen {
namespace {

using ir::ElementType;

// Within these powers of two, quotients and remainders are normal numbers.
int DividendExponent(ElementType type) { return type == ElementType::kF32 ? 75 : 600; }
int DivisorExponent(ElementType type) { return type == ElementType::kF32 ? 40 : 320; }

// Shifted left, which drops the sign and keeps the order of magnitudes.
uint64_t BitsOfPower(ElementType type, int exponent) {
  return 2 * (type == ElementType::kF32 ? std::bit_cast<uint32_t>(std::ldexp(1.0F, exponent))
                                        : std::bit_cast<uint64_t>(std::ldexp(1.0, exponent)));
}

}  // namespace

SharedDivisor::SharedDivisor(const LlvmBuilder& llvm, Value divisor, ElementType type,
                             int64_t lanes)
    : type_(type), divisor_(llvm.Splat(divisor, lanes)) {
  const auto power = [&](int exponent) {
    return LLVMConstReal(llvm.TypeOf(type), std::ldexp(1.0, exponent));
  };
  Value reciprocal = LLVMBuildFDiv(llvm, power(0), divisor, "");
  reciprocal_ = llvm.Splat(reciprocal, lanes);
  // With a negative divisor, the correction would change the sign of a zero.
  Value is_usual = LLVMBuildAnd(
      llvm, LLVMBuildFCmp(llvm, LLVMRealOGE, divisor, power(-DivisorExponent(type)), ""),
      LLVMBuildFCmp(llvm, LLVMRealOLE, divisor, power(DivisorExponent(type)), ""), "");
  const ElementType word = ir::UnsignedType(BitWidth(type));
  Value limit = llvm.Bits(BitsOfPower(type, DividendExponent(type)), word);
  limit_ = llvm.Splat(LLVMBuildSelect(llvm, is_usual, limit, llvm.Bits(0, word), ""), lanes);
}

Value SharedDivisor::AreUsual(const LlvmBuilder& llvm, Value dividends) const {
  LLVMTypeRef words = LLVMTypeOf(limit_);
  Value bits = LLVMBuildBitCast(llvm, dividends, words, "");
  bits = LLVMBuildAdd(llvm, bits, bits, "");
  Value least = llvm.Splat(
      llvm.Bits(BitsOfPower(type_, -DividendExponent(type_)), ir::UnsignedType(BitWidth(type_))),
      LlvmBuilder::Lanes(dividends));
  // Zero wraps around, and so passes.
  Value before = LLVMBuildAdd(llvm, bits, LLVMConstAllOnes(words), "");
  return LLVMBuildAnd(llvm, LLVMBuildICmp(llvm, LLVMIntULT, bits, limit_, ""),
                      LLVMBuildICmp(llvm, LLVMIntUGE, before, least, ""), "");
}

Value SharedDivisor::Divide(const LlvmBuilder& llvm, Value dividends) const {
  LLVMBasicBlockRef usual = llvm.NewBlock();
  LLVMBasicBlockRef rare = llvm.NewBlock();
  LLVMBasicBlockRef after = llvm.NewBlock();
  llvm.BranchRarely(llvm.Any(AreUsual(llvm, dividends), /*is_set=*/false), rare, usual);

  llvm.Enter(usual);
  const auto negated = [&](Value x) { return LLVMBuildFNeg(llvm, x, ""); };
  const auto multiply_add = [&](Value a, Value b, Value c) {
    return llvm.Intrinsic("llvm.fma", {LLVMTypeOf(a)}, {a, b, c});
  };
  Value estimate = LLVMBuildFMul(llvm, dividends, reciprocal_, "");
  Value excess = multiply_add(estimate, divisor_, negated(dividends));
  Value corrected = multiply_add(negated(excess), reciprocal_, estimate);
  LLVMBuildBr(llvm, after);

  llvm.Enter(rare);
  Value divided = LLVMBuildFDiv(llvm, dividends, divisor_, "");
  LLVMBuildBr(llvm, after);

  llvm.Enter(after);
  Value quotients = llvm.Phi(corrected, usual);
  LlvmBuilder::AddIncoming(quotients, divided, rare);
  return quotients;
}

}  // namespace keel::codegen
