// What both plugin libraries export: the PJRT table, and what the Python package needs beyond it.
// The Keel* functions act on every client of the library, and are safe on any thread.
#pragma once

#include <cstdint>

#include "abi/pjrt.h"

#pragma GCC visibility push(default)
extern "C" {

const PJRT_Api* GetPjrtApi();

// Cancels every launch in flight, without waiting. Returns how many there were.
int KeelCancel();
// As PJRT_Client_Destroy for each client. Returns whether all work has ended.
bool KeelShutdown();
// Whether a launch with effects has not ended.
bool KeelHasPendingEffects();
// From a Python callback: its handler is done with the launch's user data, so the launch can be
// given up if the callback does not return.
void KeelCallbackEntered();
// For a framework that waits for its host callbacks at exit: cancels the launches that have any,
// after a grace. Returns whether they have all ended.
bool KeelDrainHostCalls();

// Returns an id for KeelEndInjection, which returns how often the fault struck, or 0 for arguments
// that make no sense. A negative delay asks for a failure.
int64_t KeelInject(const char* site, int device, int64_t after, int64_t times,
                   int64_t delay_nanoseconds);
int64_t KeelEndInjection(int64_t id);

// Makes Ctrl-C count, until the SIGINT handler is next set. `owner` is any address in the binary
// whose handler unwinds the main thread.
void KeelHookInterrupts(const void* owner);
void KeelUnhookInterrupts();
// Makes a Ctrl-C around a call with donations wait until the call's results are stored. The
// arguments are those of lifecycle::Interpreter: first Py_AddPendingCall and PyErr_CheckSignals.
void KeelHoldInterrupts(int (*add_pending_call)(int (*)(void*), void*), int (*check_signals)(),
                        int64_t (*position)(), bool deletes_donations);
// To be called in a loop by one thread. Acts on Ctrl-C, and returns true when the caller should
// renew the hook or release results, or false when no client is open.
bool KeelWatchInterrupts();
// For an adapter that knows that its user holds no unfinished result, whatever handles are left.
void KeelCancelInterrupted();

// `stages` are XLA FFI handlers or null: instantiate, prepare, initialize, execute.
enum KeelHandlerKind : uint8_t { kKeelMayBlock, kKeelNeverBlocks, kKeelPythonCallback };
bool KeelRegisterHandler(const char* name, void* const stages[4], KeelHandlerKind kind);
// `id` is the variable that the type's handlers read. Returns false if its value is taken.
bool KeelRegisterType(const char* name, int64_t* id, void (*deleter)(void*));

}  // extern "C"
#pragma GCC visibility pop
