// Getters still answer after a shutdown, because XLA's client aborts when one fails.
#pragma once

#include "abi/pjrt.h"
#include "delegate/in_process/handles.h"

namespace keel::delegate {

// Until this is first called, getters go straight to the vendor, which spares a launch some twenty
// look-ups. Call it before a client is emptied, or an object may be made that the tables lack.
void EndShortcut();
// Asks every getter about the handle, while nobody else can.
void KeepAnswers(Handle& handle);
void ServeGetters(abi::Api& api);
void ServeGetters(abi::LayoutsExtension& layouts);

}  // namespace keel::delegate
