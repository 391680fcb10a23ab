// The reader of each format. They throw Refusal, and protozero's exceptions.
#pragma once

#include <string_view>

#include "import/outline/outline.h"

namespace keel::import {

Outline OutlineStableHlo(std::string_view bytes);
// From an HloModuleProto, and from an HloModuleProtoWithConfig.
Tilings TilingsOfHlo(std::string_view bytes, bool with_config);
Outline OutlineHlo(std::string_view bytes);
Outline OutlineHloWithConfig(std::string_view bytes);

}  // namespace keel::import
