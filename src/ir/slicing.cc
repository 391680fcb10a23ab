#include "ir/slicing.h"

#include <algorithm>

#include "ir/ops/parts.h"

namespace keel::ir {

Slicing::Slicing(const Op& op) {
  const bool gather = op.kind == OpKind::kGather;
  const size_t count = gather ? 1 : op.results.size();
  operand = op.operands[0];
  indices = op.operands[count];
  slices = gather ? op.result() : op.operands[count + 1];
  window_dims = op.Get(gather ? attr::kOffsetDims : attr::kUpdateWindowDims);
  collapsed_dims = op.Get(gather ? attr::kCollapsedSliceDims : attr::kInsertedWindowDims);
  operand_batching = op.Get(gather ? attr::kOperandBatchingDims : attr::kInputBatchingDims);
  indices_batching =
      op.Get(gather ? attr::kStartIndicesBatchingDims : attr::kScatterIndicesBatchingDims);
  start_map = op.Get(gather ? attr::kStartIndexMap : attr::kScatterDimsToOperandDims);
  vector_dim = op.Get(attr::kIndexVectorDim);
}

Ints Slicing::OperandWindowDims() const {
  return Complement(operand->type.rank(), Join(collapsed_dims, operand_batching));
}

Ints Slicing::BatchDims() const { return Complement(slices->type.rank(), window_dims); }

Ints Slicing::IndicesBatchDims() const {
  return Complement(indices->type.rank(), {&vector_dim, 1});
}

Ints Slicing::SliceSizes() const {
  Ints sizes(operand->type.rank(), 1);
  const Ints operand_dims = OperandWindowDims();
  for (size_t i = 0; i < operand_dims.size(); ++i) {
    sizes[operand_dims[i]] = slices->type.dims[window_dims[i]];
  }
  return sizes;
}

absl::Status Slicing::Check() const {
  const Type& from = operand->type;
  const Type& starts = indices->type;
  KEEL_RETURN_IF_ERROR(CheckClass(from, kAnyData));
  KEEL_RETURN_IF_ERROR(CheckClass(starts, kIntegers));
  KEEL_RETURN_IF_ERROR(CheckDim("index_vector_dim", vector_dim, starts.rank() + 1));
  KEEL_RETURN_IF_ERROR(CheckDims("the window", window_dims, slices->type.rank()));
  KEEL_REQUIRE(std::ranges::is_sorted(window_dims), "the window's dimensions are out of order");
  KEEL_RETURN_IF_ERROR(CheckDims("the collapsed and batching dimensions",
                                 Join(collapsed_dims, operand_batching), from.rank()));
  KEEL_RETURN_IF_ERROR(CheckDims("the index map and the batching dimensions",
                                 Join(start_map, operand_batching), from.rank()));
  KEEL_RETURN_IF_ERROR(
      CheckDims("the indices' batching dimensions", indices_batching, starts.rank()));
  KEEL_REQUIRE(!Contains(indices_batching, vector_dim), "index_vector_dim is a batching dimension");
  KEEL_REQUIRE(Pick(from.dims, operand_batching) == Pick(starts.dims, indices_batching),
               "the batching dimensions of ", from.ToString(), " and ", starts.ToString(),
               " differ");

  const int64_t entries = vector_dim < starts.rank() ? starts.dims[vector_dim] : 1;
  KEEL_REQUIRE(entries == start_map.size(), "a start index has ", entries,
               " entries, but the index map has ", start_map.size());
  KEEL_REQUIRE(OperandWindowDims().size() == window_dims.size(), "the window has ",
               window_dims.size(), " dimensions, but the operand leaves ",
               OperandWindowDims().size());
  KEEL_REQUIRE(Pick(slices->type.dims, BatchDims()) == Pick(starts.dims, IndicesBatchDims()),
               "the indices ", starts.ToString(), " do not fit the slices ",
               slices->type.ToString());
  const Ints sizes = SliceSizes();
  for (const int64_t d : OperandWindowDims()) {
    KEEL_REQUIRE(sizes[d] <= from.dims[d], "a slice of ", ToString(sizes), " does not fit in ",
                 from.ToString());
  }
  return absl::OkStatus();
}

Position Slicing::Locate(Expansion& expansion, const Position& in_slices, Expr* fits) const {
  ExprBuilder& builder = expansion.builder();
  Position in_indices(indices->type.rank());
  const Ints batch = BatchDims();
  const Ints indices_batch = IndicesBatchDims();
  for (size_t i = 0; i < batch.size(); ++i) in_indices[indices_batch[i]] = in_slices[batch[i]];

  Position located(operand->type.rank(), builder.Constant(0));
  const Ints operand_window = OperandWindowDims();
  for (size_t i = 0; i < operand_window.size(); ++i) {
    located[operand_window[i]] = in_slices[window_dims[i]];
  }
  for (size_t i = 0; i < operand_batching.size(); ++i) {
    located[operand_batching[i]] = in_indices[indices_batching[i]];
  }

  const Ints sizes = SliceSizes();
  Expr all_fit = builder.Bool(true);
  for (int64_t entry = 0; entry < std::ssize(start_map); ++entry) {
    if (vector_dim < indices->type.rank()) in_indices[vector_dim] = builder.Constant(entry);
    const int64_t d = start_map[entry];
    const int64_t room = operand->type.dims[d] - sizes[d];
    located[d] = located[d] + expansion.ClampedIndex(indices, in_indices, room, fits);
    if (fits != nullptr) all_fit = all_fit & *fits;
  }
  if (fits != nullptr) *fits = all_fit;
  return located;
}

}  // namespace keel::ir
