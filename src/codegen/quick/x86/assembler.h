// Encodes the few x86-64 and AVX2 instructions that the quick tier uses.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string>

namespace keel::codegen::quick {

enum Register : uint8_t { kRax, kRcx, kRdx, kRbx, kRsp, kRbp, kRsi, kRdi };

// A register of either kind, or the memory at an offset from a general one.
struct Operand {
  uint8_t number = 0;
  bool is_memory = false;
  int32_t offset = 0;

  Operand operator+(int64_t bytes) const {
    return {number, is_memory, static_cast<int32_t>(offset + bytes)};
  }
  bool operator==(const Operand&) const = default;
};

constexpr Operand At(Register base, int32_t offset = 0) { return {base, true, offset}; }

// The low half of the opcode of a conditional jump, move or set.
enum Condition : uint8_t {
  // clang-format off
  kBelow = 2, kNotBelow, kEqual, kNotEqual, kNotAbove, kAbove,
  kLess = 12, kNotLess, kNotGreater, kGreater,
  // clang-format on
};

// In the manuals' terms: VEX.prefix.map.w opcode.
struct VectorOp {
  enum Prefix : uint8_t { kNone, k66, kF3, kF2 };
  enum Map : uint8_t { k0F = 1, k0F38, k0F3A };
  Prefix prefix = kNone;
  Map map = k0F;
  uint8_t opcode = 0;
  bool w = false;
};

class Assembler {
 public:
  int64_t position() const { return static_cast<int64_t>(code_.size()); }
  std::string& code() { return code_; }

  void Bytes(std::initializer_list<uint8_t> bytes) { code_.append(bytes.begin(), bytes.end()); }
  void Int32(int64_t value);
  void PatchInt32(int64_t at, int64_t value);

  // On 64 bits. `reg` is a register, or the extension of the opcode.
  void Wide(std::initializer_list<uint8_t> opcode, int reg, Operand operand);
  // Extends to 64 bits.
  void Load(Register target, Operand source, int bytes, bool is_signed = false);
  void Store(Operand target, Register source, int bytes);

  // On 32 bytes if `is_wide`, or else 16. `second` is 0 for an instruction without one.
  void Vector(VectorOp op, bool is_wide, int reg, int second, Operand last);
  void LoadVector(int target, Operand source, bool is_wide);
  void StoreVector(Operand target, int source, bool is_wide);
  // Touches exactly these bytes, and rax and vector register 7.
  void Copy(Operand target, Operand source, int64_t bytes);

  // Both return where the displacement is, for Land.
  int64_t Jump();
  int64_t JumpIf(Condition condition);
  void Land(int64_t displacement, int64_t target) {
    PatchInt32(displacement, target - displacement - 4);
  }

 private:
  void Encode(int reg, Operand operand);

  std::string code_;
};

}  // namespace keel::codegen::quick
