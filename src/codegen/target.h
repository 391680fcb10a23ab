// The processor that code is generated for.
#pragma once

#include <string>

namespace keel::codegen {

struct Target {
  std::string cpu;
  std::string features;  // In LLVM's form: "+avx2,-sse4a".
  int vector_bits = 128;
  int vector_registers = 16;
  bool has_fma = false;
  bool has_float_extremes = false;  // One instruction, which keeps NaN and tells the zeros apart.
};

// This processor, as far as KEEL_MAX_ISA allows.
const Target& HostTarget();
const char* LlvmVersion();

}  // namespace keel::codegen
