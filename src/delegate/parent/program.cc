#include "delegate/parent/program.h"

#include <algorithm>

#include "delegate/parent/buffer.h"
#include "delegate/parent/custom_calls.h"
#include "delegate/parent/soundness.h"
#include "delegate/signature.h"

namespace keel::remote {
namespace {

using lifecycle::FaultSite;

RemoteBuffer* AsRemote(PJRT_Buffer* buffer) { return static_cast<RemoteBuffer*>(buffer); }

// A token orders effects. If it passed failures on, one would end all later effects of its kind.
bool IsSpoiltToken(const RemoteBuffer& buffer) {
  const Whereabouts& remote = buffer.remote();
  return buffer.IsToken() && (remote.link->is_lost() || (remote.producer->done.ready() &&
                                                         !remote.producer->done.succeeded()));
}

template <typename Info>
absl::Status ListChannels(Info* const* lists, size_t devices, size_t each, std::vector<Info>& infos,
                          std::vector<int64_t>& channels) {
  for (size_t device = 0; device < devices && each > 0; ++device) {
    KEEL_NOT_NULL(lists);
    KEEL_NOT_NULL(lists[device]);
    infos.insert(infos.end(), lists[device], lists[device] + each);
  }
  for (const Info& info : infos) channels.push_back(info.channel_id);
  return absl::OkStatus();
}

// None for a launch that calls nothing on the host.
absl::StatusOr<std::optional<HostCalls>> HostCallsOf(const plugin::Launch& launch,
                                                     HostChannels& channels) {
  const abi::ExecuteOptions& options = launch.options;
  HostCalls calls;
  bool has_pointers = options.num_hlo_output_callbacks > 0 || options.multi_slice_config != nullptr;
  for (size_t i = 0; launch.user_data && i < launch.user_data->size(); ++i) {
    const auto [type, data] = (*launch.user_data)[i];
    has_pointers |= type != abi::JaxCallbacks::kTypeId;
    // JAX gives every launch its table.
    auto* table = static_cast<abi::JaxCallbacks*>(data);
    if (!has_pointers && table->count > 0) calls.python = table;
  }
  if (has_pointers) {
    return Unimplemented(
        "the plugin runs in a process of its own (KEEL_DELEGATE_ISOLATE), so the pointers in the "
        "launch's options or user data cannot cross. Turn that off for this program.");
  }
  KEEL_RETURN_IF_ERROR(ListChannels(options.send_callbacks, launch.devices, options.num_send_ops,
                                    calls.sends, channels.sends));
  KEEL_RETURN_IF_ERROR(ListChannels(options.recv_callbacks, launch.devices, options.num_recv_ops,
                                    calls.receives, channels.receives));
  channels.has_python = calls.python != nullptr;
  channels.are_row_major = options.use_major_to_minor_data_layout_for_callbacks;
  if (!channels.has_python && calls.sends.empty() && calls.receives.empty()) return std::nullopt;
  return calls;
}

class RemoteProgram final : public plugin::Program {
 public:
  RemoteProgram(RemoteClient& client, Load source, delegate::Signature signature)
      : client_(client),
        supervisor_(client.supervisor()),
        source_(std::move(source)),
        signature_(std::move(signature)) {}
  ~RemoteProgram() override {
    const std::shared_ptr<Link> link = link_.lock();
    if (link && !supervisor_.gate().inherited()) link->Free(id_);
  }

  // Loads it unless this child has it.
  absl::StatusOr<Id> IdAt(const std::shared_ptr<Link>& link) {
    const std::lock_guard lock(mutex_);
    if (link == link_.lock()) return id_;
    Load request = source_;
    const Id id = request.program = link->NewIds();
    request.environment = EnvironmentForChild();
    KEEL_RETURN_IF_ERROR(AddCustomCalls(request));
    absl::StatusOr<plugin::ProgramFacts> facts =
        link->Ask(std::move(request), Order::kNone, Work::Kind::kCompilation);
    absl::Status status =
        facts.ok() ? Adopt(*link, *std::move(facts)) : ExplainCustomCalls(facts.status());
    if (!status.ok()) {
      link->Free(id);
      return status;
    }
    link_ = link;
    return id_ = id;
  }

  const plugin::ProgramFacts& facts() const override { return facts_; }
  absl::StatusOr<abi::NamedValues> Costs() override { return Ask<AskCosts>(); }
  absl::StatusOr<std::string> Serialize() override { return Ask<AskSerialized>(); }
  absl::StatusOr<abi::CompiledMemoryStatsArgs> MemoryStats() override {
    KEEL_ASSIGN(const auto stats, Ask<AskProgramStats>());
    return stats.value;
  }

  absl::StatusOr<plugin::EventOrSuccess> Execute(const plugin::Launch& launch) override {
    KEEL_ASSIGN(const lifecycle::Lease lease, supervisor_.gate().Enter());
    KEEL_RETURN_IF_ERROR(Check(launch));
    if (launch.devices == 0) return nullptr;
    const std::vector<RemoteBuffer*> donors = DonorsOf(launch);
    const lifecycle::DonatingCall donating_call(!donors.empty());
    remote::Execute request = {
        .devices = static_cast<int>(launch.devices),
        .never_donate = {launch.never_donate.begin(), launch.never_donate.end()},
        .launch_id = launch.options.launch_id};
    KEEL_ASSIGN(std::optional<HostCalls> callbacks, HostCallsOf(launch, request.host));
    if (launch.only_device != nullptr) request.only_device = launch.only_device->id();
    for (const RemoteBuffer* donor : donors) request.donors.push_back(donor->remote().id);
    KEEL_RETURN_IF_ERROR(DrawFaults(launch, request));
    // The call for one device of several may wait for the others', so it neither queues nor is
    // held.
    const bool is_part = launch.only_device != nullptr && facts_.local_devices.size() > 1;
    KEEL_ASSIGN(const std::shared_ptr<Link> link, supervisor_.ConnectForWork());
    if (!is_part) link->AwaitRoom(Work::Kind::kLaunch);
    std::vector<RemoteBuffer::Owned> new_tokens;
    KEEL_RETURN_IF_ERROR(ListArguments(launch, link, request.arguments, new_tokens));
    KEEL_ASSIGN(request.program, IdAt(link));

    const auto work = std::make_shared<Work>(Work::Kind::kLaunch);
    work->has_effects = callbacks.has_value();
    std::vector<RemoteBuffer::Owned> outputs = MakeOutputs(launch, link, work, request);
    // A refusal must leave the donors as they were.
    const Order order = is_part          ? Order::kAlone
                        : donors.empty() ? Order::kQueued
                                         : Order::kAccepted;
    lifecycle::NoteActivity();
    const absl::Status status =
        link->Submit(std::move(request), order, work, {.callbacks = std::move(callbacks)});
    if (!donors.empty()) DeleteConsumed(donors, work->consumed);
    KEEL_RETURN_IF_ERROR(status);
    const size_t each = facts_.outputs.size();
    for (size_t i = 0; i < outputs.size(); ++i)
      launch.output_lists[i / each][i % each] = outputs[i].release();
    return EndOf(work);
  }

 private:
  absl::Status Adopt(Link& link, plugin::ProgramFacts facts) {
    if (absl::Status sound = CheckSound(facts, client_.devices.platform); !sound.ok())
      return link.Distrust(sound);
    if (id_ != 0) {
      if (Encode(facts.outputs) == Encode(facts_.outputs) &&
          facts.local_devices == facts_.local_devices)
        return absl::OkStatus();
      return FailedPrecondition(
          "the plugin's new process has compiled ", facts_.name,
          " with other results. Compile it again; in JAX, call jax.clear_caches().");
    }
    facts_ = std::move(facts);
    for (const int id : facts_.local_devices) devices_.push_back(*client_.devices.WithId(id));
    if (signature_.NeedsOptimizedProgram())
      signature_.Refine(facts_.optimized_format, facts_.optimized, facts_.partitions > 1);
    return absl::OkStatus();
  }

  template <typename Body>
  absl::StatusOr<typename Body::Answer> Ask() {
    KEEL_ASSIGN(const lifecycle::Lease lease, supervisor_.gate().Enter());
    KEEL_ASSIGN(const std::shared_ptr<Link> link, supervisor_.Connect());
    KEEL_ASSIGN(const Id id, IdAt(link));
    return link->Ask(Body{id});
  }

  PJRT_Device* DeviceOf(const plugin::Launch& launch, size_t list) const {
    return launch.only_device != nullptr ? launch.only_device : devices_[list];
  }

  absl::Status Check(const plugin::Launch& launch) const {
    KEEL_RETURN_IF_ERROR(signature_.CheckLaunch(launch.only_device != nullptr ? 1 : devices_.size(),
                                                launch.devices));
    absl::InlinedVector<ir::Given, 16> given(launch.arguments_each);
    for (size_t list = 0; list < launch.devices; ++list) {
      std::ranges::transform(launch.arguments(list), given.begin(), [&](PJRT_Buffer* buffer) {
        if (buffer == nullptr) return ir::Given{};
        return ir::Given{buffer, &AsRemote(buffer)->type(), buffer->place.device->id(),
                         buffer->IsDeleted(), buffer->place.device->client != &client_};
      });
      KEEL_RETURN_IF_ERROR(
          signature_.CheckArguments(DeviceOf(launch, list)->id(), given, launch.never_donate));
    }
    return absl::OkStatus();
  }

  std::vector<RemoteBuffer*> DonorsOf(const plugin::Launch& launch) const {
    std::vector<RemoteBuffer*> donors;
    for (size_t i = 0; i < launch.arguments_each; ++i) {
      if (!signature_.MayDonate(i, launch.never_donate)) continue;
      for (size_t list = 0; list < launch.devices; ++list)
        donors.push_back(AsRemote(launch.argument_lists[list][i]));
    }
    return donors;
  }

  static void DeleteConsumed(const std::vector<RemoteBuffer*>& donors, std::vector<Id> consumed) {
    std::ranges::sort(consumed);
    for (RemoteBuffer* donor : donors) {
      if (std::ranges::binary_search(consumed, donor->remote().id)) donor->Delete();
    }
  }

  // Keel cannot see into the vendor's work, so a launch on several devices counts as one
  // collective.
  absl::Status DrawFaults(const plugin::Launch& launch, remote::Execute& request) const {
    const auto rules = lifecycle::FaultRules::InForce();
    for (size_t list = 0; list < launch.devices && !rules.empty(); ++list) {
      KEEL_RETURN_IF_ERROR(PassFault(rules, FaultSite::kPrepare, DeviceOf(launch, list)->id()));
      KEEL_RETURN_IF_ERROR(PassFault(rules, FaultSite::kAllocate, DeviceOf(launch, list)->id()));
    }
    for (size_t list = 0; list < launch.devices && !rules.empty(); ++list) {
      for (const FaultSite site : {FaultSite::kExecute, FaultSite::kCollective}) {
        if (site == FaultSite::kCollective && facts_.assignment.size() < 2) continue;
        const lifecycle::Fault fault = rules.Visit(site, DeviceOf(launch, list)->id());
        request.injected_failure.Update(fault.failure);
        request.injected_delay_nanoseconds =
            std::max(request.injected_delay_nanoseconds, fault.delay.count());
      }
    }
    return absl::OkStatus();
  }

  absl::Status ListArguments(const plugin::Launch& launch, const std::shared_ptr<Link>& link,
                             std::vector<Id>& ids,
                             std::vector<RemoteBuffer::Owned>& new_tokens) const {
    ids.reserve(launch.devices * launch.arguments_each);
    for (size_t list = 0; list < launch.devices; ++list) {
      for (PJRT_Buffer* argument : launch.arguments(list)) {
        if (IsSpoiltToken(*AsRemote(argument))) {
          const plugin::HostArray nothing = {.strides = {1}};
          KEEL_ASSIGN(argument, client_.Make(link, {argument->place, TokenType()}, &nothing));
          new_tokens.emplace_back(AsRemote(argument));
        }
        KEEL_RETURN_IF_ERROR(AsRemote(argument)->CheckReadable());
        ids.push_back(AsRemote(argument)->remote().id);
      }
    }
    return absl::OkStatus();
  }

  std::vector<RemoteBuffer::Owned> MakeOutputs(const plugin::Launch& launch,
                                               const std::shared_ptr<Link>& link,
                                               const std::shared_ptr<Work>& work,
                                               remote::Execute& request) const {
    std::vector<RemoteBuffer::Owned> outputs;
    outputs.reserve(launch.devices * facts_.outputs.size());
    request.end_of_outputs = request.first_output = link->NewIds(outputs.capacity());
    for (size_t list = 0; list < launch.devices; ++list) {
      PJRT_Device* device = DeviceOf(launch, list);
      for (const plugin::OutputFacts& output : facts_.outputs) {
        const auto memory = std::ranges::find(
            device->memories, output.memory_kind,
            [](PJRT_Memory* it) -> const std::string& { return it->facts->kind; });
        const plugin::Place place = {
            device, memory != device->memories.end() ? *memory : device->memories[0]};
        outputs.push_back(std::make_unique<RemoteBuffer>(
            place, Whereabouts{link, request.end_of_outputs++, work}, output.type, output.layout));
      }
    }
    return outputs;
  }

  RemoteClient& client_;
  Supervisor& supervisor_;
  const Load source_;
  // These three are constant after the first load.
  delegate::Signature signature_;
  plugin::ProgramFacts facts_;
  std::vector<PJRT_Device*> devices_;
  std::mutex mutex_;  // Guards the rest, and is held while it is loaded.
  std::weak_ptr<Link> link_;
  Id id_ = 0;
};

}  // namespace

absl::StatusOr<std::shared_ptr<plugin::Program>> LoadProgram(RemoteClient& client,
                                                             const plugin::Source& source) {
  Supervisor& supervisor = client.supervisor();
  KEEL_ASSIGN(const lifecycle::Lease lease, supervisor.gate().Enter());
  Load request = {.code = std::string(source.code), .options = std::string(source.options)};
  delegate::Signature signature;
  if (source.format != plugin::Source::kSerialized) {
    request.format = source.format;
    KEEL_ASSIGN(signature, delegate::Signature::Read(source.format, source.code, source.options,
                                                     supervisor.settings().device_memory_bytes));
  }
  auto program = std::make_shared<RemoteProgram>(client, std::move(request), std::move(signature));
  KEEL_ASSIGN(const std::shared_ptr<Link> link, supervisor.Connect());
  KEEL_RETURN_IF_ERROR(program->IdAt(link).status());
  return program;
}

absl::Status PassFault(const lifecycle::FaultRules& rules, FaultSite site, int device) {
  if (rules.empty()) return absl::OkStatus();
  const lifecycle::Fault fault = rules.Visit(site, device);
  const int64_t interrupts = lifecycle::InterruptCount();
  lifecycle::SleepUnless(fault.delay, [&] { return lifecycle::InterruptCount() != interrupts; });
  return fault.failure;
}

}  // namespace keel::remote
