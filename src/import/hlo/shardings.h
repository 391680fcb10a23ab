// HLO's shardings, as the text of the attribute `mhlo.sharding`.
#pragma once

#include <string>
#include <vector>

#include "import/hlo/translation.h"

namespace keel::import::hlo {

// One for each member of a tuple. Raises `most_devices` to the number that any of them names.
std::vector<std::string> ShardingsAsText(const Reader& sharding, int64_t& most_devices);
// One for each tensor of the instruction, one for them all, or none.
std::vector<std::string> ShardingsOf(Translation& hlo, const Reader& instruction);
syntax::Field ShardingField(Translation& hlo, std::string text);

}  // namespace keel::import::hlo
