// Element types, dimensions and layouts in PJRT's terms.
#pragma once

#include <optional>
#include <string>

#include "abi/pjrt.h"
#include "absl/status/statusor.h"
#include "ir/type.h"

namespace keel::plugin {

absl::StatusOr<ir::Type> ReadType(const PJRT_Buffer_Type& element, const int64_t* dims,
                                  size_t rank);
// Byte strides. None mean row-major.
absl::StatusOr<ir::Ints> ReadStrides(const ir::Type& type, const int64_t* strides, size_t count);
absl::StatusOr<ir::Ints> ReadLayout(const ir::Type& type, const PJRT_Buffer_MemoryLayout& layout);
// The dimensions from the innermost. None for a null layout.
absl::StatusOr<std::optional<ir::Ints>> ReadDeviceLayout(const ir::Type& type,
                                                         const PJRT_Buffer_MemoryLayout* layout);

ir::Ints StridesOf(const ir::Type& type, ir::IntSpan minor_to_major);
// rank - 1, ..., 0, for as long as the process lives.
ir::IntSpan RowMajorOrder(int rank);
// "{1,0}"
std::string LayoutText(ir::IntSpan minor_to_major);

}  // namespace keel::plugin
