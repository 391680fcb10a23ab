#include "delegate/child/server.h"

#include <unistd.h>

#include <csignal>
#include <cstdio>

#include "base/log.h"
#include "base/os/subprocess.h"
#include "delegate/channel/polling.h"
#include "delegate/channel/shared_memory.h"
#include "delegate/child/store.h"
#include "delegate/child/variables.h"
#include "delegate/child/vendor_client.h"
#include "lifecycle/event.h"
#include "lifecycle/host_threads.h"

namespace keel::remote {
namespace {

using std::chrono::milliseconds;
using std::chrono::seconds;

// Long enough for a program's next call in a loop of tiny ones.
constexpr std::chrono::microseconds kPollFor{100};
// A parent that asks it to quit has waited for the work, which may not quite have let go.
constexpr milliseconds kLastSteps{500};
// Without a parent: for the work in flight, and for everything.
constexpr seconds kOrphanDrain{2};
constexpr seconds kOrphanLife{4};

[[noreturn]] void Exit(int status) {
  std::fflush(nullptr);
  // A vendor's exit handlers may wait for work that never ends.
  _exit(status);
}

class Server {
 public:
  Server(SharedMemory& memory, PrepareLibrary prepare)
      : memory_(memory), prepare_(prepare), reporter_(memory.head().reports) {}

  [[noreturn]] void Run() {
    const pid_t parent = memory_.head().parent;
    const std::jthread ordered([this] { Read(memory_.head().ordered, &Server::ServeInOrder); });
    const std::jthread side([this] { Read(memory_.head().side, &Server::ServeAside); });
    const std::jthread ending([this] { End(); });
    while (getppid() == parent) std::this_thread::sleep_for(milliseconds(100));
    must_end_.Set(absl::CancelledError("the program has ended"));
    std::this_thread::sleep_for(kOrphanLife);
    Exit(1);
  }

 private:
  [[noreturn]] void Read(Ring& ring, void (Server::*serve)(Request&)) {
    RingReader reader(ring);
    while (true) {
      reader.Sleep(seconds(10));
      const RingReader::Listener listener(reader);
      do {
        const absl::Status status = lifecycle::Contain([&] {
          KEEL_ASSIGN(const std::optional<std::string> message, reader.Read());
          if (!message) return absl::OkStatus();
          KEEL_ASSIGN(Request request, Decode<Request>(*message));
          (this->*serve)(request);
          return absl::OkStatus();
        });
        if (status.ok()) continue;
        Warn(Cat("the plugin's process cannot read a request: ", status.message()));
        Exit(1);
      } while (SpinUntil(kPollFor, [&] { return reader.HasBytes(); }));
    }
  }

  void ServeInOrder(Request& request) {
    Serve(request);
    ++served_in_order_;
    served_in_order_.notify_all();
  }

  void ServeAside(Request& request) {
    if (auto* reply = std::get_if<Reply>(&request.body))
      return reporter_.Deliver(request.call, std::move(*reply));
    if (std::holds_alternative<Quit>(request.body)) return must_end_.Set(absl::OkStatus());
    const Id call = request.call;
    const absl::Status started = threads_.Run([this, request = std::move(request)] {
      for (uint64_t served = served_in_order_; served < request.after; served = served_in_order_)
        served_in_order_.wait(served);
      Serve(request);
    });
    if (!started.ok()) reporter_.Send({call, Ended{started}});
  }

  void Serve(const Request& request) {
    absl::StatusOr<lifecycle::Lease> lease = gate_.Enter();
    if (!lease.ok()) return;
    if (const auto* free = std::get_if<Free>(&request.body))
      return client_.load()->Free(free->object);
    const auto call = std::make_shared<Call>(reporter_, request, *std::move(lease));
    const absl::Status status = lifecycle::Contain(
        [&] { return std::visit([&](const auto& body) { return Do(body, call); }, request.body); });
    call->failure.Record(status);
    if (call.use_count() > 1) call->Accept({status});
  }

  template <typename Body>
  absl::Status Do(const Body& body, const SharedCall& call) {
    if constexpr (std::is_same_v<Body, Open>) {
      KEEL_ASSIGN(const Opened opened, OpenVendor(body));
      call->answer = Encode(opened);
    } else if constexpr (requires { typename Body::Answer; }) {
      if constexpr (std::is_same_v<Body, Load>) variables_.Follow(body.environment);
      KEEL_ASSIGN(const auto answer, client_.load()->Answer(body));
      call->answer = Encode(answer);
    } else if constexpr (requires { client_.load()->Start(body, call); }) {
      return client_.load()->Start(body, call);
    }
    return absl::OkStatus();
  }

  absl::StatusOr<Opened> OpenVendor(const Open& request) {
    KEEL_ASSIGN(const abi::Plugin vendor, abi::Plugin::Load(request.plugin));
    if (vendor.table().PJRT_Plugin_Initialize != nullptr)
      KEEL_RETURN_IF_ERROR(KEEL_CALL(vendor, Plugin_Initialize).status());
    Opened opened;
    if (const auto known = KEEL_CALL(vendor, Plugin_Attributes); known.ok()) {
      KEEL_ASSIGN(opened.attributes,
                  abi::ReadNamedValues(known->attributes, known->num_attributes));
    }
    if (!request.creates_client) return opened;
    const std::vector<PJRT_NamedValue> options = abi::ViewOf(request.options);
    PJRT_Client_Create_Args args = {.create_options = options.data(),
                                    .num_options = options.size()};
    if (request.has_store) LendStore(reporter_, args);
    KEEL_ASSIGN(const auto created, vendor.Call(vendor.table().PJRT_Client_Create, args));
    KEEL_ASSIGN(DescribedClient described, DescribeClient(vendor, created.client));
    opened.platform = described.platform;
    client_ = new VendorClient(vendor, created.client, std::move(described), reporter_,
                               memory_.arrays(), prepare_);
    if (client_.load()->is_gpu()) reporter_.WatchCards();
    return opened;
  }

  // Even under work that has not ended: the process is lost anyway, and some vendors free their
  // devices only here.
  [[noreturn]] void End() {
    const bool is_orphan = !must_end_.Await().ok();
    gate_.Close();
    reporter_.Close();
    gate_.AwaitEmpty(is_orphan ? kOrphanDrain : kLastSteps);
    if (VendorClient* client = client_) client->Destroy();
    Exit(0);
  }

  SharedMemory& memory_;
  const PrepareLibrary prepare_;
  Reporter reporter_;
  Variables variables_;
  lifecycle::Gate gate_;
  lifecycle::HostThreads threads_;
  lifecycle::Event must_end_;
  std::atomic<uint64_t> served_in_order_ = 0;
  std::atomic<VendorClient*> client_ = nullptr;
};

}  // namespace

void ServeParent(PrepareLibrary prepare) {
  // A scheduler sends these to every process of a job, and the parent may then save a checkpoint.
  for (const int signal : {SIGINT, SIGTERM, SIGHUP, SIGUSR1, SIGUSR2, SIGPIPE, SIGTTOU})
    std::signal(signal, SIG_IGN);
  const absl::StatusOr<std::unique_ptr<SharedMemory>> memory =
      SharedMemory::Open(kSharedDescriptor);
  if (!memory.ok()) {
    Warn(Cat(memory.status().message()));
    Exit(2);
  }
  (*memory)->CloseDescriptor();
  Server(**memory, prepare).Run();
}

}  // namespace keel::remote
