#include "codegen/llvm/native_loop.h"

#include "base/cost_model.h"
#include "codegen/llvm/builder.h"
#include "codegen/llvm/emit_nest.h"
#include "runtime/plan/kernel.h"

namespace keel::codegen {
namespace {

using ir::ElementType;

class LoopEmitter {
 public:
  LoopEmitter(const LlvmBuilder& llvm, const NativeLoop& loop)
      : llvm_(llvm), loop_(loop), locals_(loop.buffer_bytes.size()), entry_(llvm.block()) {}

  void Emit() {
    fuel_ = LLVMBuildAlloca(llvm_, llvm_.TypeOf(ElementType::kI64), "");
    MakeLocals(loop_.root);
    point_ = llvm_.Number();
    if (loop_.parts > 1) {
      part_ = LLVMBuildLShr(llvm_, point_, llvm_.Int(kPartShift), "");
      point_ = LLVMBuildAnd(llvm_, point_, llvm_.Int(INT32_MAX), "");
    }
    llvm_.Store(llvm_.Int(cost::kBetweenPauses), fuel_);
    EmitStatement(loop_.root);
    Transfer(loop_.root.live, false);
    LLVMBuildRet(llvm_, llvm_.Int(runtime::NativeLoop::kFinished));
  }

 private:
  void MakeLocals(const Statement& statement) {
    for (size_t i = 0; i < statement.buffers.size(); ++i) {
      const int buffer = statement.buffers[i];
      const int64_t bytes = loop_.buffer_bytes[buffer];
      if (statement.Writes(i) && bytes <= kMaxLocalBytes && locals_[buffer] == nullptr) {
        locals_[buffer] =
            LLVMBuildAlloca(llvm_, LLVMArrayType2(llvm_.TypeOf(ElementType::kU8), bytes), "");
        LLVMSetAlignment(locals_[buffer], 16);
      }
    }
    for (const auto& region : statement.regions) {
      for (const Statement& inner : region) MakeLocals(inner);
    }
  }

  // Loaded where it is used: there are more buffers than registers.
  Value Address(int buffer) const {
    return locals_[buffer] != nullptr ? locals_[buffer] : llvm_.Buffer(buffer);
  }

  void EmitCopy(const Statement& copy) const {
    const int64_t bytes = loop_.buffer_bytes[copy.buffers[1]] / (copy.is_cut ? loop_.parts : 1);
    Value start = copy.is_cut ? LLVMBuildMul(llvm_, part_, llvm_.Int(bytes), "") : llvm_.Int(0);
    const auto share = [&](int i) {
      return llvm_.Offset(Address(copy.buffers[i]), ElementType::kU8, start);
    };
    Value source = share(0);
    Copy(source, share(1), bytes);
  }

  void Copy(Value source, Value target, int64_t bytes) const {
    LLVMBuildMemCpy(llvm_, target, 1, source, 1, llvm_.Int(bytes));
  }

  void Transfer(const std::vector<int>& buffers, bool inwards) const {
    for (const int buffer : buffers) {
      if (locals_[buffer] == nullptr) continue;
      Value memory = llvm_.Buffer(buffer);
      Copy(inwards ? memory : locals_[buffer], inwards ? locals_[buffer] : memory,
           loop_.buffer_bytes[buffer]);
    }
  }

  void EmitRegion(const std::vector<Statement>& region) {
    for (const Statement& statement : region) EmitStatement(statement);
  }

  void EmitStatement(const Statement& statement) {
    switch (statement.kind) {
      case Statement::Kind::kNest: {
        std::vector<Value> buffers;
        buffers.reserve(statement.buffers.size());
        for (size_t i = 0; i < statement.buffers.size(); ++i) {
          buffers.push_back(llvm_.Offset(Address(statement.buffers[i]), ElementType::kU8,
                                         llvm_.Int(statement.offsets[i])));
        }
        EmitNest(llvm_, *statement.nest, buffers, statement.is_cut ? part_ : llvm_.Int(0));
        break;
      }
      case Statement::Kind::kCopy:
        EmitCopy(statement);
        break;
      case Statement::Kind::kWhile:
        EmitWhile(statement);
        break;
      case Statement::Kind::kCase:
        EmitCase(statement);
        break;
    }
  }

  // Returns the number of a new point at which the function can take up the loop.
  int64_t AddPoint(const Statement& loop, LLVMBasicBlockRef condition) {
    LLVMBasicBlockRef resume = llvm_.NewBlock();
    if (points_ == 0) {
      llvm_.Enter(entry_);
      dispatch_ = LLVMBuildSwitch(llvm_, point_, resume, 0);
    } else {
      LLVMAddCase(dispatch_, llvm_.Int(points_), resume);
    }
    llvm_.Enter(resume);
    Transfer(loop.live, true);
    LLVMBuildBr(llvm_, condition);
    return points_++;
  }

  void EmitWhile(const Statement& loop) {
    LLVMBasicBlockRef condition = llvm_.NewBlock();
    if (&loop != &loop_.root) LLVMBuildBr(llvm_, condition);
    const bool may_pause = loop.iteration_nanoseconds > 0;
    const int64_t point = may_pause ? AddPoint(loop, condition) : 0;

    llvm_.Enter(condition);
    EmitRegion(loop.regions[0]);
    Value flag = llvm_.Load(llvm_.TypeOf(ElementType::kU8), Address(loop.buffers[0]));
    LLVMBasicBlockRef body = llvm_.NewBlock();
    LLVMBasicBlockRef after = llvm_.NewBlock();
    LLVMBuildCondBr(llvm_, LLVMBuildIsNotNull(llvm_, flag, ""), body, after);

    llvm_.Enter(body);
    EmitRegion(loop.regions[1]);
    if (may_pause) {
      Value fuel = LLVMBuildSub(llvm_, llvm_.Load(llvm_.TypeOf(ElementType::kI64), fuel_),
                                llvm_.Int(loop.iteration_nanoseconds), "");
      llvm_.Store(fuel, fuel_);
      LLVMBasicBlockRef pause = llvm_.NewBlock();
      llvm_.BranchRarely(LLVMBuildICmp(llvm_, LLVMIntSLT, fuel, llvm_.Int(0), ""), pause,
                         condition);
      llvm_.Enter(pause);
      Transfer(loop.live, false);
      LLVMBuildRet(llvm_, llvm_.Int(point));
    } else {
      LLVMBuildBr(llvm_, condition);
    }
    llvm_.Enter(after);
  }

  void EmitCase(const Statement& choice) {
    const size_t count = choice.regions.size();
    std::vector<LLVMBasicBlockRef> branches(count);
    for (auto& branch : branches) branch = llvm_.NewBlock();
    Value selector = llvm_.Load(llvm_.TypeOf(ElementType::kI32), Address(choice.buffers[0]));
    Value dispatch = LLVMBuildSwitch(llvm_, selector, branches.back(), count - 1);
    LLVMBasicBlockRef after = llvm_.NewBlock();
    for (size_t i = 0; i < count; ++i) {
      if (i + 1 < count) LLVMAddCase(dispatch, llvm_.Bits(i, ElementType::kI32), branches[i]);
      llvm_.Enter(branches[i]);
      EmitRegion(choice.regions[i]);
      LLVMBuildBr(llvm_, after);
    }
    llvm_.Enter(after);
  }

  const LlvmBuilder& llvm_;
  const NativeLoop& loop_;
  std::vector<Value> locals_;
  LLVMBasicBlockRef entry_;
  Value point_ = nullptr;
  Value part_ = nullptr;
  Value fuel_ = nullptr;
  Value dispatch_ = nullptr;
  int64_t points_ = 0;
};

void AppendKey(const Statement& statement, std::string& key) {
  codegen::AppendKey(static_cast<int64_t>(statement.kind), key);
  codegen::AppendKey(statement.iteration_nanoseconds, key);
  codegen::AppendKey(statement.is_cut ? 1 : 0, key);
  for (const auto* list : {&statement.buffers, &statement.live}) {
    codegen::AppendKey(std::ssize(*list), key);
    for (const int buffer : *list) codegen::AppendKey(buffer, key);
  }
  for (const int64_t offset : statement.offsets) codegen::AppendKey(offset, key);
  if (statement.nest != nullptr) codegen::AppendKey(*statement.nest, key);
  codegen::AppendKey(std::ssize(statement.regions), key);
  for (const auto& region : statement.regions) {
    codegen::AppendKey(std::ssize(region), key);
    for (const Statement& inner : region) AppendKey(inner, key);
  }
}

}  // namespace

void AppendKey(const NativeLoop& loop, std::string& key) {
  AppendKey(std::ssize(loop.buffer_bytes), key);
  for (const int64_t bytes : loop.buffer_bytes) AppendKey(bytes, key);
  AppendKey(loop.parts, key);
  AppendKey(loop.root, key);
}

void EmitNativeLoop(const LlvmBuilder& llvm, const NativeLoop& loop) {
  LoopEmitter(llvm, loop).Emit();
}

}  // namespace keel::codegen
