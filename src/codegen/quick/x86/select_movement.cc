#include <algorithm>
#include <array>
#include <map>
#include <utility>

#include "base/arithmetic.h"
#include "codegen/quick/x86/selection.h"

namespace keel::codegen::quick {
namespace {

constexpr int64_t kMostBytesCopiedInline = 256;

// In whole vectors, which a later load of the same size finds without waiting for the cache.
void CopySlot(Assembler& out, Operand target, Operand source, const Shape& shape) {
  const bool in_general_register = shape.lanes == 1 && !shape.is_float;
  out.Copy(target, source,
           in_general_register ? shape.width : RoundUp(shape.bytes(), shape.is_wide() ? 32 : 16));
}

void CopyIn(const Instruction& i, Operand source) {
  const int bytes = i.shape.bytes();
  if ((bytes != 4 && bytes != 8) || (i.shape.lanes == 1 && !i.shape.is_float)) {
    return i.out.Copy(i.result, source, bytes);
  }
  i.out.Vector({VectorOp::k66, VectorOp::k0F, 0x6e, bytes == 8}, false, 0, 0, source);
  i.out.StoreVector(i.result, 0, false);
}

int64_t LaneNumber(const Instruction& i, unsigned operand) {
  LLVMValueRef index = LLVMGetOperand(i.handle, operand);
  if (LLVMIsAConstantInt(index) == nullptr) throw Declined();
  const int64_t lane = LLVMConstIntGetSExtValue(index);
  if (lane < 0 || lane >= i.shape_of(0).lanes) throw Declined();
  return lane;
}

void Insert(const Instruction& i) {
  const int64_t lane = LaneNumber(i, 2);
  const bool is_empty = LLVMIsUndef(LLVMGetOperand(i.handle, 0)) != 0;
  if (is_empty && lane == 0 && i.shape.width >= 4) {
    i.out.Vector({VectorOp::k66, VectorOp::k0F, 0x6e, i.shape.width == 8}, false, 0, 0,
                 i.operand(1));
    return i.out.StoreVector(i.result, 0, true);
  }
  if (!is_empty) CopySlot(i.out, i.result, i.operand(0), i.shape);
  i.out.Copy(i.result + (lane * i.shape.width), i.operand(1), i.shape.width);
}

// For each 4 bytes of one vector of the result, permutes the source vector that has them.
void ShuffleVector(const Instruction& i, int start) {
  struct Picks {
    std::array<int32_t, 8> words = {};
    uint8_t mask = 0;
  };
  std::map<std::pair<unsigned, int>, Picks> by_source;
  const int lanes = i.shape_of(0).lanes;
  for (int at = start; at < std::min(start + kVectorBytes, i.shape.bytes()); at += 4) {
    const int lane = LLVMGetMaskValue(i.handle, at / i.shape.width);
    if (lane < 0) continue;
    const int from = (lane % lanes * i.shape.width) + (at % i.shape.width);
    Picks& picks = by_source[{lane / lanes, from / kVectorBytes * kVectorBytes}];
    picks.words[(at - start) / 4] = from % kVectorBytes / 4;
    picks.mask |= 1 << ((at - start) / 4);
  }
  int target = 0;
  for (const auto& [source, picks] : by_source) {
    i.out.LoadVector(2, i.operand(source.first) + source.second, i.shape_of(0).is_wide());
    i.out.LoadVector(
        1, i.frame.Constant({reinterpret_cast<const char*>(picks.words.data()), kVectorBytes}),
        true);
    i.out.Vector({VectorOp::k66, VectorOp::k0F38, 0x36}, true, target, 1, {2});
    if (std::exchange(target, 1) == 0) continue;
    i.out.Vector({VectorOp::k66, VectorOp::k0F3A, 0x02}, true, 0, 0, {1});
    i.out.Bytes({picks.mask});
  }
  i.out.StoreVector(i.result + start, 0, true);
}

void Shuffle(const Instruction& i) {
  const int64_t width = i.shape.width;
  if (width >= 4) {
    for (int at = 0; at < i.shape.bytes(); at += kVectorBytes) ShuffleVector(i, at);
    return;
  }
  const int lanes = i.shape_of(0).lanes;
  for (int to = 0; to < i.shape.lanes; ++to) {
    const int lane = LLVMGetMaskValue(i.handle, to);
    if (lane >= 0)
      i.out.Copy(i.result + (to * width), i.operand(lane / lanes) + (lane % lanes * width), width);
  }
}

// The mask is the last argument of a scatter, and comes before the default value of a load.
void MaskedAccess(const Instruction& i) {
  const bool stores = i.intrinsic == "masked.scatter";
  const unsigned last = LLVMGetNumArgOperands(i.handle) - 1;
  const unsigned mask = stores ? last : last - 1;
  const Shape shape = stores ? i.shape_of(0) : i.shape;
  LLVMValueRef lanes_on = LLVMGetOperand(i.handle, mask);
  const bool all_on = lanes_on == LLVMConstAllOnes(LLVMTypeOf(lanes_on));
  if (!stores && !all_on) CopySlot(i.out, i.result, i.operand(last), shape);
  const bool is_contiguous = i.intrinsic == "masked.load";
  for (int64_t lane = 0; lane < shape.lanes; ++lane) {
    int64_t skip = 0;
    if (!all_on) {
      i.out.Load(kRax, i.operand(mask) + (4 * lane), 4);
      i.out.Wide({0x85}, kRax, {kRax});
      skip = i.out.JumpIf(kEqual);
    }
    const int64_t at = lane * shape.width;
    i.out.Load(kRsi, i.operand(stores ? 1 : 0) + (is_contiguous ? 0 : 8 * lane), 8);
    const Operand memory = At(kRsi) + (is_contiguous ? at : 0);
    stores ? i.out.Copy(memory, i.operand(0) + at, shape.width)
           : i.out.Copy(i.result + at, memory, shape.width);
    if (!all_on) i.out.Land(skip, i.out.position());
  }
}

void CopyMemory(const Instruction& i) {
  LLVMValueRef length = LLVMGetOperand(i.handle, 2);
  i.out.Load(kRdi, i.operand(0), 8);
  i.out.Load(kRsi, i.operand(1), 8);
  if (LLVMIsAConstantInt(length) != nullptr &&
      LLVMConstIntGetSExtValue(length) <= kMostBytesCopiedInline) {
    return i.out.Copy(At(kRdi), At(kRsi), LLVMConstIntGetSExtValue(length));
  }
  i.out.Load(kRcx, i.operand(2), 8);
  i.out.Bytes({0xf3, 0xa4});  // rep movsb
}

// Of the maths library, which takes and gives vectors.
void CallFunction(const Instruction& i) {
  if (!i.shape.is_float || i.shape.bytes() > kVectorBytes) throw Declined();
  for (unsigned argument = 0; argument < LLVMGetNumArgOperands(i.handle); ++argument) {
    i.out.LoadVector(static_cast<int>(argument), i.operand(argument), i.shape.is_wide());
  }
  if (!i.shape.is_wide()) i.out.Bytes({0xc5, 0xf8, 0x77});  // vzeroupper
  i.out.Wide({0xff}, 2, i.frame.Of(LLVMGetCalledValue(i.handle)));
  i.out.StoreVector(i.result, 0, i.shape.is_wide());
}

void Allocate(const Instruction& i) {
  LLVMTypeRef type = LLVMGetAllocatedType(i.handle);
  const bool is_bytes = LLVMGetTypeKind(type) == LLVMArrayTypeKind;
  const int64_t bytes =
      is_bytes ? static_cast<int64_t>(LLVMGetArrayLength2(type)) : Shape::Of(type).bytes();
  i.out.Wide({0x8d}, kRax, i.frame.Reserve(bytes));
  i.out.Store(i.result, kRax, 8);
}

}  // namespace

bool SelectMovement(const Instruction& i) {
  if (i.opcode == LLVMLoad) {
    i.out.Load(kRsi, i.operand(0), 8);
    CopyIn(i, At(kRsi));
  } else if (i.opcode == LLVMStore) {
    i.out.Load(kRdi, i.operand(1), 8);
    i.out.Copy(At(kRdi), i.operand(0), i.shape_of(0).bytes());
  } else if (i.opcode == LLVMPHI || i.opcode == LLVMBitCast) {
    CopySlot(i.out, i.result, i.opcode == LLVMPHI ? i.frame.InboxOf(i.handle) : i.operand(0),
             i.shape);
  } else if (i.opcode == LLVMExtractElement) {
    CopyIn(i, i.operand(0) + (LaneNumber(i, 1) * i.shape.width));
  } else if (i.opcode == LLVMInsertElement) {
    Insert(i);
  } else if (i.opcode == LLVMShuffleVector) {
    Shuffle(i);
  } else if (i.opcode == LLVMAlloca) {
    Allocate(i);
  } else if (i.intrinsic.starts_with("masked.")) {
    MaskedAccess(i);
  } else if (i.intrinsic == "memcpy") {
    CopyMemory(i);
  } else if (i.opcode == LLVMCall && i.intrinsic.empty()) {
    CallFunction(i);
  } else {
    return i.intrinsic == "prefetch";
  }
  return true;
}

void LeaveForPhi(Assembler& out, StackFrame& frame, LLVMValueRef phi, LLVMValueRef value) {
  CopySlot(out, frame.InboxOf(phi), frame.Of(value), Shape::Of(phi));
}

}  // namespace keel::codegen::quick
