// The three ways in which StableHLO says that a parameter is donated.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "import/convert/context.h"

namespace keel::import {

struct Donation {
  size_t parameter = 0;           // With tuples flattened.
  std::optional<int64_t> result;  // None where the compiler chooses, and may decline.
};

// `first_leaves` has the flattened position of each argument of the function, and then their end.
std::vector<Donation> ReadDonations(Context& context, const syntax::Operation& function,
                                    std::span<const size_t> first_leaves);

}  // namespace keel::import
