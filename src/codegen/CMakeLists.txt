find_library(SLEEF_LIBRARY sleef REQUIRED)
# LLVM's CMake package would need every one of its libraries installed.
keel_ask_llvm_config(llvm_headers --includedir)
# Static, because jaxlib and PyTorch bring LLVMs of their own into the process.
keel_ask_llvm_config(llvm_libraries --link-static --libfiles nativecodegen runtimedyld scalaropts)

keel_layer(codegen
  SOURCES generator.cc stored_code.cc target.cc tiered_code.cc
          llvm/backend.cc llvm/builder.cc llvm/emit_access.cc llvm/emit_arithmetic.cc
          llvm/emit_expressions.cc llvm/emit_nest.cc llvm/machine_code.cc llvm/math_library.cc
          llvm/native_loop.cc llvm/object_loader.cc llvm/shared_divisor.cc
          llvm/symbols.cc
          nest/dependence.cc nest/in_place.cc nest/interleaving.cc nest/loop_nest.cc
          nest/merge_loops.cc nest/narrow_buffers.cc nest/periods.cc nest/rows.cc nest/schedule.cc
          nest/shortcuts.cc nest/specialize.cc nest/vectorize.cc
          quick/x86/assembler.cc quick/x86/select_lanes.cc quick/x86/select_movement.cc
          quick/x86/select_vector.cc quick/x86/stack_frame.cc quick/x86/translate.cc
  USES keel_runtime
  PRIVATE_USES ${llvm_libraries} ${SLEEF_LIBRARY} z zstd ${CMAKE_DL_LIBS})
target_include_directories(keel_codegen SYSTEM PRIVATE ${llvm_headers})
