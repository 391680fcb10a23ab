#include "compile/lower/windows.h"

namespace keel::compile {

ir::Values PaddedInputs(ir::Builder& builder, const ir::Op& window) {
  ir::Ints low;
  ir::Ints high;
  ir::Ints interior;
  for (int64_t d = 0; d < window.type().rank(); ++d) {
    low.push_back(window.Get(ir::attr::kPadding)[2 * d]);
    high.push_back(window.Get(ir::attr::kPadding)[(2 * d) + 1]);
    interior.push_back(window.Get(ir::attr::kBaseDilations)[d] - 1);
  }
  ir::Values inputs;
  for (size_t i = 0, count = window.results.size(); i < count; ++i)
    inputs.push_back(
        builder.Pad(window.operands[i], window.operands[count + i], low, high, interior));
  return inputs;
}

}  // namespace keel::compile
