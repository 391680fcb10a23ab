#include "runtime/testing.h"

#include <numeric>

#include "ir/strided_copy.h"
#include "runtime/memory/transfer.h"

namespace keel::runtime {
namespace {

class FunctionKernel : public Kernel {
 public:
  FunctionKernel(Body body, const Traits& traits) : Kernel(traits), body_(std::move(body)) {}
  absl::Status Run(const KernelCall& call, int64_t chunk) const override {
    return body_(call, chunk);
  }

 private:
  Body body_;
};

ir::Type IntsType(int64_t count) { return {ir::ElementType::kI32, {count}}; }

}  // namespace

Step KernelOf(Body body, std::vector<Slot> buffers, Kernel::Traits traits) {
  return {KernelStep{std::make_shared<FunctionKernel>(std::move(body), traits), std::move(buffers)},
          "kernel"};
}

Step HostCallOf(std::function<absl::Status()> body) {
  return KernelOf([body = std::move(body)](const KernelCall&, int64_t) { return body(); }, {},
                  {.blocking = true});
}

Step AddOne(Slot in, Slot out) {
  const auto add = [](const KernelCall& call, int64_t) {
    *Ints(call, 1) = *Ints(call, 0) + 1;
    return absl::OkStatus();
  };
  return KernelOf(add, {in, out});
}

Step CollectiveOf(Collective collective, std::vector<Numbers> groups, int64_t elements) {
  return {CollectiveStep{collective,
                         Reduction::kAdd,
                         std::move(groups),
                         {{kIn, kOut, ir::ElementType::kI32, elements}}},
          "all_reduce", std::make_shared<ir::SourceLine>(ir::SourceLine{"train.py", 12})};
}

Plan PlanOf(std::vector<Step> steps, int64_t inputs, int64_t outputs) {
  return {.name = "plan",
          .parameters = {{IntsType(inputs), "x"}},
          .outputs = {IntsType(outputs)},
          .steps = std::move(steps),
          .arena_bytes = 64,
          .largest_tensor = IntsType(outputs).ToString(),
          .largest_tensor_bytes = IntsType(outputs).bytes()};
}

Plan EndlessPlan() { return PlanOf({{JumpStep{0}}}); }

absl::Status Launched::Await() const { return result.done ? result.done->Await() : refusal; }

TestEngine::TestEngine(const Settings& settings, int64_t machine_bytes)
    : Engine(settings, machine_bytes) {
  EXPECT_TRUE(Start().ok());
}

Buffer* TestEngine::Put(int device, const Numbers& values) {
  const ir::Type type = IntsType(std::ssize(values));
  buffers_.push_back(
      CopyFromHost(*this, {device}, type, values.data(), ir::DenseByteStrides(type)).value());
  return buffers_.back().get();
}

std::shared_ptr<Executable> TestEngine::Load(Plan plan, int devices) {
  std::vector<int> ids(devices > 0 ? devices : settings().num_devices);
  std::iota(ids.begin(), ids.end(), 0);
  return Executable::Make(*this, std::make_shared<Plan>(std::move(plan)), ids).value();
}

Launched TestEngine::Run(const std::shared_ptr<Executable>& executable,
                         const std::vector<Buffer*>& arguments, std::optional<int> only_device) {
  std::vector<std::span<Buffer* const>> lists;
  lists.reserve(arguments.size());
  for (Buffer* const& argument : arguments) lists.emplace_back(&argument, 1);
  auto result = Execute(executable, {lists, only_device});
  if (!result.ok()) return {result.status()};
  return {absl::OkStatus(), *std::move(result)};
}

Launched TestEngine::Run(Plan plan) {
  std::vector<Buffer*> arguments(settings().num_devices);
  for (int d = 0; d < settings().num_devices; ++d) arguments[d] = Put(d, {d + 1});
  return Run(Load(std::move(plan)), arguments);
}

Numbers Read(const Buffer* buffer) {
  Numbers values(buffer->type().elements());
  const auto copied = CopyBytesToHost(*buffer, 0, buffer->bytes(), values.data());
  return copied.ok() && (!*copied || (*copied)->Await().ok()) ? values : Numbers();
}

testing::Matcher<absl::Status> Says(const std::string& text) {
  return testing::ResultOf([](const absl::Status& status) { return status.ToString(); },
                           testing::HasSubstr(text));
}

}  // namespace keel::runtime
