// One execution of a plan on its devices, from when its memory is reserved to when its event fires.
//
// It starts when all devices are admitted and all inputs are ready. The first failure stops every
// device at its next step. Only when the last has stopped is the memory released and the event set.
// If a handler or a callback keeps a device from stopping, the launch is given up: its event is
// set, and it keeps its memory until that returns. With peers, it ends as it does in all of them.
// Safe on any thread.
#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "lifecycle/injection.h"
#include "runtime/collective/network.h"
#include "runtime/collective/rendezvous.h"
#include "runtime/memory/storage.h"
#include "runtime/plan/executable.h"
#include "runtime/sched/device_run.h"

namespace keel::runtime {

struct Dependency {
  std::shared_ptr<Producer> producer;
  bool passes_failure = true;  // If not, it only orders.
};

// What one call brings to a launch: all its devices, or one.
struct Admission {
  std::span<DeviceMemory> devices;
  std::span<const Dependency> dependencies;
  std::shared_ptr<const UserData> user_data;
  const lifecycle::FaultRules& faults;
};

class Launch final : public Producer, public std::enable_shared_from_this<Launch> {
 public:
  // `interrupts` is the count of Ctrl-C when the call began.
  // `conversation` is null unless the executable has peers.
  Launch(std::shared_ptr<const Executable> executable, size_t devices, int64_t interrupts,
         std::shared_ptr<Conversation> conversation);

  // Once it is in the engine's queue: makes a failure in another process cancel it.
  void ListenToPeers();

  // Takes the memory, unless the launch has already failed. Then the caller does one of the two
  // things below, having put the launch in the engine's queue for the second.
  absl::Status Admit(const Admission& admission);
  // For a launch that is short and depends on nothing. It has ended on return.
  void RunOnCaller(Driver driver);
  // Lets the devices that were admitted go once their dependencies are ready.
  void Release(const Admission& admission);

  // Never waits and calls nobody back. Does nothing once the launch has ended.
  void Cancel(const absl::Status& why);
  // Cancels after one Ctrl-C if it has no effects and nobody wants the results, and after two in
  // any case. Returns whether the launch lives on in spite of one.
  bool ReviewInterrupts();
  // Whether it began before a Ctrl-C that its caller has by now had time to notice.
  bool outlasted_interrupt() const;
  // Cancels if it is past its deadline, and gives it up if it has failed and does not stop. Returns
  // when to look again.
  Clock::time_point ReviewDeadline();
  // For a launch that may never get all its devices, and so must not wait for them to start it.
  void StartDeadline();

  bool given_up() const { return context_.user_data_loans.closed(); }
  bool has_effects() const { return has_effects_; }
  // The work that fills its inputs.
  std::vector<const Producer*> Sources();
  bool ends_soon() const override { return ends_soon_.load(); }
  bool lacks_devices() const { return missing_devices_.load() > 0; }

 private:
  struct Member final : Runnable {
    void Run() override { launch->Drive(*this, launch->driver_); }

    Launch* launch = nullptr;  // Null until admitted.
    DeviceRun run;
    lifecycle::Fault fault;       // Injected, and due before the next step.
    bool may_meet = false;        // The collective ahead has had its turn with the fault rules.
    bool leads_exchange = false;  // It was the last of its group to arrive.
    // While it runs beside an exchange, both count. Whichever ends last takes it further.
    std::atomic<int> unjoined = 0;
    bool is_ahead = false;
  };
  struct Ending final : Runnable {
    void Run() override { launch->End(); }
    Launch* launch = nullptr;
  };
  enum class Next : uint8_t { kGoOn, kLetGo, kStop };

  void OnUnclaimed() override { ReviewInterrupts(); }
  void CountReady(int64_t count);
  void Start();
  void Schedule(Member& member);

  void Drive(Member& member, Driver driver);
  Next Step(Member& member, Driver driver);
  Next SufferFault(Member& member, Driver driver);
  Next MoveToHostThread(Member& member);
  Next Meet(Member& member);
  Next LeadExchange(Member& member, Driver driver);
  bool ExchangeBeside(Member& leader);
  static bool Rejoin(Member& member);
  std::optional<std::string> DescribeStall(std::span<const Topic> awaited);
  void Stop();
  void OnFailure();
  Clock::time_point ReviewStop();
  bool EndWithPeers();
  void WakeParked();
  void End();
  int32_t IndexOf(const Member& member) const {
    return static_cast<int32_t>(&member - members_.data());
  }

  Engine& engine_;
  const int64_t interrupts_before_;
  const bool has_collectives_;
  const bool has_effects_;
  const bool may_get_stuck_;
  const std::shared_ptr<Conversation> conversation_;
  RunContext context_;
  std::atomic<int64_t> awaited_;  // Devices not yet released, and dependencies not yet ready.
  std::atomic<int64_t> missing_devices_;
  std::atomic<int64_t> unstopped_ = 0;
  std::atomic<Clock::time_point> deadline_ = kNever;
  std::atomic<Clock::time_point> give_up_at_ = kNever;
  std::atomic<bool> ends_soon_ = false;
  std::atomic<bool> warned_of_effects_ = false;
  Driver driver_ = Driver::kWorker;
  RunQueue caller_tasks_;
  Ending ending_;

  // Guards the rest until the launch has started, and after that the next four and
  // `claims_on_inputs_`.
  std::mutex mutex_;
  Rendezvous rendezvous_;
  bool ended_ = false;
  bool is_concluding_ = false;  // Only the conversation can fail it now.
  int reinforcements_ = 0;
  bool started_ = false;
  std::shared_ptr<const Executable> executable_;
  std::vector<Member> members_;
  std::vector<Claim> claims_on_inputs_;
  lifecycle::FaultRules faults_;
  absl::InlinedVector<std::shared_ptr<const UserData>, 1> user_data_;
};

}  // namespace keel::runtime
