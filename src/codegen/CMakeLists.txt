# Debian and Ubuntu keep each version of LLVM apart. Its CMake package would need every one of its
# libraries installed, so ask llvm-config.
find_program(LLVM_CONFIG NAMES llvm-config-19 llvm-config-20 llvm-config-21 llvm-config)
find_library(SLEEF_LIBRARY sleef)
if(NOT LLVM_CONFIG OR NOT SLEEF_LIBRARY)
  message(FATAL_ERROR "Keel needs LLVM 19 or later and SLEEF: apt install llvm-19-dev libsleef-dev")
endif()

function(ask_llvm_config variable)
  execute_process(COMMAND ${LLVM_CONFIG} ${ARGN} OUTPUT_VARIABLE answer COMMAND_ERROR_IS_FATAL ANY)
  separate_arguments(answer UNIX_COMMAND "${answer}")
  set(${variable} ${answer} PARENT_SCOPE)
endfunction()

ask_llvm_config(llvm_version --version)
if(llvm_version VERSION_LESS 19)
  message(FATAL_ERROR "Keel needs LLVM 19 or later, not ${llvm_version}: apt install llvm-19-dev")
endif()
ask_llvm_config(llvm_headers --includedir)
# Static, because jaxlib and PyTorch bring LLVMs of their own into the process.
ask_llvm_config(llvm_libraries --link-static --libfiles nativecodegen runtimedyld scalaropts)

keel_layer(codegen
  SOURCES code_memory.cc dependence.cc emit_access.cc emit_arithmetic.cc emit_expressions.cc
          emit_nest.cc generator.cc in_place.cc llvm_backend.cc llvm_builder.cc loop_nest.cc
          machine_code.cc math_library.cc narrow_buffers.cc native_loop.cc object_loader.cc
          schedule.cc target.cc tiered_code.cc vectorize.cc
          quick/assembler.cc quick/frame.cc quick/select_lanes.cc quick/select_movement.cc
          quick/select_vector.cc quick/translate.cc
  USES keel_ir
  PRIVATE_USES ${llvm_libraries} ${SLEEF_LIBRARY} z zstd ${CMAKE_DL_LIBS})
target_include_directories(keel_codegen SYSTEM PRIVATE ${llvm_headers})
