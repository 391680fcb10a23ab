// Counts Ctrl-C. Nothing here acts unless a framework's adapter asks for the hook, which it does
// only while SIGINT is sure to unwind the main thread, as Python's KeyboardInterrupt does.
#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

namespace keel::lifecycle {

// Puts a counter in front of the present SIGINT handler, provided that the handler is code of the
// same binary as `owner`. Anyone else's may itself be a link in a chain that ends in the counter.
// Setting a handler removes the hook, so it has to be renewed.
void HookInterrupts(const void* owner);
void UnhookInterrupts();
bool InterruptsAreHooked();

// What the hook calls. Safe in a signal handler.
void NoteInterrupt();
int64_t InterruptCount();
// Whether the main thread may be about to unwind from a Ctrl-C that it has not yet noticed.
bool JustInterrupted();
bool InterruptedWithin(std::chrono::milliseconds span);

// A call that donates its arguments leaves their only copy in its results. An exception between the
// launch and the statement that stores them would lose it. So around such calls a Ctrl-C is held,
// and raised at a point where that cannot be. A second one passes at once.
struct Interpreter {
  // Has the main thread call `function` between two instructions. Zero is success, for both.
  int (*schedule)(int (*function)(void*), void* argument) = nullptr;
  // From such a function: runs the handlers of the signals that have come. Non-zero if one raised.
  int (*raise_signals)() = nullptr;
  // From such a function: a number for the instruction at hand, or 0 within the framework.
  int64_t (*position)() = nullptr;
  // The framework deletes the donated arguments of any call that succeeds, so none can back out.
  bool deletes_donations = false;
};
void HoldInterruptsFor(const Interpreter& interpreter);

// Spans such a call. Does nothing without an interpreter, or off the main thread.
class DonatingCall {
 public:
  explicit DonatingCall(bool donates);
  ~DonatingCall();
  DonatingCall(const DonatingCall&) = delete;
  DonatingCall& operator=(const DonatingCall&) = delete;

 private:
  bool active_;
};

// What a call that may have to wait needs to know of Ctrl-C.
class InterruptibleCall {
 public:
  explicit InterruptibleCall(bool donates) : donating_(donates) {}

  int64_t count_at_start() const { return count_at_start_; }
  // Whether one has come for this thread, held or not.
  bool Interrupted() const;
  bool AboutToUnwind() const;

 private:
  const int64_t count_at_start_ = InterruptCount();
  const DonatingCall donating_;
};

// False if the caller is about to lose a call's results to an exception, and so needs its
// arguments.
bool WillKeepResults();

// Whether a Ctrl-C has come that the interpreter does not know of yet.
bool HoldsInterrupt();
// For the thread that acts on interrupts, to be called often while one is held.
void ForwardHeldInterrupt();

// For the one thread that acts on interrupts. Ends at a Ctrl-C, at WakeWatcher, and after
// `patience`; without `patience`, also at any NoteActivity since the previous wait began.
void AwaitInterrupt(std::optional<std::chrono::milliseconds> patience);
void WakeWatcher();
void NoteActivity();

}  // namespace keel::lifecycle
