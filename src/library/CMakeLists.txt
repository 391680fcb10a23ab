keel_layer(library
  SOURCES block_sort.cc comparator_sort.cc convolution.cc custom_call.cc depthwise.cc
          ffi/api.cc ffi/attributes.cc ffi/registry.cc fft.cc fft/line_pass.cc
          fft/real_spectrum.cc fft/roots.cc fft/short_transform.cc gemm.cc key_sort.cc
          matmul.cc patches.cc signal_filter.cc simd/dispatch.cc tiling.cc top_k.cc transpose.cc
  USES keel_ir)

# Compiles the inner loops for one instruction set. They ask for fused multiply-adds on purpose, and
# their short copies must not become calls of memcpy.
function(keel_simd_kernels isa table)
  add_library(keel_simd_${isa} OBJECT simd/kernels.cc)
  target_include_directories(keel_simd_${isa} PRIVATE ${PROJECT_SOURCE_DIR}/src)
  target_compile_definitions(keel_simd_${isa} PRIVATE KEEL_ISA=${isa} KEEL_ISA_KERNELS=${table})
  target_compile_options(keel_simd_${isa} PRIVATE -ffp-contract=fast -fno-builtin ${ARGN})
  if(KEEL_SANITIZE)
    target_compile_definitions(keel_simd_${isa} PRIVATE KEEL_SANITIZED)
  endif()
  target_sources(keel_library PRIVATE $<TARGET_OBJECTS:keel_simd_${isa}>)
endfunction()

keel_simd_kernels(baseline kBaselineKernels)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  keel_simd_kernels(avx2 kAvx2Kernels -mavx2 -mfma)
  keel_simd_kernels(avx512 kAvx512Kernels -mfma -mavx512f -mavx512vl -mavx512bw -mavx512dq)
endif()

keel_test(library
  SOURCES convolution_test.cc custom_call_test.cc fft_test.cc matmul_test.cc sort_test.cc
          testing.cc transpose_test.cc
  USES keel_library ffi_headers)
