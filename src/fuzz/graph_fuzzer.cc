// Valid programs, through the compiler and the runtime, against an interpreter.
#include <cstdint>
#include <cstdlib>
#include <iostream>

#include "compile/testing/check_graph.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  const auto outcome = keel::compile::CheckRandomGraph({reinterpret_cast<const char*>(data), size});
  if (outcome.ok()) return 0;
  std::cerr << outcome.status().message();
  std::abort();
}
