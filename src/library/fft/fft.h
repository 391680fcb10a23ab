// Discrete Fourier transforms over the last dimensions of a tensor.
#pragma once

#include <cstdint>

#include "absl/status/statusor.h"
#include "ir/type.h"
#include "library/routine.h"

namespace keel::library {

enum class FftKind : uint8_t { kForward, kInverse, kRealForward, kRealInverse };

// As StableHLO's fft. Buffers: input, output.
absl::StatusOr<Routine> Fft(FftKind kind, const ir::Type& input, ir::IntSpan lengths);

}  // namespace keel::library
