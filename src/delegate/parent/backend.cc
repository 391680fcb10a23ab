#include "delegate/parent/backend.h"

#include <unistd.h>

#include "abi/installed.h"
#include "delegate/parent/callbacks.h"
#include "delegate/parent/client.h"
#include "delegate/parent/custom_calls.h"
#include "delegate/parent/partitioners.h"
#include "plugin/pjrt/api.h"

namespace keel::remote {
namespace {

// The child of the first open client, which is the one that a framework has.
class RemoteProfiler final : public plugin::Profiler {
 public:
  explicit RemoteProfiler(std::string_view options) : options_(options) {}

  absl::Status Start() override {
    const std::vector<lifecycle::Client*> clients = lifecycle::OpenClients();
    if (clients.empty()) return absl::OkStatus();
    Supervisor& supervisor = static_cast<RemoteClient*>(clients[0])->supervisor();
    KEEL_ASSIGN(const lifecycle::Lease lease, supervisor.gate().Enter());
    KEEL_ASSIGN(link_, supervisor.Connect());
    return link_->Ask(Profile{options_}).status();
  }

  absl::Status Stop() override {
    if (link_) collected_ = std::exchange(link_, nullptr)->Ask(Profile{});
    return collected_.status();
  }

  absl::StatusOr<std::string> Collect() override { return collected_; }

 private:
  const std::string options_;
  std::shared_ptr<Link> link_;
  absl::StatusOr<std::string> collected_ = std::string();
};

class RemoteBackend final : public plugin::Backend {
 public:
  void set_plugin(std::string path) {
    const std::lock_guard lock(mutex_);
    plugin_ = std::move(path);
  }

  void set_command(std::vector<std::string> words) {
    const std::lock_guard lock(mutex_);
    words_ = std::move(words);
  }

  absl::StatusOr<std::span<const PJRT_NamedValue>> Attributes() override {
    if (!knows_attributes_) {
      KEEL_ASSIGN(Started started, Start({}, std::nullopt));
      Dispose(std::move(started.supervisor));
    }
    return attribute_list_;
  }

  absl::StatusOr<PJRT_Client*> CreateClient(const abi::NamedValues& options,
                                            std::optional<plugin::KeyValueStore> store) override {
    const Open request = {
        .creates_client = true, .options = options, .has_store = store.has_value()};
    KEEL_ASSIGN(Started started, Start(request, std::move(store)));
    auto* client = new RemoteClient(std::move(started.platform), std::move(started.supervisor));
    lifecycle::List(*client);
    return client;
  }

  std::unique_ptr<plugin::Profiler> CreateProfiler(std::string_view options) override {
    return std::make_unique<RemoteProfiler>(options);
  }

  absl::Status RegisterHandler(std::string_view name, const plugin::Handler& handler) override {
    RecordCustomCall({.name = std::string(name), .traits = handler.traits}, handler.stages);
    return absl::OkStatus();
  }

  absl::Status RegisterType(std::string_view name, int64_t& id, void (*deleter)(void*)) override {
    RecordCustomType(name, id, deleter);
    return absl::OkStatus();
  }

  void NoteCallbackEntered() override { ReturnCallbackLoan(); }

 private:
  struct Started {
    plugin::Platform platform;
    std::unique_ptr<Supervisor> supervisor;
  };

  static void Dispose(std::unique_ptr<Supervisor> supervisor) {
    if (!supervisor->Close()) std::ignore = supervisor.release();
  }

  absl::StatusOr<Started> Start(Open request, std::optional<plugin::KeyValueStore> store) {
    KEEL_ASSIGN(Settings settings, SettingsWithWarnings({}));
    std::unique_lock lock(mutex_);
    request.plugin = plugin_;
    Command command = {.words = words_};
    lock.unlock();
    for (const auto& [name, value] : EnvironmentForChild())
      command.environment.push_back(Cat(name, "=", value));
    if (command.words.empty())
      command.words = {abi::InstalledFile("keel-vendor"),
                       abi::InstalledFile("libkeel_delegate.so")};
    auto supervisor = std::make_unique<Supervisor>(std::move(settings), std::move(command),
                                                   std::move(request), std::move(store));
    absl::StatusOr<Opened> opened = supervisor->Start();
    if (!opened.ok()) {
      Dispose(std::move(supervisor));
      return opened.status();
    }
    lock.lock();
    if (!knows_attributes_) {
      attributes_ = std::move(opened->attributes);
      attribute_list_ = abi::ViewOf(attributes_);
      knows_attributes_ = true;
    }
    return Started{std::move(opened->platform), std::move(supervisor)};
  }

  std::mutex mutex_;  // Guards the rest. The attributes are constant once they are known.
  std::string plugin_;
  std::vector<std::string> words_;
  std::atomic<bool> knows_attributes_ = false;
  abi::NamedValues attributes_;
  std::vector<PJRT_NamedValue> attribute_list_;
};

RemoteBackend& TheRemoteBackend() {
  static auto* const backend = new RemoteBackend;
  return *backend;
}

absl::Status RegisterForGpu(abi::GpuCustomCallArgs& args) {
  KEEL_ASSIGN(const auto name, abi::TextOf(args.name, args.name_size, "function_name"));
  RecordCustomCall({std::string(name), true, args.is_typed != 0, args.traits}, args.stages);
  return absl::OkStatus();
}

}  // namespace

const PJRT_Api& Isolate(const std::string& plugin) {
  TheRemoteBackend().set_plugin(plugin);
  static abi::Api api = plugin::MakeTable();
  static abi::GpuExtension gpu = {
      {sizeof(gpu), PJRT_Extension_Type_Gpu_Custom_Call, api.extension_start},
      abi::Entry<RegisterForGpu>,
      true};
  api.extension_start = &gpu.base;
  ServePartitioners(api);
  ServeStreams(api);
  api.PJRT_TopologyDescription_Create = [](auto*) {
    return abi::MakeError(
        Unimplemented("the plugin runs in a process of its own (KEEL_DELEGATE_ISOLATE), and "
                      "compiles only for the "
                      "devices that it has. Turn that off to compile for a topology."));
  };
  return api;
}

void SetChildCommand(std::vector<std::string> words) {
  TheRemoteBackend().set_command(std::move(words));
}

}  // namespace keel::remote

keel::plugin::Backend& keel::plugin::TheBackend() { return remote::TheRemoteBackend(); }
