#include "codegen/llvm/machine_code.h"

#include <llvm-c/Analysis.h>

#include <mutex>
#include <vector>

#include "base/log.h"
#include "base/status.h"
#include "codegen/llvm/backend.h"
#include "codegen/llvm/object_loader.h"

namespace keel::codegen {
namespace {

// A backend takes milliseconds to set up, so they are kept: as many as have ever been in use at
// once.
struct IdleBackends {
  std::mutex mutex;  // Guards `backends`.
  std::vector<std::unique_ptr<LlvmBackend>> backends;
};

IdleBackends& Idle() {
  static auto* const idle = new IdleBackends;
  return *idle;
}

std::unique_ptr<LlvmBackend> TakeBackend() {
  {
    const std::scoped_lock lock(Idle().mutex);
    if (!Idle().backends.empty()) {
      std::unique_ptr<LlvmBackend> backend = std::move(Idle().backends.back());
      Idle().backends.pop_back();
      return backend;
    }
  }
  return MakeLlvmBackend(HostTarget());
}

absl::Status LogAndVerify(LLVMModuleRef module) {
  char* text = LLVMPrintModuleToString(module);
  Log("llvm", text);
  LLVMDisposeMessage(text);
  const bool is_broken = LLVMVerifyModule(module, LLVMReturnStatusAction, &text) != 0;
  const absl::Status status =
      is_broken ? Internal("Keel made invalid LLVM IR: ", text) : absl::OkStatus();
  LLVMDisposeMessage(text);
  return status;
}

}  // namespace

absl::StatusOr<MachineCode> CompileModule(LLVMModuleRef module, bool has_locals) {
  if (LogIsOn("llvm")) KEEL_RETURN_IF_ERROR(LogAndVerify(module));
  std::unique_ptr<LlvmBackend> backend = TakeBackend();
  absl::StatusOr<MachineCode> code = LoadObject(backend->EmitObject(module, has_locals));
  const std::scoped_lock lock(Idle().mutex);
  Idle().backends.push_back(std::move(backend));
  return code;
}

}  // namespace keel::codegen
