// The job that a client is created for.
#pragma once

#include "net/join.h"
#include "plugin/pjrt/backend.h"

namespace keel::plugin {

absl::StatusOr<net::Job> JobOf(const NamedTexts& options,
                               const std::optional<KeyValueStore>& store);

}  // namespace keel::plugin
