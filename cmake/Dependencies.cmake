# Dependencies of several layers. One that a single layer needs is found in that layer's folder.

find_package(Threads REQUIRED)
find_package(absl REQUIRED)
find_package(Python 3.11 REQUIRED COMPONENTS Interpreter)

# Defines `target` for the headers in `folder` of an installed Python package.
function(keel_headers_from_wheel target distribution folder)
  execute_process(
    COMMAND ${Python_EXECUTABLE} -c
            "from importlib.metadata import distribution as d; print(d('${distribution}').locate_file('${folder}'))"
    OUTPUT_VARIABLE path OUTPUT_STRIP_TRAILING_WHITESPACE ERROR_QUIET)
  if(NOT IS_DIRECTORY "${path}")
    message(FATAL_ERROR "Keel needs headers from a wheel: ${Python_EXECUTABLE} -m pip install ${distribution}")
  endif()
  add_library(${target} INTERFACE)
  target_include_directories(${target} SYSTEM INTERFACE ${path})
endfunction()

keel_headers_from_wheel(pjrt_headers xla-cpu-pjrt xla_plugins/xla_cpu_pjrt/include)

if(KEEL_BUILD_TESTS)
  keel_headers_from_wheel(ffi_headers jaxlib jaxlib/include)
  if(KEEL_SANITIZE MATCHES undefined)
    # Handlers call Keel's entries under XLA's names for the same structs.
    target_compile_options(ffi_headers INTERFACE -fno-sanitize=function)
  endif()
  find_package(GTest REQUIRED)
  enable_testing()
endif()
