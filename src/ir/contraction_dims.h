// The roles of the dimensions of a dot_general and of a convolution.
#pragma once

#include "ir/graph.h"

namespace keel::ir {

// One operand of a dot_general. The result has the batch dimensions, then the free ones of the
// left operand, then those of the right.
struct DotSide {
  DotSide(const Op& op, int operand)
      : batch(op.Get(operand == 0 ? attr::kLhsBatchingDimensions : attr::kRhsBatchingDimensions)),
        contracting(op.Get(operand == 0 ? attr::kLhsContractingDimensions
                                        : attr::kRhsContractingDimensions)),
        free(Complement(op.operand_type(operand).rank(), Join(batch, contracting))) {}

  Ints batch;
  Ints contracting;
  Ints free;
};

// Each list is a permutation that leads to the canonical layout.
struct ConvolutionDims {
  explicit ConvolutionDims(const Op& op)
      : input(Join(Ints{op.Get(attr::kInputBatchDimension)}, op.Get(attr::kInputSpatialDimensions),
                   Ints{op.Get(attr::kInputFeatureDimension)})),
        kernel(Join(op.Get(attr::kKernelSpatialDimensions),
                    Ints{op.Get(attr::kKernelInputFeatureDimension),
                         op.Get(attr::kKernelOutputFeatureDimension)})),
        output(Join(Ints{op.Get(attr::kOutputBatchDimension)},
                    op.Get(attr::kOutputSpatialDimensions),
                    Ints{op.Get(attr::kOutputFeatureDimension)})) {}

  Ints input;   // Batch, space, feature.
  Ints kernel;  // Space, input feature, output feature.
  Ints output;  // Batch, space, feature.
};

}  // namespace keel::ir
