// The first tier: turns a kernel's LLVM IR into AVX2 code in one pass, some thirty times sooner
// than LLVM's back end does. The code is a few times slower, and gives the same numbers.
#pragma once

#include <llvm-c/Types.h>

#include <optional>
#include <string>

namespace keel::codegen::quick {

// Starts with the function's entry, and can lie at any address that is a multiple of 32. None if
// the function has something that only LLVM can compile.
std::optional<std::string> Translate(LLVMValueRef function);

}  // namespace keel::codegen::quick
