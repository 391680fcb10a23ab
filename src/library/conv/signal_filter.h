// Convolutions of one channel, as in signal and image processing, whose vectors run along the line.
#pragma once

#include "library/conv/convolution.h"
#include "library/routine.h"

namespace keel::library {

// For a shape with a spatial dimension.
bool IsSignalFilter(const ConvolutionShape& shape);
// As Convolution, for a shape that IsSignalFilter.
Routine FilterSignal(const ConvolutionShape& shape);

}  // namespace keel::library
