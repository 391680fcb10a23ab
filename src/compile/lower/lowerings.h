// Each brings an op into the form that its kernel or its library routine takes.
#pragma once

#include "compile/rewrite/rules.h"

namespace keel::compile {

// In which a product or a convolution sums: narrow floats are kept in f32.
ir::ElementType SumType(const ir::Op& op);

Replacement LowerDot(ir::Builder& builder, const ir::Op& op, bool in_loop);
Replacement LowerConvolution(ir::Builder& builder, const ir::Op& op);
Replacement LowerReduce(ir::Builder& builder, const ir::Op& op);
Replacement LowerReduceWindow(ir::Builder& builder, const ir::Op& op);
Replacement LowerScatter(ir::Builder& builder, const ir::Op& op);
Replacement LowerSelectAndScatter(ir::Builder& builder, const ir::Op& op);
Replacement LowerSort(ir::Builder& builder, const ir::Op& op);
Replacement LowerTopK(ir::Builder& builder, const ir::Op& op);
Replacement LowerCollective(ir::Builder& builder, const ir::Op& op);
Replacement LowerCustomCall(ir::Builder& builder, const ir::Op& op);
// For a call of LAPACK that would spend its time on the calling. Leaves any other.
Replacement LowerSmallLapack(ir::Builder& builder, const ir::Op& op);

}  // namespace keel::compile
