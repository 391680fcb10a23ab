// Runs a graph op by op, in the plainest way, to say what compiled code must give. It shares
// nothing with the compiler but the graph, and knows the ops and forms that random_graph.h makes.
#pragma once

#include <optional>
#include <vector>

#include "ir/graph.h"

namespace keel::compile {

// A tensor of bool, i32 or f32, in row-major order.
using Numbers = std::vector<double>;

// None if that takes too long, or if a float might be rounded in some order of its sums.
std::optional<std::vector<Numbers>> Interpret(const ir::Block& program,
                                              const std::vector<Numbers>& arguments);

}  // namespace keel::compile
