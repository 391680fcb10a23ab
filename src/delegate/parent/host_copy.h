// The one copy that isolation adds to a transfer.
#pragma once

#include "ir/strided_copy.h"

namespace keel::remote {

// As ir::StridedCopy, but a large tensor is shared among a few threads.
void CopyOnHost(const ir::Type& type, const std::byte* source, ir::IntSpan source_strides,
                std::byte* target, ir::IntSpan target_strides);

}  // namespace keel::remote
