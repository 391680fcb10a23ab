// LLVM's C API builds the whole pass pipeline again for each module, which costs as much as
// compiling a small kernel. Hence the C++ API here.

#include "codegen/llvm/backend.h"

#include <llvm-c/Core.h>
#include <llvm-c/Target.h>
#include <llvm-c/TargetMachine.h>
#include <llvm/IR/LegacyPassManager.h>
#include <llvm/IR/Module.h>
#include <llvm/Pass.h>
#include <llvm/Support/CommandLine.h>
#include <llvm/Support/raw_ostream.h>
#include <llvm/Target/TargetMachine.h>
#include <llvm/Transforms/Scalar.h>

#include <array>
#include <mutex>

#include "base/status.h"

namespace keel::codegen {
namespace {

// Passes that only redo what the emitter has done, or that find nothing in straight vector loops.
// This copy of LLVM is Keel's alone, so its options touch nobody else's.
constexpr std::array kOptions = {
    "keel",
    "-disable-lsr",
    "-disable-cgp",
    "-disable-constant-hoisting",
    "-disable-mergeicmps",
    "-disable-partial-libcall-inlining",
    "-disable-select-optimize",
    "-disable-early-ifcvt",
    "-disable-early-taildup",
    "-disable-tail-duplicate",
    "-disable-branch-fold",
    "-disable-machine-sink",
    "-disable-postra-machine-sink",
    "-disable-postra-machine-licm",
    "-disable-post-ra",
    "-disable-copyprop",
    "-disable-ssc",
    "-enable-misched=false",
    "-enable-post-misched=false",
    "-enable-shrink-wrap=false",
};

void InitializeLlvm() {
  static std::once_flag once;
  std::call_once(once, [] {
    LLVMInitializeNativeTarget();
    LLVMInitializeNativeAsmPrinter();
    // Another version of LLVM may lack some of them.
    const auto& known = llvm::cl::getRegisteredOptions();
    std::vector<const char*> options = {kOptions[0]};
    for (const llvm::StringRef option : kOptions) {
      if (known.contains(option.drop_front().split('=').first)) options.push_back(option.data());
    }
    llvm::cl::ParseCommandLineOptions(static_cast<int>(options.size()), options.data(), "",
                                      &llvm::nulls());
  });
}

std::unique_ptr<llvm::TargetMachine> MakeMachine(const Target& target) {
  char* triple = LLVMGetDefaultTargetTriple();
  LLVMTargetRef kind = nullptr;
  KEEL_CHECK(LLVMGetTargetFromTriple(triple, &kind, nullptr) == 0);
  LLVMTargetMachineRef machine =
      LLVMCreateTargetMachine(kind, triple, target.cpu.c_str(), target.features.c_str(),
                              LLVMCodeGenLevelLess, LLVMRelocPIC, LLVMCodeModelSmall);
  LLVMDisposeMessage(triple);
  return std::unique_ptr<llvm::TargetMachine>(reinterpret_cast<llvm::TargetMachine*>(machine));
}

class Backend final : public LlvmBackend {
 public:
  explicit Backend(const Target& target) : machine_(MakeMachine(target)), stream_(object_) {
    machine_->Options.AllowFPOpFusion = llvm::FPOpFusion::Strict;
    lift_locals_.add(llvm::createSROAPass());
    lift_locals_.add(llvm::createEarlyCSEPass());
    KEEL_CHECK(!machine_->addPassesToEmitFile(generate_, stream_, nullptr,
                                              llvm::CodeGenFileType::ObjectFile));
  }

  std::string_view EmitObject(LLVMModuleRef handle, bool has_locals) override {
    llvm::Module& module = *llvm::unwrap(handle);
    module.setDataLayout(machine_->createDataLayout());
    LLVMSetTarget(handle, machine_->getTargetTriple().str().c_str());
    if (has_locals) lift_locals_.run(module);
    object_.clear();
    generate_.run(module);
    return {object_.data(), object_.size()};
  }

 private:
  std::unique_ptr<llvm::TargetMachine> machine_;
  llvm::SmallVector<char, 0> object_;
  llvm::raw_svector_ostream stream_;
  llvm::legacy::PassManager lift_locals_;
  llvm::legacy::PassManager generate_;
};

}  // namespace

std::unique_ptr<LlvmBackend> MakeLlvmBackend(const Target& target) {
  InitializeLlvm();
  return std::make_unique<Backend>(target);
}

}  // namespace keel::codegen
