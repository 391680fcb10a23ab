#include "delegate/child/partitioner.h"

namespace keel::remote {
namespace {

namespace partitioner = abi::partitioner;
using Step = AskPartitioner::Step;

struct ParentsPartitioner : partitioner::Callbacks {
  std::string name;
  Reporter* reporter;
};

// What the outputs point into.
struct Outcome {
  Partitioning answer;
  std::vector<partitioner::Text> operand_shardings;
  absl::Status status;
};

ShardedShape ShapeOf(const partitioner::Value& value) {
  return {value.shape.Copy(),
          value.has_sharding ? std::optional(value.sharding.Copy()) : std::nullopt};
}

// Fills in the header, and the result's sharding.
template <typename Args>
Outcome& Consult(partitioner::Callbacks* callbacks, Step step, Args& args, ShardedShape result) {
  const auto& relay = *static_cast<ParentsPartitioner*>(callbacks);
  AskPartitioner question = {relay.name,         step, args.header.version,
                             args.config.Copy(), {},   std::move(result)};
  if constexpr (requires { args.operands; })
    std::transform(args.operands, args.operands + args.count, std::back_inserter(question.operands),
                   ShapeOf);
  const absl::StatusOr<std::string> bytes = relay.reporter->Ask(std::move(question));
  const absl::StatusOr<Partitioning> answer =
      bytes.ok() ? Decode<Partitioning>(*bytes) : bytes.status();
  auto* outcome = new Outcome{answer.value_or(Partitioning{}), {}, answer.status()};
  const absl::string_view message = outcome->status.message();
  args.header = {args.header.version,
                 outcome,
                 [](void* it) { delete static_cast<Outcome*>(it); },
                 !answer.ok(),
                 static_cast<PJRT_Error_Code>(outcome->status.code()),
                 {message.data(), message.size()}};
  if (outcome->answer.result_sharding)
    args.result_sharding = partitioner::Text::Of(*outcome->answer.result_sharding);
  return *outcome;
}

void Partition(partitioner::Callbacks* callbacks, partitioner::PartitionArgs* args) {
  Outcome& outcome = Consult(callbacks, Step::kPartition, *args, ShapeOf(args->result));
  std::ranges::transform(outcome.answer.operand_shardings,
                         std::back_inserter(outcome.operand_shardings), partitioner::Text::Of);
  args->module = partitioner::Text::Of(outcome.answer.module);
  args->operand_shardings = outcome.operand_shardings.data();
}

void Infer(partitioner::Callbacks* callbacks, partitioner::InferArgs* args) {
  const Outcome& outcome = Consult(callbacks, Step::kInfer, *args, {args->result_shape.Copy()});
  args->has_result_sharding = outcome.answer.result_sharding.has_value();
}

void Propagate(partitioner::Callbacks* callbacks, partitioner::PropagateArgs* args) {
  Consult(callbacks, Step::kPropagate, *args,
          {args->result_shape.Copy(), args->result_sharding.Copy()});
}

}  // namespace

partitioner::Callbacks* NewPartitioner(const Partitioner& description, Reporter& reporter) {
  const auto destroy = [](partitioner::Callbacks* it) {
    delete static_cast<ParentsPartitioner*>(it);
  };
  return new ParentsPartitioner{
      {0, nullptr, destroy, Partition, Infer, Propagate, description.may_replicate_effects},
      description.name,
      &reporter};
}

}  // namespace keel::remote
