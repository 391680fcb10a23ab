#include "codegen/target.h"

#include <llvm-c/Core.h>
#include <llvm-c/TargetMachine.h>
#include <llvm/Config/llvm-config.h>

#include "base/isa.h"

namespace keel::codegen {
namespace {

#ifdef __aarch64__

// By its own name, a core would get SVE even where the kernel has turned that off.
Target Detect() {
  return {.cpu = "generic",
          .features = "+neon",
          .vector_registers = 32,
          .has_fma = true,
          .has_float_extremes = true};
}

#else

std::string Take(char* message) {
  std::string text = message;
  LLVMDisposeMessage(message);
  return text;
}

Target Detect() {
  Target target = {Take(LLVMGetHostCPUName()), Take(LLVMGetHostCPUFeatures())};
  if (UsableIsa() < HostIsa()) {
    target = UsableIsa() == Isa::kAvx2 ? Target{"x86-64-v3", "+avx2,+fma"} : Target{"x86-64", ""};
  }
  const auto has = [list = target.features + ","](const std::string& feature) {
    return list.find("+" + feature + ",") != std::string::npos;
  };
  target.has_fma = has("fma");
  if (has("avx2") && target.has_fma) target.vector_bits = 256;
  if (has("avx512vl") && has("avx512bw")) target.vector_bits = 512;
  if (target.vector_bits == 512) target.vector_registers = 32;
  return target;
}

#endif

}  // namespace

const char* LlvmVersion() { return LLVM_VERSION_STRING; }

const Target& HostTarget() {
  static const Target* const target = new Target(Detect());
  return *target;
}

}  // namespace keel::codegen
