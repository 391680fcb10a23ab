cmake_minimum_required(VERSION 3.25)
include(cmake/Packages.cmake)
project(Keel VERSION 0.1.0 LANGUAGES C CXX)

option(KEEL_BUILD_TESTS "Build the C++ tests" OFF)
option(KEEL_LINK_FUZZERS "With the tests, link the fuzzers against libFuzzer" OFF)
option(KEEL_UNITY_BUILD "Compile several sources as one unit" ON)
option(KEEL_WARNINGS_AS_ERRORS "Fail the build on a compiler warning" OFF)
set(KEEL_SANITIZE "" CACHE STRING "A value for -fsanitize=, such as thread or address,undefined")

keel_require_packages()
include(cmake/Toolchain.cmake)
include(cmake/Dependencies.cmake)
include(cmake/Layers.cmake)
include(cmake/Install.cmake)

# Lowest layer first: a layer includes only the ones before it.
foreach(layer base proto lifecycle ir abi import runtime net partition library codegen compile
              report plugin delegate client cli fuzz)
  add_subdirectory(src/${layer})
endforeach()
if(KEEL_BUILD_TESTS)
  add_subdirectory(benchmarks)
  # For the linters. The tests build it against the installed package.
  add_executable(cpp_example EXCLUDE_FROM_ALL examples/cpp/all_reduce.cc)
  target_link_libraries(cpp_example PRIVATE keel_client)
endif()
