// Convolutions with one channel in each group, whose vectors run across the groups.
#pragma once

#include "library/conv/convolution.h"
#include "library/routine.h"

namespace keel::library {

bool IsDepthwise(const ConvolutionShape& shape);

// As Convolution and KernelGradient, for a shape that IsDepthwise and has a spatial dimension.
Routine DepthwiseConvolution(const ConvolutionShape& shape);
Routine DepthwiseKernelGradient(const ConvolutionShape& shape);

}  // namespace keel::library
