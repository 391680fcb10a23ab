keel_layer(library
  SOURCES transpose.cc
          conv/convolution.cc conv/depthwise.cc conv/patches.cc conv/signal_filter.cc
          ffi/api.cc ffi/attributes.cc ffi/custom_call.cc ffi/registry.cc
          fft/fft.cc fft/line_pass.cc fft/real_spectrum.cc fft/roots.cc fft/short_transform.cc
          matmul/blocks.cc matmul/matmul.cc matmul/panels.cc matmul/streaming.cc
          matmul/stream_grid.cc matmul/tile_grid.cc
          simd/dispatch.cc
          small/small_matrices.cc
          sort/block_sort.cc sort/comparator_sort.cc sort/key_sort.cc sort/top_k.cc
  USES keel_abi keel_runtime)
# At -O2, g++ would vectorise no loop of unknown length.
target_compile_options(keel_library PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fvect-cost-model=dynamic>)

# Compiles the inner loops for one instruction set. They ask for fused multiply-adds on purpose, and
# their short copies must not become calls of memcpy.
function(keel_simd_kernels isa table)
  add_library(keel_simd_${isa} OBJECT simd/kernels.cc)
  keel_show_headers(keel_simd_${isa} PRIVATE)
  keel_see_headers(keel_simd_${isa} base)
  target_compile_definitions(keel_simd_${isa} PRIVATE KEEL_ISA=${isa} KEEL_ISA_KERNELS=${table})
  target_compile_options(keel_simd_${isa} PRIVATE -ffp-contract=fast -fno-builtin -fno-math-errno
                         ${ARGN})
  # Allocating loop by loop, g++ spills sums of a tile that fills the registers.
  target_compile_options(keel_simd_${isa} PRIVATE $<$<CXX_COMPILER_ID:GNU>:-fira-region=one>)
  if(KEEL_SANITIZE)
    target_compile_definitions(keel_simd_${isa} PRIVATE KEEL_SANITIZED)
  endif()
  target_sources(keel_library PRIVATE $<TARGET_OBJECTS:keel_simd_${isa}>)
endfunction()

keel_simd_kernels(baseline kBaselineKernels)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  keel_simd_kernels(avx2 kAvx2Kernels -mavx2 -mfma -mf16c)
  keel_simd_kernels(avx512 kAvx512Kernels -mfma -mavx512f -mavx512vl -mavx512bw -mavx512dq)
endif()

keel_test(library
  SOURCES testing.cc transpose_test.cc
          conv/convolution_test.cc
          ffi/custom_call_test.cc
          fft/fft_test.cc
          matmul/blocks_test.cc matmul/matmul_test.cc
          small/small_matrices_test.cc sort/sort_test.cc
  USES keel_library ffi_headers)
