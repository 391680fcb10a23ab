keel_layer(compile
  SOURCES analysis.cc arena.cc build_flow.cc collective_step.cc combiner.cc compile.cc duration.cc
          fusibility.cc fusion.cc identity.cc layouts.cc liveness.cc matmul_shape.cc
          nest_builder.cc nests.cc reduction_nests.cc routines.cc side_by_side.cc size_limit.cc
          small_loops.cc steps.cc storage.cc transposed_products.cc updates.cc
          rewrite/algebra.cc rewrite/collective.cc rewrite/contraction.cc rewrite/cumulative.cc
          rewrite/custom_call.cc rewrite/element_loop.cc rewrite/empty.cc rewrite/loops.cc rewrite/ordering.cc
          rewrite/reduction.cc rewrite/rewrite.cc
  USES keel_ir
  PRIVATE_USES keel_codegen keel_library keel_partition)
