#include <array>

#include "codegen/quick/x86/selection.h"

namespace keel::codegen::quick {
namespace {

// Computes one lane in rax, on operands that are extended to 64 bits.
class LaneSelector {
 public:
  LaneSelector(const Instruction& instruction, int lane)
      : i_(instruction), out_(i_.out), lane_(lane) {}

  bool Select() {
    if (i_.opcode == LLVMSIToFP || i_.opcode == LLVMUIToFP) return ToFloat();
    if (!(i_.intrinsic.empty() ? Operation() : Intrinsic())) return false;
    if (i_.shape.is_bool) {
      KeepLowestBit(kRax);
      out_.Wide({0xf7}, 3, {kRax});  // neg
    }
    out_.Store(Result(), kRax, i_.shape.width);
    return true;
  }

 private:
  Operand Result() const { return i_.result + (int64_t{lane_} * i_.shape.width); }

  Operand Lane(unsigned operand) const {
    const Shape shape = i_.shape_of(operand);
    return i_.operand(operand) + (shape.lanes == 1 ? 0 : lane_ * shape.width);
  }

  void KeepLowestBit(Register target) {
    out_.Wide({0x83}, 4, {target});
    out_.Bytes({1});
  }

  void Read(Register target, unsigned operand, bool is_signed = false) {
    out_.Load(target, Lane(operand), i_.shape_of(operand).width, is_signed);
    if (i_.shape_of(operand).is_bool && !is_signed) KeepLowestBit(target);
  }

  void ReadBoth(bool is_signed = false) {
    Read(kRax, 0, is_signed);
    Read(kRcx, 1, is_signed);
  }

  bool Binary(std::initializer_list<uint8_t> opcode) {
    ReadBoth();
    out_.Wide(opcode, kRax, {kRcx});
    return true;
  }

  bool Shift(int extension) {
    ReadBoth(i_.opcode == LLVMAShr);
    out_.Wide({0xd3}, extension, {kRax});
    return true;
  }

  bool Divide(bool is_signed, bool wants_remainder) {
    ReadBoth(is_signed);
    is_signed ? out_.Bytes({0x48, 0x99}) : out_.Bytes({0x31, 0xd2});  // Fills rdx.
    out_.Wide({0xf7}, is_signed ? 7 : 6, {kRcx});
    if (wants_remainder) out_.Wide({0x8b}, kRax, {kRdx});
    return true;
  }

  void TakeSecondIf(Condition condition) {
    out_.Wide({0x0f, static_cast<uint8_t>(0x40 | condition)}, kRax, {kRcx});
  }

  bool Extreme(bool is_signed, Condition first_loses) {
    ReadBoth(is_signed);
    out_.Wide({0x3b}, kRax, {kRcx});
    TakeSecondIf(first_loses);
    return true;
  }

  bool Compare() {
    // In the order of LLVMIntPredicate.
    constexpr std::array kConditions = {kEqual,    kNotEqual, kAbove,   kNotBelow, kBelow,
                                        kNotAbove, kGreater,  kNotLess, kLess,     kNotGreater};
    const LLVMIntPredicate predicate = LLVMGetICmpPredicate(i_.handle);
    ReadBoth(predicate >= LLVMIntSGT);
    out_.Wide({0x3b}, kRax, {kRcx});
    out_.Bytes({0x0f, static_cast<uint8_t>(0x90 | kConditions[predicate - LLVMIntEQ]), 0xc0});
    return true;
  }

  bool Choose() {
    Read(kRax, 1);
    Read(kRcx, 2);
    Read(kRdx, 0);  // Sets the flags, as it keeps one bit.
    TakeSecondIf(kEqual);
    return true;
  }

  bool Offset() {
    Read(kRax, 0);
    Read(kRcx, 1, true);
    out_.Wide({0x6b}, kRcx, {kRcx});
    out_.Bytes({static_cast<uint8_t>(Shape::Of(LLVMGetGEPSourceElementType(i_.handle)).width)});
    out_.Wide({0x03}, kRax, {kRcx});
    return true;
  }

  static VectorOp Conversion(uint8_t opcode, int float_width) {
    return {float_width == 8 ? VectorOp::kF2 : VectorOp::kF3, VectorOp::k0F, opcode, true};
  }

  bool ToFloat() {
    if (i_.opcode == LLVMUIToFP && i_.shape_of(0).width == 8) return false;
    Read(kRax, 0, i_.opcode == LLVMSIToFP);
    out_.Vector({.opcode = 0x57}, false, 0, 0, {0});  // Clears it.
    out_.Vector(Conversion(0x2a, i_.shape.width), false, 0, 0, {kRax});
    out_.Vector({VectorOp::k66, VectorOp::k0F, 0x7e, i_.shape.width == 8}, false, 0, 0, Result());
    return true;
  }

  bool FromFloat() {
    if (i_.opcode == LLVMFPToUI && i_.shape.width == 8) return false;
    out_.Vector(Conversion(0x2c, i_.shape_of(0).width), false, kRax, 0, Lane(0));
    return true;
  }

  bool Operation() {
    switch (i_.opcode) {
        // clang-format off
      case LLVMAdd: return Binary({0x03});
      case LLVMOr: return Binary({0x0b});
      case LLVMAnd: return Binary({0x23});
      case LLVMSub: return Binary({0x2b});
      case LLVMXor: return Binary({0x33});
      case LLVMMul: return Binary({0x0f, 0xaf});
      case LLVMShl: return Shift(4);
      case LLVMLShr: return Shift(5);
      case LLVMAShr: return Shift(7);
      case LLVMUDiv: return Divide(false, false);
      case LLVMURem: return Divide(false, true);
      case LLVMSDiv: return Divide(true, false);
      case LLVMSRem: return Divide(true, true);
      case LLVMICmp: return Compare();
      case LLVMSelect: return Choose();
      case LLVMGetElementPtr: return Offset();
      case LLVMFPToSI: case LLVMFPToUI: return FromFloat();
        // clang-format on
      case LLVMTrunc:
      case LLVMZExt:
      case LLVMSExt:
        Read(kRax, 0, i_.opcode == LLVMSExt);
        return true;
      default:
        return false;
    }
  }

  bool Intrinsic() {
    if (i_.intrinsic == "smin") return Extreme(true, kGreater);
    if (i_.intrinsic == "smax") return Extreme(true, kLess);
    if (i_.intrinsic == "umin") return Extreme(false, kAbove);
    if (i_.intrinsic == "umax") return Extreme(false, kBelow);
    if (i_.intrinsic == "abs") {
      Read(kRax, 0, true);
      Read(kRcx, 0, true);
      out_.Wide({0xf7}, 3, {kRcx});  // neg
      TakeSecondIf(kGreater);
      return true;
    }
    if (i_.intrinsic != "vector.reduce.or") return false;
    const Shape source = i_.shape_of(0);
    Read(kRax, 0);
    for (int at = source.width; at < source.bytes(); at += source.width) {
      out_.Load(kRcx, i_.operand(0) + at, source.width);
      out_.Wide({0x0b}, kRax, {kRcx});
    }
    return true;
  }

  const Instruction& i_;
  Assembler& out_;
  const int lane_;
};

}  // namespace

bool SelectLanes(const Instruction& instruction) {
  for (int lane = 0; lane < instruction.shape.lanes; ++lane) {
    if (!LaneSelector(instruction, lane).Select()) return false;
  }
  return true;
}

}  // namespace keel::codegen::quick
