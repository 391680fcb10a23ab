#include "library/ffi/custom_call.h"

#include <algorithm>
#include <atomic>
#include <span>

#include "absl/container/inlined_vector.h"
#include "base/arithmetic.h"
#include "base/cost_model.h"
#include "base/status.h"
#include "library/ffi/api.h"
#include "library/ffi/attributes.h"
#include "library/ffi/registry.h"

namespace keel::library {
namespace {

template <typename T>
using SmallList = absl::InlinedVector<T, 8>;

// Keel gives an element of 2 or 4 bits a byte. Handlers see them packed, the first in the low bits.
bool IsPacked(const ir::Type& type) {
  const int bits = ir::BitWidth(type.element);
  return bits == 2 || bits == 4;
}

// `packed` may be `elements`.
void Pack(const ir::Type& type, const uint8_t* elements, uint8_t* packed) {
  const int bits = ir::BitWidth(type.element);
  for (int64_t i = 0, count = type.elements(); i < count; ++i) {
    const int64_t shift = i * bits % 8;
    const int value = (elements[i] & ((1 << bits) - 1)) << shift;
    packed[i * bits / 8] = shift == 0 ? value : packed[i * bits / 8] | value;
  }
}

void UnpackInPlace(const ir::Type& type, uint8_t* data) {
  const int bits = ir::BitWidth(type.element);
  for (int64_t i = type.elements() - 1; i >= 0; --i)
    data[i] = (data[i * bits / 8] >> (i * bits % 8)) & ((1 << bits) - 1);
}

class HandlerKernel final : public runtime::Kernel {
 public:
  HandlerKernel(const CustomCallSpec& spec, const ffi::Handler& handler, ffi::Attributes attributes)
      : Kernel({.blocking = handler.blocking, .foreign = true, .nanoseconds = cost::kHandler}),
        handler_(handler),
        attributes_(std::move(attributes)),
        types_(spec.operands),
        operands_(std::ssize(spec.operands)) {
    types_.insert(types_.end(), spec.results.begin(), spec.results.end());
  }

  absl::Status Instantiate() {
    ffi::Context context;
    KEEL_RETURN_IF_ERROR(RunStages(context, SmallList<void*>(types_.size()),
                                   {{ffi::Stage::kInstantiate, handler_.instantiate}}));
    state_ = context.states.front();
    return absl::OkStatus();
  }

  absl::Status Run(const runtime::KernelCall& call, int64_t /*chunk*/) const override {
    SmallList<void*> addresses(call.buffers, call.buffers + types_.size());
    PackOperands(call, addresses);
    ffi::Context context = {.call = &call, .state_may_be_null = handler_.state_may_be_null};
    context.states.front() = state_;
    KEEL_RETURN_IF_ERROR(RunStages(context, addresses,
                                   {{ffi::Stage::kPrepare, handler_.prepare},
                                    {ffi::Stage::kInitialize, handler_.initialize},
                                    {ffi::Stage::kExecute, handler_.execute}}));
    for (int64_t i = operands_; i < std::ssize(types_); ++i) {
      if (IsPacked(types_[i])) UnpackInPlace(types_[i], static_cast<uint8_t*>(addresses[i]));
    }
    return absl::OkStatus();
  }

  // For the packed copies of operands.
  int64_t WorkspaceBytes() const {
    int64_t bytes = 0;
    for (int64_t i = 0; i < operands_; ++i) bytes = SaturatingAdd(bytes, PackedBytes(types_[i]));
    return bytes;
  }

 private:
  using Stage = std::pair<ffi::Stage, ffi::HandlerFunction>;

  static int64_t PackedBytes(const ir::Type& type) {
    return IsPacked(type) ? RoundUp(type.bytes(), runtime::kAlignment) : 0;
  }

  void PackOperands(const runtime::KernelCall& call, SmallList<void*>& addresses) const {
    const std::span<void* const> results(call.buffers + operands_, call.buffers + types_.size());
    int64_t used = 0;
    // Copies first: an operand that is also a result is then packed where it is.
    for (const bool in_place : {false, true}) {
      for (int64_t i = 0; i < operands_; ++i) {
        if (PackedBytes(types_[i]) == 0) continue;
        const bool is_result = std::ranges::find(results, call.buffers[i]) != results.end();
        if (is_result != in_place) continue;
        if (!in_place) addresses[i] = static_cast<uint8_t*>(call.buffers[types_.size()]) + used;
        used += PackedBytes(types_[i]);
        Pack(types_[i], static_cast<const uint8_t*>(call.buffers[i]),
             static_cast<uint8_t*>(addresses[i]));
      }
    }
  }

  absl::Status RunStages(ffi::Context& context, const SmallList<void*>& addresses,
                         std::initializer_list<Stage> stages) const {
    const int64_t results = std::ssize(types_) - operands_;
    SmallList<ffi::Tensor> tensors(types_.size());
    SmallList<void*> pointers;
    for (size_t i = 0; i < types_.size(); ++i) {
      const ir::Type& type = types_[i];
      tensors[i] = {.type = ffi::DataTypeOf(type.element),
                    .data = addresses[i],
                    .rank = type.rank(),
                    .dims = type.dims.data()};
      pointers.push_back(&tensors[i]);
    }
    SmallList<ffi::OperandKind> kinds(types_.size(), ffi::OperandKind::kBuffer);
    for (const auto& [stage, function] : stages) {
      if (function == nullptr) continue;
      KEEL_RETURN_IF_ERROR(ffi::Invoke(
          function,
          {.context = &context,
           .stage = stage,
           .arguments = {.size = operands_, .kinds = kinds.data(), .values = pointers.data()},
           .results = {.size = results,
                       .kinds = kinds.data(),
                       .values = pointers.data() + operands_},
           .attributes = attributes_.dictionary()}));
    }
    return absl::OkStatus();
  }

  ffi::Handler handler_;
  ffi::Attributes attributes_;
  std::vector<ir::Type> types_;  // Of the operands, then of the results.
  int64_t operands_;
  ffi::State state_;  // May point into the attributes, so it is destroyed first.
};

// What the reader seeds stablehlo.rng with: a key that this process has not used, and a counter.
class RandomStateKernel final : public runtime::Kernel {
 public:
  RandomStateKernel() : Kernel({}) {}

  absl::Status Run(const runtime::KernelCall& call, int64_t /*chunk*/) const override {
    static std::atomic<uint64_t> next_key = 0;
    auto* state = static_cast<uint64_t*>(call.buffers[0]);
    state[0] = next_key.fetch_add(1, std::memory_order_relaxed);
    state[1] = 0;
    return absl::OkStatus();
  }
};

// A configuration that is a plain string comes as one entry without a name.
absl::StatusOr<ffi::Attributes> AttributesOf(const ir::Config& config) {
  const auto* text = config.size() == 1 && config[0].name.empty()
                         ? std::get_if<std::string>(&config[0].value)
                         : nullptr;
  if (text == nullptr) return ffi::Attributes::From(config);
  if (text->empty() || *text == "{}") return ffi::Attributes::From({});
  return Unimplemented(
      "its backend_config is a string; Keel supports only the typed FFI, with a dictionary of "
      "attributes");
}

absl::StatusOr<Routine> CallOf(const CustomCallSpec& spec, const ffi::Handler& handler) {
  KEEL_RETURN_IF_ERROR(ffi::CheckVersion(handler.execute));
  KEEL_ASSIGN(ffi::Attributes attributes, AttributesOf(spec.config));
  auto kernel = std::make_shared<HandlerKernel>(spec, handler, std::move(attributes));
  KEEL_RETURN_IF_ERROR(kernel->Instantiate());
  return Routine{.phases = {kernel}, .workspace_bytes = kernel->WorkspaceBytes()};
}

}  // namespace

absl::StatusOr<Routine> CustomCall(const CustomCallSpec& spec) {
  if (spec.target == "keel.random_state" && spec.operands.empty() &&
      spec.results == std::vector<ir::Type>{{ir::ElementType::kU64, {2}}}) {
    return Routine{.phases = {std::make_shared<RandomStateKernel>()}};
  }
  const std::optional<ffi::Handler> handler = ffi::FindHandler(spec.target);
  if (!handler) {
    return Error(
        absl::StatusCode::kNotFound, "No FFI handler registered for ", spec.target,
        "; register one with jax.ffi.register_ffi_target(name, handler, platform=\"cpu\")");
  }
  absl::StatusOr<Routine> routine = CallOf(spec, *handler);
  if (!routine.ok()) return Annotate(routine.status(), Cat("custom call '", spec.target, "'"));
  return routine;
}

}  // namespace keel::library
