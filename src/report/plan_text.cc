#include "report/plan_text.h"

#include <array>
#include <bit>

#include "absl/strings/str_join.h"
#include "base/status.h"
#include "base/units.h"

namespace keel::report {
namespace {

std::string DescribeAction(const runtime::Step& step) {
  if (const auto* call = std::get_if<runtime::KernelStep>(&step.action)) {
    const int64_t chunks = call->kernel->traits().chunks;
    return chunks > 1 ? Cat("kernel in ", chunks, " chunks") : "kernel";
  }
  if (const auto* copy = std::get_if<runtime::CopyStep>(&step.action)) {
    return Cat("copy of ", copy->bytes, " bytes");
  }
  if (const auto* jump = std::get_if<runtime::JumpStep>(&step.action)) {
    return Cat("jump to ", jump->target);
  }
  if (const auto* branch = std::get_if<runtime::BranchStep>(&step.action)) {
    return Cat("branch to ", absl::StrJoin(branch->targets, " or "));
  }
  if (const auto* loop = std::get_if<runtime::NativeLoopStep>(&step.action)) {
    const int32_t parts = loop->parts.count;
    return parts > 1 ? Cat("native loop in ", parts, " parts") : "native loop";
  }
  const auto* collective = &std::get<runtime::CollectiveStep>(step.action);
  // As XLA spells them, which is what people search a program's text for.
  constexpr std::array kNames = {"all-reduce", "all-gather",           "reduce-scatter",
                                 "all-to-all", "collective-broadcast", "collective-permute"};
  return Cat(kNames[static_cast<size_t>(collective->collective)], "(", collective->InputBytes(),
             " bytes)");
}

}  // namespace

std::string Describe(const runtime::Step& step) {
  return Cat(step.name, ir::At(step.location), ": ", DescribeAction(step));
}

std::string Describe(const runtime::Plan& plan) {
  std::string text = Cat(plan.name, ", with temporaries of ", FormatBytes(plan.arena_bytes), "\n");
  for (size_t i = 0; i < plan.steps.size(); ++i) {
    const int passed = std::countr_one(plan.steps[i].may_pass);
    text += Cat(i, " ", Describe(plan.steps[i]),
                passed > 0 ? Cat(", beside the last ", passed) : "", "\n");
  }
  return text;
}

}  // namespace keel::report
