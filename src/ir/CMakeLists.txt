keel_layer(ir
  SOURCES arguments.cc builder.cc computations.cc editing.cc expansion.cc graph.cc literal.cc
          op_def.cc printer.cc slicing.cc strided_copy.cc type.cc verifier.cc widening.cc
          expr/complex.cc expr/element.cc expr/elementary.cc expr/estimate.cc expr/expr.cc
          expr/folding.cc expr/index.cc expr/narrow_float.cc
          ops/arithmetic.cc ops/contraction.cc ops/control.cc ops/conversion.cc ops/distribution.cc
          ops/indexing.cc ops/movement.cc ops/ordering.cc ops/parts.cc ops/reduction.cc
          ops/small_matrices.cc ops/transcendental.cc
  USES keel_base)
