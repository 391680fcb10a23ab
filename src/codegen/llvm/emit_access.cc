#include "codegen/llvm/emit_access.h"

#include <llvm/Config/llvm-config.h>

#include <algorithm>

namespace keel::codegen {
namespace {

using ir::ElementType;

// Calls one of LLVM's masked accesses, which took an alignment before the mask until version 22.
Value Masked(const LlvmBuilder& llvm, const char* name, LLVMTypeRef data, Value stored,
             Value address, Value mask) {
  const std::initializer_list<LLVMTypeRef> types = {data, LLVMTypeOf(address)};
#if LLVM_VERSION_MAJOR >= 22
  if (stored != nullptr) return llvm.Intrinsic(name, types, {stored, address, mask});
  return llvm.Intrinsic(name, types, {address, mask, LLVMConstNull(data)});
#else
  Value alignment = llvm.Int(1, ElementType::kI32);
  if (stored != nullptr) return llvm.Intrinsic(name, types, {stored, address, alignment, mask});
  return llvm.Intrinsic(name, types, {address, alignment, mask, LLVMConstNull(data)});
#endif
}

}  // namespace

BufferAccess::BufferAccess(const LlvmBuilder& llvm, const Buffer& buffer, Value base)
    : llvm_(llvm),
      buffer_(buffer),
      stored_(buffer.carrier == ElementType::kBool ? ElementType::kU8 : buffer.carrier),
      base_(base) {}

Value BufferAccess::FromMemory(Value value) const {
  if (buffer_.carrier != ElementType::kBool) return value;
  return LLVMBuildICmp(llvm_, LLVMIntNE, value, LLVMConstNull(LLVMTypeOf(value)), "");
}

Value BufferAccess::ToMemory(Value value) const {
  if (buffer_.carrier != ElementType::kBool) return value;
  return LLVMBuildZExt(llvm_, value, llvm_.TypeOf(stored_, LlvmBuilder::Lanes(value)), "");
}

Value BufferAccess::AllLanes(int64_t lanes) const {
  return LLVMConstAllOnes(llvm_.TypeOf(ElementType::kBool, lanes));
}

Value BufferAccess::LoadStrided(Value first, int64_t stride, int64_t lanes) const {
  LLVMTypeRef type = llvm_.TypeOf(stored_, lanes);
  if (stride == 1 || lanes == 1) return FromMemory(llvm_.Load(type, first));
  if (lanes > kMostInsertedLanes) {
    const int64_t half = lanes / 2;
    return llvm_.Concatenate(
        LoadStrided(first, stride, half),
        LoadStrided(llvm_.Offset(first, stored_, llvm_.Int(half * stride)), stride, half));
  }

  // Faster than a gather, which must take its addresses out of a vector.
  Value result = LLVMGetPoison(type);
  for (int64_t lane = 0; lane < lanes; ++lane) {
    Value one =
        llvm_.Load(llvm_.TypeOf(stored_), llvm_.Offset(first, stored_, llvm_.Int(lane * stride)));
    result = LLVMBuildInsertElement(llvm_, result, one, llvm_.Int(lane, ElementType::kI32), "");
  }
  return FromMemory(result);
}

void BufferAccess::Prefetch(Value first, int64_t lanes, int64_t bytes_ahead,
                            bool is_soon_read) const {
  constexpr int64_t kLineBytes = 64;
  const auto number = [&](int value) { return llvm_.Int(value, ElementType::kI32); };
  for (int64_t at = 0; at < lanes * ByteWidth(stored_); at += kLineBytes) {
    // For reading, into every level of the cache or all but the first, as data.
    llvm_.Intrinsic("llvm.prefetch", {llvm_.PointerType()},
                    {llvm_.Offset(first, ElementType::kU8, llvm_.Int(bytes_ahead + at)), number(0),
                     number(is_soon_read ? 3 : 2), number(1)});
  }
}

Value BufferAccess::LoadClipped(Value offset, int64_t lanes) const {
  LLVMTypeRef type = llvm_.TypeOf(stored_, lanes);
  if (LLVMIsAConstantInt(offset) != nullptr) {
    // A plain load lets a small buffer stay in registers.
    const int64_t wanted = LLVMConstIntGetSExtValue(offset);
    if (wanted >= buffer_.length || wanted <= -lanes) return FromMemory(LLVMConstNull(type));
    const int64_t start = std::max<int64_t>(wanted, 0);
    const int64_t count = std::min(wanted + lanes, buffer_.length) - start;
    Value inside =
        llvm_.Load(llvm_.TypeOf(stored_, count), llvm_.Offset(base_, stored_, llvm_.Int(start)));
    return FromMemory(llvm_.Window(inside, wanted - start, lanes));
  }
  if (buffer_.length < 8 * lanes) return FromMemory(LoadMasked(offset, lanes));

  // Only the first and the last few vectors reach past the buffer.
  LLVMBasicBlockRef edge = llvm_.NewBlock();
  LLVMBasicBlockRef middle = llvm_.NewBlock();
  LLVMBasicBlockRef after = llvm_.NewBlock();
  llvm_.BranchRarely(
      LLVMBuildICmp(llvm_, LLVMIntUGT, offset, llvm_.Int(buffer_.length - lanes), ""), edge,
      middle);
  llvm_.Enter(edge);
  Value masked = LoadMasked(offset, lanes);
  LLVMBuildBr(llvm_, after);
  llvm_.Enter(middle);
  Value whole = llvm_.Load(type, llvm_.Offset(base_, stored_, offset));
  LLVMBuildBr(llvm_, after);
  llvm_.Enter(after);
  Value loaded = llvm_.Phi(masked, edge);
  LlvmBuilder::AddIncoming(loaded, whole, middle);
  return FromMemory(loaded);
}

Value BufferAccess::LoadMasked(Value offset, int64_t lanes) const {
  // A masked load from an unmapped page is slow even with no lane set, so stay near the buffer.
  Value last = LLVMBuildAdd(llvm_, offset, llvm_.Int(lanes - 1), "");
  Value touches = LLVMBuildICmp(llvm_, LLVMIntULT, last, llvm_.Int(buffer_.length + lanes - 1), "");
  Value start = LLVMBuildSelect(llvm_, touches, offset, llvm_.Int(0), "");
  const ElementType width =
      buffer_.length + lanes < INT32_MAX ? ElementType::kI32 : ElementType::kI64;
  Value first = llvm_.Splat(LLVMBuildIntCast2(llvm_, start, llvm_.TypeOf(width), 1, ""), lanes);
  Value each = LLVMBuildAdd(llvm_, first, llvm_.Ramp(0, 1, lanes, width), "");
  Value mask = LLVMBuildICmp(llvm_, LLVMIntULT, each,
                             llvm_.Splat(llvm_.Int(buffer_.length, width), lanes), "");
  return Masked(llvm_, "llvm.masked.load", llvm_.TypeOf(stored_, lanes), nullptr,
                llvm_.Offset(base_, stored_, start), mask);
}

Value BufferAccess::LoadAt(Value offsets, bool may_be_outside) const {
  const int64_t lanes = LlvmBuilder::Lanes(offsets);
  if (may_be_outside) {
    LLVMTypeRef type = LLVMTypeOf(offsets);
    Value last = LLVMConstInt(lanes == 1 ? type : LLVMGetElementType(type), buffer_.length - 1, 0);
    Value inside = LLVMBuildICmp(llvm_, LLVMIntULT, offsets, llvm_.Splat(last, lanes), "");
    offsets = LLVMBuildSelect(llvm_, inside, offsets, llvm_.Splat(last, lanes), "");
  }
  LLVMTypeRef type = llvm_.TypeOf(stored_, lanes);
  Value addresses = llvm_.Offset(base_, stored_, offsets);
  if (lanes == 1) return FromMemory(llvm_.Load(type, addresses));
  return FromMemory(Masked(llvm_, "llvm.masked.gather", type, nullptr, addresses, AllLanes(lanes)));
}

void BufferAccess::StoreContiguous(Value first, Value value, Value mask) const {
  value = ToMemory(value);
  if (mask != nullptr) {
    value = LLVMBuildSelect(llvm_, mask, value, llvm_.Load(LLVMTypeOf(value), first), "");
  }
  llvm_.Store(value, first);
}

void BufferAccess::StoreAt(Value offsets, Value value, Value mask) const {
  value = ToMemory(value);
  Masked(llvm_, "llvm.masked.scatter", LLVMTypeOf(value), value,
         llvm_.Offset(base_, stored_, offsets),
         mask != nullptr ? mask : AllLanes(LlvmBuilder::Lanes(value)));
}

}  // namespace keel::codegen
