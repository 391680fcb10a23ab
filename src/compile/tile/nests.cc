#include "compile/tile/nests.h"

#include <algorithm>

#include "base/cores.h"
#include "base/cost_model.h"
#include "base/status.h"
#include "codegen/nest/in_place.h"
#include "compile/tile/reduction_nests.h"
#include "ir/slicing.h"

namespace keel::compile {
namespace {

using ir::Element;
using ir::Elements;
using ir::Expr;
using ir::Ints;
using ir::Op;
using ir::OpKind;
using ir::Position;
using ir::Value;
using Kind = NestBuilder::LoopKind;

constexpr int kMaxAttempts = 4;

absl::Status CheckRegions(const Op& op) {
  if (std::ranges::all_of(op.regions, ir::IsScalarRegion)) return absl::OkStatus();
  return Unimplemented(
      op.Describe(),
      ": Keel supports only arithmetic and branches on scalars in this op's function, with no "
      "loops, arrays, calls to the host or values from outside it");
}

// Loops over the root's result, with any reduction inside them.
void BuildMap(NestBuilder& nest, const Group& group, const Fusion& fusion, const Ints& dims) {
  const Position position = nest.Loops(dims, Kind::kParallel);
  if (group.reduction != nullptr) {
    const Elements results = BuildReduction(nest, group, position);
    for (const Value& result : group.reduction->results)
      nest.Define(&result, results[result.index]);
  }
  std::vector<const Value*> values = group.outer_results;
  for (const Value& result : group.root->results) {
    if (fusion.stored.contains(&result)) values.push_back(&result);
  }
  for (const Value* value : values) {
    const Position at = nest.Reshape(position, dims, value->type.dims);
    nest.Store(value, at, nest.At(value, at));
  }
}

void BuildConcatenatedPart(NestBuilder& nest, const Op& op, int part) {
  const int64_t dim = op.Get(ir::attr::kDimension);
  Position position = nest.Loops(op.operand_type(part).dims, Kind::kParallel);
  const Element element = nest.At(op.operands[part], position);
  int64_t start = 0;
  for (int earlier = 0; earlier < part; ++earlier) start += op.operand_type(earlier).dims[dim];
  position[dim] = position[dim] + start;
  nest.Store(op.result(), position, element);
}

void BuildDynamicUpdateSlice(NestBuilder& nest, const Op& op) {
  const Ints& sizes = op.operand_type(1).dims;
  Position position = nest.Loops(sizes, Kind::kParallel);
  const Element element = nest.At(op.operands[1], position);
  for (size_t d = 0; d < position.size(); ++d) {
    position[d] =
        position[d] + nest.ClampedIndex(op.operands[2 + d], {}, op.type().dims[d] - sizes[d]);
  }
  nest.Store(op.result(), position, element);
}

// Rows that are updated whole collide only column by column, so each core can have a band of them.
int64_t BandsOf(const Op& op, const ir::Slicing& slicing) {
  const ir::Type& slices = slicing.slices->type;
  if (slicing.window_dims.empty() || slicing.window_dims.back() != slices.rank() - 1 ||
      slicing.BatchDims().empty() || slices.bytes() <= cost::kCacheBytes ||
      ir::Contains(op.Get(ir::attr::kScatterDimsToOperandDims), op.type().rank() - 1) ||
      ir::Contains(op.Get(ir::attr::kInsertedWindowDims), op.type().rank() - 1) ||
      !slicing.indices_batching.empty()) {
    return 1;
  }
  const int64_t row_bytes = slices.dims.back() * ByteWidth(slices.element);
  int64_t bands = std::clamp<int64_t>(row_bytes / cost::kLeastBandBytes, 1, PlannedCores());
  while (bands > 1 && row_bytes % (bands * cost::kLeastBandBytes) != 0) --bands;
  return bands;
}

// Slices that may collide are applied one after the other, in the order of their indices.
void BuildScatter(NestBuilder& nest, const Op& op) {
  const ir::Slicing slicing(op);
  const Ints& dims = slicing.slices->type.dims;
  const Ints batch = slicing.BatchDims();
  const Ints indices_batch = slicing.IndicesBatchDims();
  Position position(dims.size());
  const int64_t bands = BandsOf(op, slicing);
  const ir::Index band = nest.Loop(bands, Kind::kParallel);
  bool may_collide = false;
  for (const Kind kind : {Kind::kParallel, Kind::kOrdered}) {
    for (size_t i = 0; i < batch.size(); ++i) {
      if (ir::Contains(slicing.indices_batching, indices_batch[i]) != (kind == Kind::kParallel))
        continue;
      position[batch[i]] = nest.Loop(dims[batch[i]], kind);
      may_collide = may_collide || (kind == Kind::kOrdered && dims[batch[i]] > 1);
    }
  }
  for (const int64_t d : slicing.window_dims) {
    const int64_t width = d == slicing.window_dims.back() ? dims[d] / bands : dims[d];
    position[d] = nest.Loop(width, may_collide ? Kind::kWindow : Kind::kParallel);
    if (width < dims[d]) position[d] = position[d] + (band * width);
  }

  Expr fits;
  const ir::Index offset = nest.OffsetOf(op.result(), slicing.Locate(nest, position, &fits));
  nest.Update(op.results, offset, [&](const Elements& before) {
    Elements arguments = before;
    for (const Value* update : std::span(op.operands).last(before.size()))
      arguments.push_back(nest.At(update, position));
    Elements after = ApplyRegion(nest.builder(), op.regions[0], arguments);
    for (size_t i = 0; i < after.size(); ++i) after[i] = Select(fits, after[i], before[i]);
    return after;
  });
}

// The reduction loops find each window's chosen element; the outer ones add the source to it.
void BuildSelectAndScatter(NestBuilder& nest, const Op& op) {
  const Ints& dims = op.type().dims;
  const Ints& window = op.Get(ir::attr::kWindowDimensions);
  const Ints& strides = op.Get(ir::attr::kWindowStrides);
  // A window that lies wholly in the padding rewrites element 0 unchanged, so it must not race.
  const Ints& padding = op.Get(ir::attr::kPadding);
  bool may_be_empty = false;
  for (size_t i = 0; i < padding.size(); ++i)
    may_be_empty = may_be_empty || padding[i] >= window[i / 2];
  Position position(dims.size());
  for (const bool overlaps : {false, true}) {
    for (size_t d = 0; d < dims.size(); ++d) {
      if ((may_be_empty || window[d] > strides[d]) != overlaps) continue;
      position[d] =
          nest.Loop(op.operand_type(1).dims[d], overlaps ? Kind::kOrdered : Kind::kParallel);
    }
  }
  Position place = nest.Loops(window, Kind::kReduction);
  Expr inside = nest.builder().Bool(true);
  for (size_t d = 0; d < dims.size(); ++d) {
    place[d] = (position[d] * strides[d]) + place[d] - padding[2 * d];
    inside = inside & InRange(place[d], dims[d]);
  }
  const int64_t last = op.type().elements() - 1;
  const Element candidate = nest.At(op.operands[0], place);
  const Expr offset = ValueOf(nest.Flatten(place, dims),
                              last < INT32_MAX ? ir::ElementType::kI32 : ir::ElementType::kI64);
  const Element nothing =
      ConstantElement(nest.builder(), ir::Literal::OfBits(op.operand_type(0), 0));
  const Elements chosen = nest.Accumulate({nothing, offset.Like(-1)}, [&](const Elements& best) {
    const Expr stays =
        ApplyRegion(nest.builder(), op.regions[0], Elements{best[0], candidate})[0].value;
    const Expr changes = inside & ((best[1].value < 0) | ~stays);
    return Elements{Select(changes, candidate, best[0]), Select(changes, offset, best[1].value)};
  });
  const Expr where = chosen[1].value;
  nest.Update(op.results, nest.builder().AsIndex(Max(where, where.Like(0)), last),
              [&](const Elements& before) {
                const Elements arguments = {before[0], nest.At(op.operands[1], position)};
                return Elements{Select(where < 0, before[0],
                                       ApplyRegion(nest.builder(), op.regions[1], arguments)[0])};
              });
}

void Build(NestBuilder& nest, const Group& group, const Fusion& fusion) {
  const Op& root = *group.root;
  if (group.part >= 0) return BuildConcatenatedPart(nest, root, group.part);
  switch (root.kind) {
    case OpKind::kConvolution:
      return BuildConvolution(nest, root);
    case OpKind::kCumulative:
      return BuildCumulative(nest, root);
    case OpKind::kDynamicUpdateSlice:
      return BuildDynamicUpdateSlice(nest, root);
    case OpKind::kScatter:
      return BuildScatter(nest, root);
    case OpKind::kScatterToSelected:
      return BuildSelectAndScatter(nest, root);
    default:
      // The reduction's own shape gives its addresses the simplest form.
      return BuildMap(nest, group, fusion,
                      (group.reduction != nullptr ? *group.reduction : root).type().dims);
  }
}

}  // namespace

absl::StatusOr<BuiltNest> BuildNest(const Group& group, const Fusion& fusion,
                                    const Arrangement& arrangement) {
  KEEL_RETURN_IF_ERROR(CheckRegions(group.reduction != nullptr ? *group.reduction : *group.root));
  NestBuilder::Splits splits;
  for (int attempt = 1;; ++attempt) {
    BuiltNest built;
    NestBuilder builder(built.nest, fusion, group, arrangement, splits);
    Build(builder, group, fusion);
    if (attempt < kMaxAttempts && builder.RefineSplits()) continue;
    built.operands = builder.operands();
    built.in_step = codegen::ProveInStep(built.nest);
    return built;
  }
}

BuiltNest BuildNestOver(const Group& group, const Fusion& fusion, const Ints& dims) {
  BuiltNest built;
  NestBuilder::Splits splits;
  const Arrangement row_major;
  NestBuilder builder(built.nest, fusion, group, row_major, splits);
  BuildMap(builder, group, fusion, dims);
  built.operands = builder.operands();
  built.in_step = codegen::ProveInStep(built.nest);
  return built;
}

absl::StatusOr<codegen::LoopNest> BuildComparator(const Op& sort) {
  KEEL_RETURN_IF_ERROR(CheckRegions(sort));
  codegen::LoopNest nest;
  ir::ExprBuilder& exprs = *nest.exprs;
  Elements arguments;
  for (const auto& argument : sort.regions[0].arguments) {
    const bool is_complex = IsComplex(argument->type.element);
    const ir::ElementType carrier = CarrierType(argument->type.element);
    nest.buffers.push_back({carrier, is_complex ? 2 : 1});
    const auto part = [&](int64_t i) {
      return exprs.Load(carrier, argument->index, exprs.Constant(i));
    };
    arguments.emplace_back(part(0), is_complex ? part(1) : Expr{});
  }
  nest.outer_stores.push_back({static_cast<int>(nest.buffers.size()), exprs.Constant(0),
                               ApplyRegion(exprs, sort.regions[0], arguments)[0]});
  nest.buffers.push_back({ir::ElementType::kBool, 1, true});
  return nest;
}

}  // namespace keel::compile
