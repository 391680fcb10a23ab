// The runtime's Network on Gloo: hands each frame to its launch, and notices when a peer is gone.
#pragma once

#include <chrono>
#include <memory>
#include <vector>

#include "runtime/collective/network.h"

namespace gloo {
class Context;
}

namespace keel::net {

// The context is connected. A peer that is silent for `peer_timeout` counts as lost for good.
std::unique_ptr<runtime::Network> MakeSwitchboard(std::shared_ptr<gloo::Context> context,
                                                  std::vector<int> owners,
                                                  std::chrono::nanoseconds peer_timeout,
                                                  bool first_ends_last);

}  // namespace keel::net
