// LLVM's code generator, set up once and used for many modules, by one thread at a time.
#pragma once

#include <llvm-c/Types.h>

#include <memory>
#include <string_view>

#include "codegen/target.h"

namespace keel::codegen {

class LlvmBackend {
 public:
  LlvmBackend() = default;
  virtual ~LlvmBackend() = default;
  LlvmBackend(const LlvmBackend&) = delete;
  LlvmBackend& operator=(const LlvmBackend&) = delete;

  // An object file, valid until the next call.
  virtual std::string_view EmitObject(LLVMModuleRef module, bool has_locals) = 0;
};

std::unique_ptr<LlvmBackend> MakeLlvmBackend(const Target& target);

}  // namespace keel::codegen
