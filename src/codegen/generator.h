// Turns the nests and loops of one program into kernels. Equal ones share their code, within the
// program and with recent programs.
#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/status.h"
#include "codegen/llvm/native_loop.h"
#include "codegen/nest/loop_nest.h"
#include "runtime/plan/kernel.h"

namespace keel::codegen {

class TieredCode;

class Generator {
 public:
  using ParallelFor = std::function<void(int64_t, const std::function<void(int64_t)>&)>;

  // What these return may be run once Finish has succeeded. The nest is scheduled.
  std::shared_ptr<const runtime::Kernel> Add(std::shared_ptr<const LoopNest> nest);
  std::shared_ptr<const runtime::NativeLoop> Add(NativeLoop loop);

  absl::Status Finish(const ParallelFor& parallel_for);
  int64_t code_bytes() const;

 private:
  using Code = std::shared_ptr<TieredCode>;

  // `make` is called if no code has this key.
  Code Find(std::string key, const std::function<Code()>& make);

  absl::flat_hash_map<std::string, Code> code_;
  std::vector<std::pair<std::string, Code>> uncompiled_;
};

}  // namespace keel::codegen
