#include "codegen/quick/x86/assembler.h"

#include <algorithm>
#include <bit>
#include <cstring>

namespace keel::codegen::quick {

void Assembler::Int32(int64_t value) {
  code_.resize(code_.size() + 4);
  PatchInt32(position() - 4, value);
}

void Assembler::PatchInt32(int64_t at, int64_t value) {
  const auto narrow = static_cast<int32_t>(value);
  std::memcpy(code_.data() + at, &narrow, sizeof(narrow));
}

void Assembler::Encode(int reg, Operand operand) {
  const bool is_near = operand.offset >= INT8_MIN && operand.offset <= INT8_MAX;
  const int mode = !operand.is_memory ? 3 : is_near ? 1 : 2;
  code_ += static_cast<char>((mode << 6) | (reg << 3) | operand.number);
  if (!operand.is_memory) return;
  if (operand.number == kRsp) code_ += '\x24';
  is_near ? code_.push_back(static_cast<char>(operand.offset)) : Int32(operand.offset);
}

void Assembler::Wide(std::initializer_list<uint8_t> opcode, int reg, Operand operand) {
  Bytes({0x48});
  Bytes(opcode);
  Encode(reg, operand);
}

void Assembler::Load(Register target, Operand source, int bytes, bool is_signed) {
  if (bytes == 8) return Wide({0x8b}, target, source);
  if (bytes < 4) {
    return Wide({0x0f, static_cast<uint8_t>((is_signed ? 0xbe : 0xb6) + bytes - 1)}, target,
                source);
  }
  if (is_signed) return Wide({0x63}, target, source);
  Bytes({0x8b});
  Encode(target, source);
}

void Assembler::Store(Operand target, Register source, int bytes) {
  if (bytes == 8) return Wide({0x89}, source, target);
  if (bytes == 2) Bytes({0x66});
  Bytes({static_cast<uint8_t>(bytes == 1 ? 0x88 : 0x89)});
  Encode(source, target);
}

void Assembler::Vector(VectorOp op, bool is_wide, int reg, int second, Operand last) {
  Bytes({0xc4, static_cast<uint8_t>(0xe0 | op.map),
         static_cast<uint8_t>((op.w ? 0x80 : 0) | ((15 - second) << 3) | (is_wide ? 4 : 0) |
                              op.prefix),
         op.opcode});
  Encode(reg, last);
}

void Assembler::LoadVector(int target, Operand source, bool is_wide) {
  Vector({.opcode = 0x10}, is_wide, target, 0, source);
}

void Assembler::StoreVector(Operand target, int source, bool is_wide) {
  Vector({.opcode = 0x11}, is_wide, source, 0, target);
}

void Assembler::Copy(Operand target, Operand source, int64_t bytes) {
  for (int64_t at = 0; at < bytes;) {
    const auto piece =
        static_cast<int>(std::bit_floor<uint64_t>(std::min<int64_t>(bytes - at, 32)));
    if (piece >= 16) {
      LoadVector(7, source + at, piece == 32);
      StoreVector(target + at, 7, piece == 32);
    } else {
      Load(kRax, source + at, piece);
      Store(target + at, kRax, piece);
    }
    at += piece;
  }
}

int64_t Assembler::Jump() {
  Bytes({0xe9});
  Int32(0);
  return position() - 4;
}

int64_t Assembler::JumpIf(Condition condition) {
  Bytes({0x0f, static_cast<uint8_t>(0x80 | condition)});
  Int32(0);
  return position() - 4;
}

}  // namespace keel::codegen::quick
