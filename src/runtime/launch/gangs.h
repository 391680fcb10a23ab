// What makes one launch of several calls: a gang within a process, a conversation between
// processes.
#pragma once

#include <cstdint>
#include <memory>

#include "runtime/collective/network.h"
#include "runtime/plan/executable.h"

namespace keel::runtime {

// The oldest launch that still lacks the device at `index`, or a new one.
std::shared_ptr<Launch> JoinGang(const std::shared_ptr<Executable>& executable, uint32_t index,
                                 int64_t interrupts);
// Fails the gangs that still lack a device, when no more calls can come.
void AbandonGangs(Executable& executable);

// Null if the executable has no peers.
std::shared_ptr<Conversation> OpenConversation(const Executable& executable);
// For a call on all local devices that never gets to Execute: fails the peers' matching launch.
void TellPeersOfRefusal(const Executable& executable, const absl::Status& why);

}  // namespace keel::runtime
