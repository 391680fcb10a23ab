// Machine code for single instructions, from slots to a slot. No register carries a value from one
// instruction to the next.
#pragma once

#include <string_view>

#include "codegen/quick/x86/stack_frame.h"

namespace keel::codegen::quick {

struct Instruction {
  Instruction(LLVMValueRef handle, Assembler& out, StackFrame& frame);

  Operand operand(unsigned index) const { return frame.OfOperand(handle, index); }
  Shape shape_of(unsigned index) const { return Shape::Of(LLVMGetOperand(handle, index)); }

  LLVMValueRef handle;
  Assembler& out;
  StackFrame& frame;
  LLVMOpcode opcode;
  std::string_view intrinsic;  // "fma" for a call of llvm.fma.v8f32. Empty for anything else.
  Shape shape;
  Operand result;
};

// Each returns whether the instruction is one of its own.
// Arithmetic that AVX2 has for whole vectors, and all on floats.
bool SelectVector(const Instruction& instruction);
// Any other arithmetic, one lane at a time.
bool SelectLanes(const Instruction& instruction);
// Loads, stores, shuffles and calls.
bool SelectMovement(const Instruction& instruction);

void LeaveForPhi(Assembler& out, StackFrame& frame, LLVMValueRef phi, LLVMValueRef value);

}  // namespace keel::codegen::quick
