keel_layer(compile
  SOURCES compile.cc dump.cc flops.cc identity.cc layouts.cc listing.cc placement.cc
          size_limit.cc
          emit/duration.cc emit/extents.cc emit/loop_parts.cc emit/passing.cc
          emit/row_chains.cc emit/small_loops.cc emit/steps.cc emit/trip_kernel.cc
          emit/trips_at_once.cc
          fuse/fusibility.cc fuse/fusion.cc fuse/updates.cc
          hoist/hoist.cc hoist/invariants.cc hoist/memoize.cc hoist/small_products.cc
          lower/collective.cc lower/convolution.cc lower/cumulative.cc lower/custom_call.cc
          lower/element_loop.cc lower/lower.cc lower/masked_products.cc lower/matmul_shape.cc
          lower/ordering.cc lower/packing.cc lower/product.cc
          lower/reduction.cc lower/scatter_parts.cc lower/small_lapack.cc lower/windows.cc
          memory/alternate.cc memory/analysis.cc memory/arena.cc
          memory/liveness.cc memory/memory_plan.cc memory/overlap.cc
          rewrite/arithmetic.cc rewrite/combiner.cc rewrite/dead_code.cc rewrite/empty.cc
          rewrite/induction.cc rewrite/movement.cc rewrite/narrow_reads.cc
          rewrite/overwritten_state.cc rewrite/picks.cc
          rewrite/ranges.cc rewrite/selection.cc rewrite/simplify.cc rewrite/sparse_updates.cc
          rewrite/transposed_products.cc rewrite/update.cc
          strips/axis.cc strips/chains.cc strips/loop.cc strips/strips.cc
          tile/arrangement.cc tile/build_flow.cc tile/collective_step.cc tile/epilogue.cc
          tile/independent_trips.cc tile/kernels.cc tile/nest_builder.cc tile/nests.cc
          tile/reduction_nests.cc tile/routines.cc tile/sliding.cc
  USES keel_codegen keel_import keel_partition keel_runtime
  PRIVATE_USES keel_library)
if(KEEL_BUILD_TESTS)
  target_compile_definitions(keel_compile PRIVATE KEEL_VERIFY_PASSES)
  keel_layer(random_graphs
    SOURCES testing/check_graph.cc testing/draft.cc testing/interpreter.cc testing/random_graph.cc
            testing/random_indexing.cc testing/random_ops.cc testing/reference_ops.cc
    USES keel_compile)
endif()

keel_test(compile SOURCES random_graph_test.cc USES keel_random_graphs)
keel_test(passes SOURCES passes_test.cc USES keel_compile keel_report)
if(KEEL_BUILD_TESTS)
  target_compile_definitions(passes_test PRIVATE KEEL_CASES="${CMAKE_CURRENT_SOURCE_DIR}/testdata")
endif()
