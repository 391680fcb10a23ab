// Loads and stores of one buffer, for each way in which lanes can lie in it. None touches memory
// outside the buffer: a lane that lies outside loads some arbitrary value.
#pragma once

#include <cstdint>

#include "codegen/llvm/builder.h"
#include "codegen/nest/loop_nest.h"

namespace keel::codegen {

// A strided load of more lanes is made of halves.
inline constexpr int64_t kMostInsertedLanes = 8;

class BufferAccess {
 public:
  BufferAccess(const LlvmBuilder& llvm, const Buffer& buffer, Value base);

  // The type in memory, where a bool is a byte.
  ir::ElementType stored() const { return stored_; }
  Value base() const { return base_; }

  // All lanes are inside, `stride` apart from `first` on. The stride may be negative.
  Value LoadStrided(Value first, int64_t stride, int64_t lanes) const;
  void Prefetch(Value first, int64_t lanes, int64_t bytes_ahead, bool is_soon_read) const;
  // Neighbouring lanes from the scalar `offset` on, which may reach past either end.
  Value LoadClipped(Value offset, int64_t lanes) const;
  // At a scalar or a vector of offsets.
  Value LoadAt(Value offsets, bool may_be_outside) const;

  // `mask`, if not null, says which lanes to write. The others may be written back unchanged.
  void StoreContiguous(Value first, Value value, Value mask) const;
  void StoreAt(Value offsets, Value value, Value mask) const;

 private:
  Value LoadMasked(Value offset, int64_t lanes) const;
  Value FromMemory(Value value) const;
  Value ToMemory(Value value) const;
  Value AllLanes(int64_t lanes) const;

  const LlvmBuilder& llvm_;
  Buffer buffer_;
  ir::ElementType stored_;
  Value base_;
};

}  // namespace keel::codegen
