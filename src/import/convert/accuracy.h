// Requests for accuracy, which are met or refused.
#pragma once

#include "import/convert/converter.h"

namespace keel::import {

// The element type in which the op must be computed to meet its `result_accuracy`, or the
// `algorithm` of a product; none if its own types will do.
std::optional<ir::ElementType> RequiredType(const Site& site, ir::OpKind kind);

}  // namespace keel::import
