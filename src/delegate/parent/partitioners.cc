#include "delegate/parent/partitioners.h"

#include <map>
#include <mutex>

#include "abi/entry.h"
#include "abi/partitioner.h"
#include "absl/cleanup/cleanup.h"

namespace keel::remote {
namespace {

namespace partitioner = abi::partitioner;
using Bytes = partitioner::Text;

struct Partitioners {
  std::mutex mutex;                                    // Guards `all`.
  std::map<std::string, partitioner::Callbacks*> all;  // Null for those by batches.
};

Partitioners& ThePartitioners() {
  static auto* const partitioners = new Partitioners;
  return *partitioners;
}

template <bool kIsForBatches>
absl::Status RecordPartitioner(partitioner::RegisterArgs& args) {
  KEEL_ASSIGN(const auto name, abi::TextOf(args.name.data, args.name.size, "name"));
  const std::lock_guard lock(ThePartitioners().mutex);
  ThePartitioners().all[std::string(name)] = kIsForBatches ? nullptr : args.callbacks;
  return absl::OkStatus();
}

partitioner::Value ValueOf(const ShardedShape& value) {
  return {Bytes::Of(value.shape), value.sharding.has_value(),
          value.sharding ? Bytes::Of(*value.sharding) : Bytes{}};
}

template <typename Args, typename Read>
absl::StatusOr<Partitioning> Consult(partitioner::Callbacks& callbacks,
                                     void (*function)(partitioner::Callbacks*, Args*), Args args,
                                     const Read& read) {
  function(&callbacks, &args);
  const partitioner::Header& header = args.header;
  const absl::Cleanup clean_up = [&] {
    if (header.clean_up != nullptr) header.clean_up(header.data);
  };
  if (header.has_error) return abi::FailureOf(header.code, header.message.Copy());
  return read(args);
}

}  // namespace

void ServePartitioners(abi::Api& api) {
  static partitioner::Extension extension = {
      {sizeof(extension), PJRT_Extension_Type_Custom_Partitioner, api.extension_start},
      abi::Entry<RecordPartitioner<false>>,
      abi::Entry<RecordPartitioner<true>>};
  api.extension_start = &extension.base;
}

std::vector<Partitioner> RecordedPartitioners() {
  std::vector<Partitioner> list;
  const std::lock_guard lock(ThePartitioners().mutex);
  for (const auto& [name, callbacks] : ThePartitioners().all)
    list.push_back(
        {name, callbacks == nullptr, callbacks != nullptr && callbacks->may_replicate_effects});
  return list;
}

absl::StatusOr<Partitioning> RunPartitioner(const AskPartitioner& question) {
  std::unique_lock lock(ThePartitioners().mutex);
  const auto found = ThePartitioners().all.find(question.name);
  if (found == ThePartitioners().all.end() || found->second == nullptr)
    return Internal("the plugin has asked for a partitioner that is not registered");
  partitioner::Callbacks& callbacks = *found->second;
  lock.unlock();
  std::vector<partitioner::Value> operands;
  std::ranges::transform(question.operands, std::back_inserter(operands), ValueOf);
  const partitioner::Header header = {question.version};
  const partitioner::Value result = ValueOf(question.result);
  const Bytes config = Bytes::Of(question.config);
  switch (question.step) {
    case AskPartitioner::Step::kPartition:
      return Consult(callbacks, callbacks.partition,
                     {header, operands.size(), operands.data(), result, config},
                     [](const auto& out) {
                       Partitioning answer = {out.module.Copy(), {}, out.result_sharding.Copy()};
                       for (const Bytes& sharding : std::span(out.operand_shardings, out.count))
                         answer.operand_shardings.push_back(sharding.Copy());
                       return answer;
                     });
    case AskPartitioner::Step::kInfer:
      return Consult(callbacks, callbacks.infer,
                     {header, operands.size(), operands.data(), result.shape, config},
                     [](const auto& out) {
                       return out.has_result_sharding
                                  ? Partitioning{.result_sharding = out.result_sharding.Copy()}
                                  : Partitioning{};
                     });
    default:
      return Consult(callbacks, callbacks.propagate,
                     {header, config, result.shape, result.sharding}, [](const auto& out) {
                       return Partitioning{.result_sharding = out.result_sharding.Copy()};
                     });
  }
}

}  // namespace keel::remote
