// The interpreter's ops that have no region.
#pragma once

#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include "compile/testing/interpreter.h"

namespace keel::compile::reference {

// In row-major order, with the position of each.
void ForEachIndex(const ir::Ints& dims, const std::function<void(const ir::Ints&, int64_t)>& visit);
int64_t Position(const ir::Ints& dims, const ir::Ints& index);

// Between numbers and their form in memory.
std::string Encode(ir::ElementType type, const Numbers& numbers);
Numbers Decode(ir::ElementType type, std::string_view bytes);

double Arithmetic(ir::OpKind kind, ir::ElementType type, double a, double b);
Numbers Elementwise(const ir::Op& op, const std::vector<Numbers>& operands);
Numbers Move(const ir::Op& op, const std::vector<Numbers>& operands);

// For each element that a gather reads or a scatter writes, its position in the array, or -1 if it
// is dropped. The indices have one row for each slice, and the slices' dimension comes first.
std::vector<int64_t> Places(const ir::Op& op, const Numbers& indices);

}  // namespace keel::compile::reference
