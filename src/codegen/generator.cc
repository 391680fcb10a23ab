#include "codegen/generator.h"

#include <algorithm>
#include <mutex>

#include "base/checksum.h"
#include "base/cost_model.h"
#include "base/status.h"
#include "codegen/llvm/emit_nest.h"
#include "codegen/tiered_code.h"
#include "lifecycle/contain.h"

namespace keel::codegen {
namespace {

using Code = std::shared_ptr<TieredCode>;

// Keeps what was used lately, in two generations. Programs hold on to their own code besides.
class RecentCode {
 public:
  Code Find(const std::string& key) {
    const std::scoped_lock lock(mutex_);
    if (const auto found = young_.find(key); found != young_.end()) return found->second;
    const auto found = old_.find(key);
    if (found == old_.end()) return nullptr;
    Code code = found->second;
    Remember(key, code);
    return code;
  }

  void Insert(const std::string& key, Code code) {
    const std::scoped_lock lock(mutex_);
    Remember(key, std::move(code));
  }

 private:
  static constexpr int64_t kGenerationBytes = int64_t{8} << 20;
  // Quick code keeps its source, for the day that it is optimised.
  static constexpr int64_t kSourceBytesPerKeyByte = 32;

  void Remember(const std::string& key, Code code) {
    if (young_bytes_ > kGenerationBytes) {
      old_ = std::exchange(young_, {});
      young_bytes_ = 0;
    }
    young_bytes_ += code->bytes() + (kSourceBytesPerKeyByte * std::ssize(key));
    young_[key] = std::move(code);
  }

  std::mutex mutex_;  // Guards the rest.
  absl::flat_hash_map<std::string, Code> young_;
  absl::flat_hash_map<std::string, Code> old_;
  int64_t young_bytes_ = 0;
};

RecentCode& Recent() {
  static auto* const recent = new RecentCode;
  return *recent;
}

class GeneratedKernel final : public runtime::Kernel {
 public:
  GeneratedKernel(const Traits& traits, Code code)
      : Kernel(traits),
        code_(std::move(code)),
        chunk_nanoseconds_(traits.nanoseconds / traits.chunks) {}

  absl::Status Run(const runtime::KernelCall& call, int64_t chunk) const override {
    code_->Warm(chunk_nanoseconds_, call.background);
    code_->Run(call.buffers, chunk);
    return absl::OkStatus();
  }

 private:
  Code code_;
  int64_t chunk_nanoseconds_;
};

class GeneratedLoop final : public runtime::NativeLoop {
 public:
  explicit GeneratedLoop(Code code) : code_(std::move(code)) {}

  int32_t Resume(const runtime::KernelCall& call, int32_t point, int32_t part) const override {
    const auto next =
        static_cast<int32_t>(code_->Run(call.buffers, (int64_t{part} << kPartShift) | point));
    // Both tiers have the same points, so a loop can change between them at a pause.
    code_->Warm(next == kFinished ? cost::kBetweenPauses / 4 : cost::kBetweenPauses,
                call.background);
    return next;
  }

 private:
  Code code_;
};

void EmitKernel(const LlvmBuilder& llvm, const LoopNest& nest) {
  std::vector<Value> buffers(nest.buffers.size());
  for (int64_t i = 0; i < std::ssize(buffers); ++i) buffers[i] = llvm.Buffer(i);
  EmitNest(llvm, nest, buffers, llvm.Number());
  LLVMBuildRet(llvm, llvm.Int(0));
}

}  // namespace

std::string_view Generator::StoredFor(const std::string& key) const {
  if (stored_ == nullptr) return {};
  const auto found = stored_->find(Checksum(key));
  return found != stored_->end() ? found->second : std::string_view();
}

Code Generator::Find(std::string key, const std::function<Code()>& make) {
  Code& code = code_[key];
  if (code != nullptr) return code;
  code = Recent().Find(key);
  if (code == nullptr || (!code->is_final() && !StoredFor(key).empty()))
    uncompiled_.emplace_back(std::move(key), code = make());
  return code;
}

std::shared_ptr<const runtime::Kernel> Generator::Add(std::shared_ptr<const LoopNest> nest) {
  const runtime::Kernel::Traits traits = {.chunks = nest->chunks(),
                                          .ordered = nest->has_ordered_chunks(),
                                          .nanoseconds = nest->nanoseconds};
  std::string key = "kernel";
  AppendKey(*nest, key);
  return std::make_shared<GeneratedKernel>(
      traits, Find(std::move(key), [&] {
        const auto emit = [nest](const LlvmBuilder& llvm) { EmitKernel(llvm, *nest); };
        return std::make_shared<TieredCode>(TieredCode::Source{emit, false, traits.nanoseconds});
      }));
}

std::shared_ptr<const runtime::NativeLoop> Generator::Add(NativeLoop loop) {
  std::string key = "loop";
  AppendKey(loop, key);
  return std::make_shared<GeneratedLoop>(Find(std::move(key), [&] {
    const int64_t nanoseconds = loop.nanoseconds;
    auto emit = [loop = std::move(loop)](const LlvmBuilder& llvm) { EmitNativeLoop(llvm, loop); };
    return std::make_shared<TieredCode>(TieredCode::Source{std::move(emit), true, nanoseconds});
  }));
}

absl::Status Generator::Finish(const ParallelFor& parallel_for) {
  // The longest first, so that the threads end together.
  std::ranges::sort(uncompiled_, std::greater{}, [](const auto& job) { return job.first.size(); });
  std::vector<absl::Status> outcomes(uncompiled_.size());
  parallel_for(std::ssize(uncompiled_), [&](int64_t i) {
    outcomes[i] = lifecycle::Contain([&] {
      const auto& [key, code] = uncompiled_[i];
      const std::string_view object = StoredFor(key);
      KEEL_RETURN_IF_ERROR(object.empty() ? code->Compile() : code->Load(object));
      Recent().Insert(key, code);
      return absl::OkStatus();
    });
  });
  uncompiled_.clear();
  for (const absl::Status& outcome : outcomes) KEEL_RETURN_IF_ERROR(outcome);
  return absl::OkStatus();
}

CodeSet Generator::AllCode() const {
  CodeSet all;
  for (const auto& [key, code] : code_) all.Add(Checksum(key), code);
  return all;
}

int64_t Generator::code_bytes() const {
  int64_t bytes = 0;
  for (const auto& [key, code] : code_) bytes += code->bytes();
  return bytes;
}

}  // namespace keel::codegen
