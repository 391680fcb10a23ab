#include "compile/lower/scatter_parts.h"

#include <algorithm>
#include <bit>

#include "base/arithmetic.h"
#include "base/cost_model.h"
#include "base/units.h"
#include "compile/rewrite/combiner.h"
#include "ir/slicing.h"

namespace keel::compile {
namespace {

using ir::Builder;
using ir::Ints;
using ir::Op;
using ir::Value;

// The number of parts decides the order of the sums, so it does not follow the cores.
constexpr int64_t kMostParts = 16;
constexpr int64_t kLeastSlicesInPart = 16 << 10;
// Filling a copy and reading it again are then a small share of the work.
constexpr int64_t kLeastTermsInPart = 8;
constexpr int64_t kMostBytesOfCopies = 4 * kMiB;

int64_t CountParts(const Op& scatter) {
  const ir::Slicing slicing(scatter);
  const ir::Type& slices = slicing.slices->type;
  if (slices.rank() == 0 || ir::Contains(slicing.window_dims, 0) || slicing.vector_dim == 0 ||
      !slicing.indices_batching.empty()) {
    return 1;
  }
  const int64_t count = SaturatingProduct(ir::Pick(slices.dims, slicing.BatchDims()));
  const auto parts = static_cast<int64_t>(std::bit_floor<uint64_t>(
      std::min({kMostParts, slices.dims[0], count / kLeastSlicesInPart,
                slices.elements() / scatter.type().elements() / kLeastTermsInPart,
                kMostBytesOfCopies / scatter.type().bytes()})));
  // Wider slices are shared by their columns.
  return parts >= slices.bytes() / count / cost::kLeastBandBytes ? parts : 1;
}

// With a new first dimension of the operands and the result, which pairs them up.
Value* ScatterEach(Builder& builder, const Op& scatter, ir::Values operands) {
  const ir::Type type = operands[0]->type;
  std::unique_ptr<Op> each = CloneOnto(scatter, std::move(operands), {&type, 1});
  for (const auto key : {ir::attr::kUpdateWindowDims, ir::attr::kInsertedWindowDims,
                         ir::attr::kScatterDimsToOperandDims}) {
    Ints dims = scatter.Get(key);
    for (int64_t& dim : dims) ++dim;
    each->Set(key, std::move(dims));
  }
  each->Set(ir::attr::kIndexVectorDim, scatter.Get(ir::attr::kIndexVectorDim) + 1);
  each->Set(ir::attr::kInputBatchingDims, Ints{0});
  each->Set(ir::attr::kScatterIndicesBatchingDims, Ints{0});
  return builder.Insert(std::move(each))[0];
}

}  // namespace

Value* ScatterInParts(Builder& builder, const Op& scatter) {
  const ir::Type& type = scatter.type();
  const std::optional<ir::OpKind> kind = SimpleCombiner(scatter.regions[0]);
  // A product of parts could overflow, and then meet a zero.
  if (!kind || kind == ir::OpKind::kMultiply || scatter.results.size() != 1) return nullptr;
  const int64_t parts = CountParts(scatter);
  if (!Identity(*kind, type.element) || parts < 2) return nullptr;

  Value* start = NeutralValues(builder, *kind, type.WithDims({}));
  const int64_t rows = scatter.operand_type(1).dims[0];
  const int64_t shared = rows / parts * parts;
  ir::Values each = {builder.Broadcast(start, ir::Join(Ints{parts}, type.dims))};
  for (Value* operand : std::span(scatter.operands).subspan(1)) {
    Ints dims = ir::Join(Ints{parts}, operand->type.dims);
    dims[1] = rows / parts;
    each.push_back(builder.Reshape(builder.SliceInDim(operand, 0, 0, shared), std::move(dims)));
  }
  Value* copies = ScatterEach(builder, scatter, std::move(each));

  Value* total = scatter.operands[0];
  for (int64_t part = 0; part < parts; ++part) {
    total = builder.Binary(
        *kind, total, builder.Reshape(builder.SliceInDim(copies, 0, part, part + 1), type.dims));
  }
  if (shared == rows) return total;
  const auto rest = [&](int i) { return builder.SliceInDim(scatter.operands[i], 0, shared, rows); };
  return builder.Insert(CloneOnto(scatter, {total, rest(1), rest(2)}, {&type, 1}))[0];
}

}  // namespace keel::compile
