#include <algorithm>
#include <array>
#include <bit>
#include <optional>

#include "codegen/quick/x86/selection.h"

namespace keel::codegen::quick {
namespace {

using enum VectorOp::Prefix;
using enum VectorOp::Map;

constexpr VectorOp kBitAnd = {k66, k0F, 0xdb};
constexpr VectorOp kBitOr = {k66, k0F, 0xeb};
constexpr VectorOp kBitXor = {k66, k0F, 0xef};
constexpr VectorOp kBlend = {k66, k0F3A, 0x4a};

constexpr Operand Ymm(uint8_t number) { return {number}; }

VectorOp OnFloats(const Shape& shape, uint8_t opcode) {
  return {shape.width == 8 ? k66 : kNone, k0F, opcode};
}

// `compute(at)` leaves in register 0 the part of the result that starts at that byte.
template <typename Compute>
bool ForEachVector(const Instruction& i, const Compute& compute) {
  for (int at = 0; at < i.shape.bytes(); at += kVectorBytes) {
    compute(at);
    i.out.StoreVector(i.result + at, 0, i.shape.is_wide());
  }
  return true;
}

bool Binary(const Instruction& i, VectorOp op, std::optional<Operand> constant = {}) {
  return ForEachVector(i, [&](int at) {
    i.out.LoadVector(0, i.operand(0) + at, i.shape.is_wide());
    i.out.Vector(op, i.shape.is_wide(), 0, 0, constant ? *constant : i.operand(1) + at);
  });
}

// The operand's lanes may be narrower.
bool Unary(const Instruction& i, VectorOp op, std::optional<uint8_t> immediate = {}) {
  return ForEachVector(i, [&](int at) {
    i.out.Vector(op, i.shape.is_wide(), 0, 0,
                 i.operand(0) + (at / i.shape.width * i.shape_of(0).width));
    if (immediate) i.out.Bytes({*immediate});
  });
}

// Takes each result both ways round, which settles the sign of zero, and then lets NaN through.
bool Extreme(const Instruction& i, uint8_t opcode, VectorOp join) {
  const bool wide = i.shape.is_wide();
  return ForEachVector(i, [&](int at) {
    i.out.LoadVector(1, i.operand(0) + at, wide);
    i.out.LoadVector(2, i.operand(1) + at, wide);
    i.out.Vector(OnFloats(i.shape, opcode), wide, 0, 1, Ymm(2));
    i.out.Vector(OnFloats(i.shape, opcode), wide, 3, 2, Ymm(1));
    i.out.Vector(join, wide, 0, 0, Ymm(3));
    for (const uint8_t source : {2, 1}) {
      i.out.Vector(OnFloats(i.shape, 0xc2), wide, 3, source, Ymm(source));
      i.out.Bytes({3});  // Unordered.
      i.out.Vector(kBlend, wide, 0, 0, Ymm(source));
      i.out.Bytes({3 << 4});
    }
  });
}

// From 64-bit lanes to 32-bit ones, which `compute(at)` leaves in the low half of register 0.
template <typename Compute>
bool Narrowing(const Instruction& i, const Compute& compute) {
  for (int at = 0; at < i.shape_of(0).bytes(); at += kVectorBytes) {
    compute(at);
    i.out.StoreVector(i.result + (at / 2), 0, false);
  }
  return true;
}

bool CompareFloats(const Instruction& i) {
  const LLVMRealPredicate predicate = LLVMGetFCmpPredicate(i.handle);
  constexpr std::array kPredicates = {LLVMRealOEQ, LLVMRealOLT, LLVMRealOLE, LLVMRealUNO,
                                      LLVMRealUNE};
  const auto* found =
      std::ranges::find(kPredicates, predicate == LLVMRealOGE ? LLVMRealOLE : predicate);
  if (found == kPredicates.end()) throw Declined();
  const unsigned first = predicate == LLVMRealOGE ? 1 : 0;
  const Shape source = i.shape_of(0);
  const auto compare = [&](int at) {
    i.out.LoadVector(0, i.operand(first) + at, source.is_wide());
    i.out.Vector(OnFloats(source, 0xc2), source.is_wide(), 0, 0, i.operand(1 - first) + at);
    i.out.Bytes({static_cast<uint8_t>(found - kPredicates.begin())});
  };
  if (source.width == 4) return ForEachVector(i, compare);
  const std::array<int32_t, 4> even = {0, 2, 4, 6};
  const Operand order =
      i.frame.Constant({reinterpret_cast<const char*>(even.data()), sizeof(even)});
  return Narrowing(i, [&](int at) {
    compare(at);
    i.out.LoadVector(1, order, true);
    i.out.Vector({k66, k0F38, 0x36}, true, 0, 1, Ymm(0));
  });
}

// All from "equal" and from signed "greater".
bool CompareIntegers(const Instruction& i) {
  const LLVMIntPredicate predicate = LLVMGetICmpPredicate(i.handle);
  const auto is_any = [&](auto... these) { return ((predicate == these) || ...); };
  const unsigned first = is_any(LLVMIntSLT, LLVMIntULT, LLVMIntSGE, LLVMIntUGE) ? 1 : 0;
  const bool wide = i.shape.is_wide();
  return ForEachVector(i, [&](int at) {
    for (const uint8_t side : {0, 1}) {
      i.out.LoadVector(side, i.operand(side ^ first) + at, wide);
      if (is_any(LLVMIntULT, LLVMIntULE, LLVMIntUGT, LLVMIntUGE)) {
        i.out.Vector(kBitXor, wide, side, side, i.frame.Repeated(1U << 31, 4));
      }
    }
    i.out.Vector({k66, k0F, static_cast<uint8_t>(is_any(LLVMIntEQ, LLVMIntNE) ? 0x76 : 0x66)}, wide,
                 0, 0, Ymm(1));
    if (is_any(LLVMIntNE, LLVMIntSLE, LLVMIntULE, LLVMIntSGE, LLVMIntUGE)) {
      i.out.Vector(kBitXor, wide, 0, 0, i.frame.Repeated(~0U, 4));
    }
  });
}

bool Choose(const Instruction& i) {
  if (i.shape_of(0).lanes != i.shape.lanes) throw Declined();
  const bool wide = i.shape.is_wide();
  return ForEachVector(i, [&](int at) {
    if (i.shape.width == 4) {
      i.out.LoadVector(1, i.operand(0) + at, wide);
    } else {
      i.out.Vector({k66, k0F38, 0x25}, wide, 1, 0, i.operand(0) + (at / 2));
    }
    i.out.LoadVector(0, i.operand(2) + at, wide);
    i.out.Vector(kBlend, wide, 0, 0, i.operand(1) + at);
    i.out.Bytes({1 << 4});
  });
}

bool MultiplyAdd(const Instruction& i) {
  const bool wide = i.shape.is_wide();
  return ForEachVector(i, [&](int at) {
    i.out.LoadVector(0, i.operand(0) + at, wide);
    i.out.LoadVector(1, i.operand(1) + at, wide);
    i.out.Vector({k66, k0F38, 0xa8, i.shape.width == 8}, wide, 0, 1, i.operand(2) + at);
  });
}

bool SelectOnFloats(const Instruction& i) {
  const uint64_t sign = uint64_t{1} << ((8 * i.shape.width) - 1);
  const VectorOp round = {k66, k0F3A, static_cast<uint8_t>(i.shape.width == 8 ? 9 : 8)};
  if (i.opcode == LLVMFAdd) return Binary(i, OnFloats(i.shape, 0x58));
  if (i.opcode == LLVMFMul) return Binary(i, OnFloats(i.shape, 0x59));
  if (i.opcode == LLVMFSub) return Binary(i, OnFloats(i.shape, 0x5c));
  if (i.opcode == LLVMFDiv) return Binary(i, OnFloats(i.shape, 0x5e));
  if (i.opcode == LLVMFNeg) return Binary(i, kBitXor, i.frame.Repeated(sign, i.shape.width));
  if (i.opcode == LLVMFPExt) return Unary(i, {kNone, k0F, 0x5a});
  if (i.opcode == LLVMFPTrunc) {
    return Narrowing(i, [&](int at) {
      i.out.Vector({k66, k0F, 0x5a}, i.shape_of(0).is_wide(), 0, 0, i.operand(0) + at);
    });
  }
  if (i.opcode == LLVMSIToFP && i.shape_of(0).width == 4) {
    return Unary(i, i.shape.width == 4 ? VectorOp{kNone, k0F, 0x5b} : VectorOp{kF3, k0F, 0xe6});
  }
  if (i.intrinsic == "fma") return MultiplyAdd(i);
  if (i.intrinsic == "fabs") return Binary(i, kBitAnd, i.frame.Repeated(~sign, i.shape.width));
  if (i.intrinsic == "sqrt") return Unary(i, OnFloats(i.shape, 0x51));
  if (i.intrinsic == "minimum") return Extreme(i, 0x5d, kBitOr);
  if (i.intrinsic == "maximum") return Extreme(i, 0x5f, kBitAnd);
  if (i.intrinsic == "nearbyint") return Unary(i, round, 8);
  if (i.intrinsic == "floor") return Unary(i, round, 9);
  return i.intrinsic == "ceil" && Unary(i, round, 10);
}

bool Extend(const Instruction& i) {
  const Shape source = i.shape_of(0);
  if (source.is_bool) {
    return i.shape.width == 4 &&
           Binary(i, kBitAnd, i.frame.Repeated(i.opcode == LLVMZExt ? 1 : ~0U, 4));
  }
  // The opcodes run through 8 to 16, 32 and 64 bits, 16 to 32 and 64, and 32 to 64.
  const int step = (source.width == 1   ? -1
                    : source.width == 2 ? 1
                                        : 2) +
                   std::countr_zero<unsigned>(i.shape.width);
  return Unary(i, {k66, k0F38, static_cast<uint8_t>((i.opcode == LLVMZExt ? 0x30 : 0x20) + step)});
}

bool SelectOnIntegers(const Instruction& i) {
  if (i.opcode == LLVMAnd) return Binary(i, kBitAnd);
  if (i.opcode == LLVMOr) return Binary(i, kBitOr);
  if (i.opcode == LLVMXor) return Binary(i, kBitXor);
  if (i.opcode == LLVMICmp)
    return i.shape_of(0).width == 4 && !i.shape_of(0).is_bool && CompareIntegers(i);
  if (i.shape.is_bool) return false;
  const int size = std::countr_zero<unsigned>(i.shape.width);
  if (i.opcode == LLVMAdd)
    return Binary(i, {k66, k0F, static_cast<uint8_t>(size == 3 ? 0xd4 : 0xfc + size)});
  if (i.opcode == LLVMSub) return Binary(i, {k66, k0F, static_cast<uint8_t>(0xf8 + size)});
  if (i.opcode == LLVMZExt || i.opcode == LLVMSExt) return Extend(i);
  if (i.shape.width < 4) return false;
  if (i.opcode == LLVMShl) return Binary(i, {k66, k0F38, 0x47, size == 3});
  if (i.opcode == LLVMLShr) return Binary(i, {k66, k0F38, 0x45, size == 3});
  if (i.shape.width > 4) return false;
  if (i.opcode == LLVMAShr) return Binary(i, {k66, k0F38, 0x46});
  if (i.opcode == LLVMMul) return Binary(i, {k66, k0F38, 0x40});
  if (i.opcode == LLVMFPToSI) return i.shape_of(0).width == 4 && Unary(i, {kF3, k0F, 0x5b});
  if (i.intrinsic == "smin") return Binary(i, {k66, k0F38, 0x39});
  if (i.intrinsic == "umin") return Binary(i, {k66, k0F38, 0x3b});
  if (i.intrinsic == "smax") return Binary(i, {k66, k0F38, 0x3d});
  return i.intrinsic == "umax" && Binary(i, {k66, k0F38, 0x3f});
}

}  // namespace

bool SelectVector(const Instruction& i) {
  if (i.opcode == LLVMFCmp) return CompareFloats(i);
  if (i.shape.width == 0 || (i.shape.lanes == 1 && !i.shape.is_float)) return false;
  if (i.opcode == LLVMSelect) return i.shape.width >= 4 && Choose(i);
  return i.shape.is_float ? SelectOnFloats(i) : SelectOnIntegers(i);
}

}  // namespace keel::codegen::quick
