// A while loop with everything in it, to be emitted as one function.
#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "codegen/nest/loop_nest.h"

namespace keel::codegen {

// Numbers are places in the function's list of buffers.
struct Statement {
  enum class Kind : uint8_t {
    kNest,   // buffers: the nest's. It has one chunk, or one for each part of the loop.
    kCopy,   // buffers: source, target.
    kWhile,  // buffers: the bool that the condition leaves. regions: condition, body.
    kCase,   // buffers: an int32. regions: the branches.
  };

  Kind kind = Kind::kNest;
  std::vector<int> buffers;
  std::vector<int64_t> offsets;  // In bytes, into each of a nest's buffers.
  std::shared_ptr<const LoopNest> nest;
  std::vector<std::vector<Statement>> regions;
  bool is_cut = false;  // Each part of the loop does its share of this nest or copy.

  // For a loop that may run long: what one iteration takes, and what must outlast a pause before
  // its condition. 0 for a loop that is short enough to run through.
  int64_t iteration_nanoseconds = 0;
  std::vector<int> live;

  // Whether it writes to the buffer at this place in its list.
  bool Writes(size_t i) const {
    return kind == Kind::kNest ? nest->buffers[i].is_written : kind == Kind::kCopy && i == 1;
  }
};

struct NativeLoop {
  Statement root;  // A while that may pause.
  std::vector<int64_t> buffer_bytes;
  int64_t nanoseconds = 0;  // In all, with one trip for each loop whose count is unknown.
  int32_t parts = 1;
};

// A buffer up to this size that the loop writes lives on the stack, from where LLVM lifts it into
// registers.
inline constexpr int64_t kMaxLocalBytes = 64;
// The function's number has the part above the point.
inline constexpr int kPartShift = 32;

void AppendKey(const NativeLoop& loop, std::string& key);

class LlvmBuilder;
// The function takes and returns points, as runtime::NativeLoop::Resume does.
void EmitNativeLoop(const LlvmBuilder& llvm, const NativeLoop& loop);

}  // namespace keel::codegen
