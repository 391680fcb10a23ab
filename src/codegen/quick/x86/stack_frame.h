// Where the quick tier keeps values: each in a slot on the stack, and constants in a pool at rbx.
//
// A slot is a whole number of vectors, so that an instruction may touch the lanes past the last. A
// bool is 32 bits that are all equal, which is what comparisons give and blends take.
#pragma once

#include <llvm-c/Core.h>

#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "codegen/quick/x86/assembler.h"

namespace keel::codegen::quick {

inline constexpr int kVectorBytes = 32;

// Thrown for what only LLVM can compile.
struct Declined {};

struct Shape {
  int lanes = 1;
  int width = 0;  // Of a lane, in bytes.
  bool is_float = false;
  bool is_bool = false;

  static Shape Of(LLVMTypeRef type);
  static Shape Of(LLVMValueRef value) { return Of(LLVMTypeOf(value)); }
  int bytes() const { return lanes * width; }
  bool is_wide() const { return bytes() > kVectorBytes / 2; }
};

class StackFrame {
 public:
  explicit StackFrame(LLVMValueRef function);

  // Of an argument, an instruction or a constant.
  Operand Of(LLVMValueRef value);
  Operand OfOperand(LLVMValueRef instruction, unsigned index) {
    return Of(LLVMGetOperand(instruction, index));
  }
  // Where a phi's predecessors leave its next value.
  Operand InboxOf(LLVMValueRef phi);
  Operand Reserve(int64_t bytes);
  Operand Constant(std::string bytes);
  // A whole vector of one value.
  Operand Repeated(uint64_t bits, int width);
  // Frees the slots of the operands that nothing later reads.
  void Retire(LLVMValueRef instruction);

  int64_t bytes() const { return bytes_; }
  const std::string& pool() const { return pool_; }

 private:
  Operand OfConstant(LLVMValueRef value);

  // None for a value that another block or a phi reads.
  absl::flat_hash_map<LLVMValueRef, LLVMValueRef> last_reader_;
  absl::flat_hash_map<LLVMValueRef, Operand> places_;
  absl::flat_hash_map<LLVMValueRef, Operand> inboxes_;
  absl::flat_hash_map<int64_t, std::vector<Operand>> free_by_size_;
  absl::flat_hash_map<std::string, Operand> constants_;
  std::string pool_;
  int64_t bytes_ = 0;
};

}  // namespace keel::codegen::quick
