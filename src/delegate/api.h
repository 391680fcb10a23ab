// What libkeel_delegate.so exports beside plugin/control/api.h, whose functions do nothing to a
// vendor in this process but shut it down. Safe on any thread.
//
// GetPjrtApi gives the table for the plugin that was chosen below, or else for the one that
// KEEL_DELEGATE names. If that fails, so do its PJRT_Plugin_Initialize and PJRT_Client_Create, with
// the reason.
#pragma once

#include "plugin/control/api.h"

#pragma GCC visibility push(default)
extern "C" {

enum KeelIsolation : uint8_t { kKeelInProcess, kKeelIsolated, kKeelAsTheEnvironmentSays };

// Chooses the plugin by its table, or by its path if that is null. The first isolation stands.
// Returns null, or a message that lasts until this thread's next call.
const char* KeelDelegateTo(const PJRT_Api* api, const char* path, KeelIsolation isolation);
bool KeelIsIsolated();

// In this process: a Python callable that lives for ever, and raises. The callbacks of a launch
// that has missed its deadline call it, because JAX has freed theirs.
void KeelSetCallbackStandIn(void* callable);

// Isolated: what starts the child, up to a null. It must call KeelServeVendor, which does not
// return. `prepare` may be null, or readies each library of handlers that the child loads.
void KeelSetChildCommand(const char* const* words);
void KeelServeVendor(void (*prepare)(const char* library));

}  // extern "C"
#pragma GCC visibility pop
