// One LLVM module with one function under construction: a thin layer over LLVM's C API.
#pragma once

#include <llvm-c/Core.h>

#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "ir/type.h"

namespace keel::codegen {

using Value = LLVMValueRef;

// The function is `int64_t entry(void* const* buffers, int64_t number)`.
inline constexpr const char* kEntryName = "entry";

class LlvmBuilder {
 public:
  LlvmBuilder();
  ~LlvmBuilder();
  LlvmBuilder(const LlvmBuilder&) = delete;
  LlvmBuilder& operator=(const LlvmBuilder&) = delete;

  // NOLINTNEXTLINE(google-explicit-constructor): stands in for the builder in LLVM's functions.
  operator LLVMBuilderRef() const { return builder_; }
  LLVMModuleRef module() const { return module_; }

  // The function's arguments.
  Value Buffer(int64_t index) const;
  Value Number() const { return LLVMGetParam(function_, 1); }

  // One lane is a scalar, never a vector.
  LLVMTypeRef TypeOf(ir::ElementType element, int64_t lanes = 1) const;
  LLVMTypeRef PointerType() const { return LLVMPointerTypeInContext(context_, 0); }
  static int64_t Lanes(Value value);

  Value Int(int64_t value, ir::ElementType type = ir::ElementType::kI64) const;
  Value Bits(uint64_t bits, ir::ElementType type) const;
  // start, start + stride, ...
  Value Ramp(int64_t start, int64_t stride, int64_t lanes, ir::ElementType type) const;
  // Does nothing to a vector.
  Value Splat(Value value, int64_t lanes) const;
  // Lanes of `a`, then of `b`, which may be null. A negative entry is a lane that nobody needs.
  Value Shuffle(Value a, Value b, std::span<const int64_t> lanes) const;
  // `count` lanes from `first` on, of which those outside the value are zero.
  Value Window(Value value, int64_t first, int64_t count) const;
  // Whether any lane of bools is set, or is clear.
  Value Any(Value flags, bool is_set = true) const;
  Value Concatenate(Value a, Value b) const;
  // The first lane of each, then the second of each, and so on.
  Value Interleave(std::vector<Value> parts) const;

  Value Offset(Value pointer, ir::ElementType element, Value index) const;
  Value Load(LLVMTypeRef type, Value pointer) const;
  void Store(Value value, Value pointer) const;
  Value Intrinsic(std::string_view name, std::initializer_list<LLVMTypeRef> overloads,
                  std::initializer_list<Value> arguments) const;
  // A pure function of this process.
  Value CallSymbol(const std::string& name, LLVMTypeRef result, std::span<Value> arguments) const;

  LLVMBasicBlockRef NewBlock() const;
  LLVMBasicBlockRef block() const { return LLVMGetInsertBlock(builder_); }
  void Enter(LLVMBasicBlockRef block) const { LLVMPositionBuilderAtEnd(builder_, block); }
  void BranchRarely(Value condition, LLVMBasicBlockRef rare, LLVMBasicBlockRef usual) const;
  Value Phi(Value first, LLVMBasicBlockRef from) const;
  static void AddIncoming(Value phi, Value value, LLVMBasicBlockRef from);

 private:
  LLVMContextRef context_;
  LLVMModuleRef module_;
  LLVMBuilderRef builder_;
  Value function_;
};

}  // namespace keel::codegen
