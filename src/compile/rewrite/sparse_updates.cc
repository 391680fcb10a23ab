#include "compile/rewrite/sparse_updates.h"

#include <algorithm>
#include <ranges>

#include "compile/rewrite/update.h"
#include "ir/op_def.h"

namespace keel::compile {
namespace {

using enum ir::OpKind;
using ir::Builder;
using ir::Op;
using ir::Value;

// Each element of an update costs about as much as this many of a dense pass.
constexpr int64_t kCostOfSparseElement = 8;
// Keeps the search for an array's origin from taking quadratic time.
constexpr size_t kLongestChain = 32;

// The versions of an array, each an update of the next, as far as all updates together are sparse.
std::vector<Value*> VersionsOf(Value* array) {
  std::vector<Value*> versions = {array};
  int64_t room = array->type.elements() / kCostOfSparseElement;
  while (versions.size() <= kLongestChain) {
    const std::optional<Update> update = Update::Of(versions.back());
    if (!update || (room -= update->values()->type.elements()) < 0) break;
    versions.push_back(update->target());
  }
  return versions;
}

// The updates that lead from `versions[origin]` to the first version, in their order.
std::vector<Update> UpdatesSince(const std::vector<Value*>& versions, size_t origin) {
  std::vector<Update> updates;
  for (Value* version : std::span(versions).first(origin) | std::views::reverse) {
    if (const std::optional<Update> update = Update::Of(version)) updates.push_back(*update);
  }
  return updates;
}

// Makes each update of `array` where `condition` is as `wanted`, and nothing of it elsewhere.
Value* Guarded(Builder& builder, Value* array, const std::vector<Update>& updates, Value* condition,
               bool wanted) {
  for (const Update& update : updates) {
    Value* holds = condition->type.rank() == 0 ? condition : update.Read(builder, condition);
    Value* idle = update.IdleValues(builder, array);
    array = update.Redo(builder, array,
                        wanted ? builder.Select(holds, update.values(), idle)
                               : builder.Select(holds, idle, update.values()));
  }
  return array;
}

// A choice between two versions of one array.
Value* ChooseSparsely(Builder& builder, const Op& select) {
  const std::vector<Value*> if_true = VersionsOf(select.operands[1]);
  const std::vector<Value*> if_false = VersionsOf(select.operands[2]);
  const auto origin = std::ranges::find_first_of(if_true, if_false);
  if (origin == if_true.end()) return nullptr;
  const std::vector<Update> first = UpdatesSince(if_true, origin - if_true.begin());
  const std::vector<Update> second =
      UpdatesSince(if_false, std::ranges::find(if_false, *origin) - if_false.begin());
  if (!std::ranges::all_of(first, &Update::CanIdle) ||
      !std::ranges::all_of(second, &Update::CanIdle)) {
    return nullptr;
  }
  Value* array = Guarded(builder, *origin, first, select.operands[0], true);
  return Guarded(builder, array, second, select.operands[0], false);
}

// The updates of which an array is made, if it is zero elsewhere.
std::vector<Update> UpdatesOfZeros(Value* array) {
  const std::vector<Value*> versions = VersionsOf(array);
  if (!IsZero(versions.back())) return {};
  return UpdatesSince(versions, versions.size() - 1);
}

// `dense` plus or minus what the updates make of zeros.
Value* AddSparsely(Builder& builder, ir::OpKind kind, Value* dense,
                   const std::vector<Update>& updates) {
  const auto zeros_for = [&](const Update& update) {
    return builder.Splat(update.values()->type, 0);
  };
  const auto add = [&](const Update& update, Value* terms) {
    return builder.Binary(kind, update.Read(builder, dense), terms);
  };
  if (const Update& only = updates[0]; updates.size() == 1 && !only.MayCollide())
    return only.Write(builder, dense,
                      add(only, only.Combine(builder, zeros_for(only), only.values())));
  // Terms that meet are joined first, in a tensor of which only their places are ever touched.
  Value* terms = builder.AddOne(kUninitialized, {}, dense->type);
  for (const Update& update : updates) terms = update.Write(builder, terms, zeros_for(update));
  for (const Update& update : updates) terms = update.Redo(builder, terms, update.values());
  ir::Values sums;
  for (const Update& update : updates) sums.push_back(add(update, update.Read(builder, terms)));
  Value* result = dense;
  for (size_t i = 0; i < updates.size(); ++i) result = updates[i].Write(builder, result, sums[i]);
  return result;
}

// Only an array that is in memory and can be overwritten gains: the state of a loop, or an update.
bool CanTakeUpdates(const Simplifier& builder, const Value* array) {
  return IsResultOf(array, kDynamicUpdateSlice) || IsResultOf(array, kScatter) ||
         (builder.in_loop() && (array->op == nullptr || !DefOf(array->op->kind).is_fusable() ||
                                IsResultOf(array, kPad)));
}

// For `arange(n) == i`, stretched to a tensor: its dimension there, and `i`.
std::optional<std::pair<int64_t, Value*>> AsOneHot(const Value* mask) {
  const Op* stretch = IsResultOf(mask, kBroadcastInDim) ? mask->op : nullptr;
  if (stretch != nullptr) mask = stretch->operands[0];
  const Value* test = Underlying(mask);
  if (!IsResultOf(test, kCompare) ||
      test->op->Get(ir::attr::kComparisonDirection) != ir::Direction::kEq)
    return std::nullopt;
  for (const int side : {0, 1}) {
    const Value* counter = Underlying(test->op->operands[side]);
    const Value* index = Underlying(test->op->operands[1 - side]);
    const int64_t size = counter->type.elements();
    const auto dim = std::ranges::find(mask->type.dims, size) - mask->type.dims.begin();
    if (!IsResultOf(counter, kIota) || !IsInteger(counter->type.element) ||
        dim == mask->type.rank() ||
        counter->type.dims[counter->op->Get(ir::attr::kIotaDimension)] != size ||
        size - 1 > BoundsOf(counter->type.element).high || !IsResultOf(index, kBroadcastInDim) ||
        index->op->operand_type(0).elements() != 1) {
      continue;
    }
    return std::pair(stretch == nullptr ? dim : stretch->Get(ir::attr::kBroadcastDimensions)[dim],
                     index->op->operands[0]);
  }
  return std::nullopt;
}

// A write by a mask that holds in one slice.
Value* WriteOneHot(Simplifier& builder, const Op& select) {
  Value* array = select.operands[2];
  const auto one_hot = CanTakeUpdates(builder, array) ? AsOneHot(select.operands[0]) : std::nullopt;
  if (!one_hot || array->type.dims[one_hot->first] < kCostOfSparseElement * kCostOfSparseElement)
    return nullptr;
  const auto [dim, index] = *one_hot;
  ir::Values starts(array->type.rank(), builder.Integer(index->type.WithDims({}), 0));
  starts[dim] = builder.Reshape(index, {});
  ir::Ints sizes = array->type.dims;
  sizes[dim] = 1;
  const auto slice = [&](int operand) {
    return builder.DynamicSlice(select.operands[operand], starts, sizes);
  };
  return builder.DynamicUpdateSlice(array, builder.Select(slice(0), slice(1), slice(2)), starts);
}

Value* SumSparsely(Simplifier& builder, const Op& sum) {
  for (const int side : {1, 0}) {
    Value* dense = sum.operands[1 - side];
    if ((side == 0 && sum.kind == kSubtract) || !CanTakeUpdates(builder, dense)) continue;
    const std::vector<Update> updates = UpdatesOfZeros(sum.operands[side]);
    if (!updates.empty()) return AddSparsely(builder, sum.kind, dense, updates);
  }
  return nullptr;
}

}  // namespace

Replacement KeepUpdatesSparse(Simplifier& builder, const Op& op) {
  Value* sparse = nullptr;
  if (op.kind == kSelect) sparse = ChooseSparsely(builder, op);
  if (op.kind == kSelect && sparse == nullptr) sparse = WriteOneHot(builder, op);
  if (op.kind == kAdd || op.kind == kSubtract) sparse = SumSparsely(builder, op);
  return sparse == nullptr ? Replacement() : ir::Values{sparse};
}

}  // namespace keel::compile
