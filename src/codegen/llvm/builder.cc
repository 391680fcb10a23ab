#include "codegen/llvm/builder.h"

#include <array>

#include "base/status.h"
#include "codegen/target.h"

namespace keel::codegen {

using ir::ElementType;

LlvmBuilder::LlvmBuilder()
    : context_(LLVMContextCreate()),
      module_(LLVMModuleCreateWithNameInContext("keel", context_)),
      builder_(LLVMCreateBuilderInContext(context_)) {
  std::array parameters = {PointerType(), TypeOf(ElementType::kI64)};
  function_ = LLVMAddFunction(module_, kEntryName,
                              LLVMFunctionType(parameters[1], parameters.data(), 2, 0));
  const std::string_view name = "nounwind";
  const unsigned kind = LLVMGetEnumAttributeKindForName(name.data(), name.size());
  LLVMAddAttributeAtIndex(function_, LLVMAttributeFunctionIndex,
                          LLVMCreateEnumAttribute(context_, kind, 0));
  Enter(NewBlock());
}

LlvmBuilder::~LlvmBuilder() {
  LLVMDisposeBuilder(builder_);
  LLVMDisposeModule(module_);
  LLVMContextDispose(context_);
}

Value LlvmBuilder::Buffer(int64_t index) const {
  return Load(PointerType(), Offset(LLVMGetParam(function_, 0), ElementType::kI64, Int(index)));
}

LLVMTypeRef LlvmBuilder::TypeOf(ElementType element, int64_t lanes) const {
  LLVMTypeRef scalar = nullptr;
  if (element == ElementType::kF32) {
    scalar = LLVMFloatTypeInContext(context_);
  } else if (element == ElementType::kF64) {
    scalar = LLVMDoubleTypeInContext(context_);
  } else {
    scalar = LLVMIntTypeInContext(context_, BitWidth(element));
  }
  return lanes == 1 ? scalar : LLVMVectorType(scalar, lanes);
}

int64_t LlvmBuilder::Lanes(Value value) {
  LLVMTypeRef type = LLVMTypeOf(value);
  return LLVMGetTypeKind(type) == LLVMVectorTypeKind ? LLVMGetVectorSize(type) : 1;
}

Value LlvmBuilder::Int(int64_t value, ElementType type) const {
  return Bits(static_cast<uint64_t>(value), type);
}

Value LlvmBuilder::Bits(uint64_t bits, ElementType type) const {
  const int width = BitWidth(type);
  const uint64_t kept = bits & (~uint64_t{0} >> (64 - width));
  return LLVMConstBitCast(LLVMConstInt(LLVMIntTypeInContext(context_, width), kept, 0),
                          TypeOf(type));
}

Value LlvmBuilder::Ramp(int64_t start, int64_t stride, int64_t lanes, ElementType type) const {
  std::vector<Value> values(lanes);
  for (int64_t lane = 0; lane < lanes; ++lane) {
    values[lane] = Bits(start + (static_cast<uint64_t>(stride) * lane), type);
  }
  return LLVMConstVector(values.data(), lanes);
}

Value LlvmBuilder::Splat(Value value, int64_t lanes) const {
  if (Lanes(value) == lanes) return value;
  if (LLVMIsConstant(value) != 0) {
    std::vector<Value> copies(lanes, value);
    return LLVMConstVector(copies.data(), lanes);
  }
  Value empty = LLVMGetPoison(LLVMVectorType(LLVMTypeOf(value), lanes));
  Value one = LLVMBuildInsertElement(builder_, empty, value, Int(0), "");
  return LLVMBuildShuffleVector(builder_, one, empty,
                                LLVMConstNull(TypeOf(ElementType::kI32, lanes)), "");
}

Value LlvmBuilder::Shuffle(Value a, Value b, std::span<const int64_t> lanes) const {
  std::vector<Value> mask;
  mask.reserve(lanes.size());
  for (const int64_t lane : lanes) {
    mask.push_back(lane < 0 ? LLVMGetPoison(TypeOf(ElementType::kI32))
                            : Int(lane, ElementType::kI32));
  }
  return LLVMBuildShuffleVector(builder_, a, b != nullptr ? b : LLVMGetPoison(LLVMTypeOf(a)),
                                LLVMConstVector(mask.data(), mask.size()), "");
}

Value LlvmBuilder::Window(Value value, int64_t first, int64_t count) const {
  const int64_t lanes = Lanes(value);
  if (first == 0 && count == lanes) return value;
  if (count == 1) return LLVMBuildExtractElement(builder_, value, Int(first), "");
  if (lanes == 1) {
    Value zeros = LLVMConstNull(LLVMVectorType(LLVMTypeOf(value), count));
    return LLVMBuildInsertElement(builder_, zeros, value, Int(-first), "");
  }
  std::vector<int64_t> picks(count);
  for (int64_t i = 0; i < count; ++i)
    picks[i] = first + i >= 0 && first + i < lanes ? first + i : lanes;
  return Shuffle(value, LLVMConstNull(LLVMTypeOf(value)), picks);
}

Value LlvmBuilder::Any(Value flags, bool is_set) const {
  // Where flags take whole lanes, LLVM would pack those of several registers in their order.
  const int64_t in_register = HostTarget().vector_bits / 32;
  int64_t lanes = Lanes(flags);
  if (HostTarget().vector_bits < 512 && lanes > in_register) {
    Value words = LLVMBuildSExt(builder_, flags, TypeOf(ElementType::kI32, lanes), "");
    for (; lanes > in_register && lanes % 2 == 0; lanes /= 2) {
      Value low = Window(words, 0, lanes / 2);
      words = LLVMBuildBinOp(builder_, is_set ? LLVMOr : LLVMAnd, low,
                             Window(words, lanes / 2, lanes / 2), "");
    }
    flags = LLVMBuildICmp(builder_, LLVMIntSLT, words, LLVMConstNull(LLVMTypeOf(words)), "");
  }
  if (!is_set) flags = LLVMBuildNot(builder_, flags, "");
  return lanes == 1 ? flags : Intrinsic("llvm.vector.reduce.or", {LLVMTypeOf(flags)}, {flags});
}

Value LlvmBuilder::Concatenate(Value a, Value b) const {
  return Shuffle(a, b, ir::Sequence(2 * Lanes(a)));
}

Value LlvmBuilder::Interleave(std::vector<Value> parts) const {
  const auto count = std::ssize(parts);
  const int64_t lanes = Lanes(parts[0]);
  if (count == 1) return parts[0];
  if (lanes == 1) {
    Value all = Splat(parts[0], count);
    for (int64_t i = 1; i < count; ++i)
      all = LLVMBuildInsertElement(builder_, all, parts[i], Int(i), "");
    return all;
  }
  // Pairing the halves takes a logarithmic number of rounds.
  if (count > 2 && count % 2 == 0) {
    for (int64_t i = 0; i < count / 2; ++i)
      parts[i] = Interleave({parts[i], parts[i + (count / 2)]});
    parts.resize(count / 2);
    return Interleave(std::move(parts));
  }
  while (parts.size() > 2) {
    std::vector<Value> joined;
    for (size_t i = 0; i < parts.size(); i += 2)
      joined.push_back(Concatenate(parts[i], parts[std::min(i + 1, parts.size() - 1)]));
    parts = std::move(joined);
  }
  std::vector<int64_t> picks(count * lanes);
  for (int64_t i = 0; i < std::ssize(picks); ++i) picks[i] = (i / count) + (i % count * lanes);
  return Shuffle(parts[0], parts[1], picks);
}

Value LlvmBuilder::Offset(Value pointer, ElementType element, Value index) const {
  if (Lanes(index) == 1 && LLVMIsNull(index) != 0) return pointer;
  return LLVMBuildGEP2(builder_, TypeOf(element), pointer, &index, 1, "");
}

Value LlvmBuilder::Load(LLVMTypeRef type, Value pointer) const {
  Value load = LLVMBuildLoad2(builder_, type, pointer, "");
  LLVMSetAlignment(load, 1);
  return load;
}

void LlvmBuilder::Store(Value value, Value pointer) const {
  LLVMSetAlignment(LLVMBuildStore(builder_, value, pointer), 1);
}

Value LlvmBuilder::Intrinsic(std::string_view name, std::initializer_list<LLVMTypeRef> overloads,
                             std::initializer_list<Value> arguments) const {
  const unsigned id = LLVMLookupIntrinsicID(name.data(), name.size());
  KEEL_CHECK(id != 0);
  std::vector<LLVMTypeRef> types = overloads;
  std::vector<Value> values = arguments;
  Value callee = LLVMGetIntrinsicDeclaration(module_, id, types.data(), types.size());
  return LLVMBuildCall2(builder_, LLVMGlobalGetValueType(callee), callee, values.data(),
                        values.size(), "");
}

Value LlvmBuilder::CallSymbol(const std::string& name, LLVMTypeRef result,
                              std::span<Value> arguments) const {
  std::vector<LLVMTypeRef> types;
  for (Value argument : arguments) types.push_back(LLVMTypeOf(argument));
  LLVMTypeRef type = LLVMFunctionType(result, types.data(), types.size(), 0);
  Value callee = LLVMGetNamedFunction(module(), name.c_str());
  if (callee == nullptr) callee = LLVMAddFunction(module(), name.c_str(), type);
  return LLVMBuildCall2(builder_, type, callee, arguments.data(), arguments.size(), "");
}

LLVMBasicBlockRef LlvmBuilder::NewBlock() const {
  return LLVMAppendBasicBlockInContext(context_, function_, "");
}

void LlvmBuilder::BranchRarely(Value condition, LLVMBasicBlockRef rare,
                               LLVMBasicBlockRef usual) const {
  const std::string_view tag = "branch_weights";
  std::array weights = {LLVMMDStringInContext2(context_, tag.data(), tag.size()),
                        LLVMValueAsMetadata(Int(1, ElementType::kI32)),
                        LLVMValueAsMetadata(Int(1 << 20, ElementType::kI32))};
  LLVMSetMetadata(LLVMBuildCondBr(builder_, condition, rare, usual),
                  LLVMGetMDKindIDInContext(context_, "prof", 4),
                  LLVMMetadataAsValue(context_, LLVMMDNodeInContext2(context_, weights.data(), 3)));
}

Value LlvmBuilder::Phi(Value first, LLVMBasicBlockRef from) const {
  Value phi = LLVMBuildPhi(builder_, LLVMTypeOf(first), "");
  AddIncoming(phi, first, from);
  return phi;
}

void LlvmBuilder::AddIncoming(Value phi, Value value, LLVMBasicBlockRef from) {
  LLVMAddIncoming(phi, &value, &from, 1);
}

}  // namespace keel::codegen
