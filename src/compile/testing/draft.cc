#include "compile/testing/draft.h"

#include <algorithm>
#include <random>

#include "compile/testing/reference_ops.h"

namespace keel::compile {

using ir::ElementType;
using ir::Ints;
using ir::OpKind;
using ir::Type;
using ir::Value;

int64_t Choices::Between(int64_t low, int64_t high) {
  if (bytes_.empty() || high <= low) return low;
  const int64_t byte = static_cast<uint8_t>(bytes_.front());
  bytes_.remove_prefix(1);
  const int64_t count = high - low + 1;
  return low + (count <= 256 ? byte % count : byte * (count - 1) / 255);
}

Ints Choices::Permutation(int rank) {
  Ints order = ir::Sequence(rank);
  for (int i = 0; i < rank; ++i) std::swap(order[i], order[Between(i, rank - 1)]);
  return order;
}

Ints Choices::Subset(int rank) {
  Ints some;
  for (int i = 0; i < rank; ++i) {
    if (OneIn(2)) some.push_back(i);
  }
  return some;
}

Draft::Draft(ir::Block& region, Draft& outer)
    : Builder(region),
      choose(outer.choose),
      counters(outer.counters),
      outer_(&outer),
      offered_(outer.offered_),
      inherited_(offered_.size()) {
  for (const auto& argument : region.arguments) Offer(argument.get());
}

ir::Values Draft::Unused() {
  ir::Values unused;
  for (Value* value : std::span(offered_).subspan(inherited_)) {
    if (!root().taken_.contains(value)) unused.push_back(value);
  }
  return unused;
}

Value* Draft::Take(Value* value) {
  root().taken_.insert(value);
  return value;
}

Value* Draft::NewParameter(const Type& type) {
  Value* parameter = root().block().AddArgument(type);
  Offer(parameter);
  return Take(parameter);
}

Value* Draft::Recent(const std::vector<Value*>& values) {
  const int64_t reach = choose.Among<int64_t>({1, 1, 3, 1000});
  return Take(values.rbegin()[choose.Between(0, std::min(reach, std::ssize(values)) - 1)]);
}

Type Draft::AnyType(int least_rank) {
  Type type = {choose.Among({ElementType::kI32, ElementType::kF32, ElementType::kI32,
                             ElementType::kF32, ElementType::kBool})};
  for (int64_t rank = std::max<int64_t>(least_rank, choose.Among({1, 2, 2, 3, 0, 1, 2, 4}));
       rank > 0; --rank) {
    const auto size =
        choose.OneIn(100)
            ? 0
            : choose.Among<int64_t>({1, 2, 3, 3, 4, 5, 8, 9, 16, 17, 33, 64, 70, 200});
    type.dims.push_back(std::min(size, kMostElements / std::max<int64_t>(type.elements(), 1)));
  }
  return type;
}

Value* Draft::Any(int least_rank) {
  std::vector<Value*> fitting;
  std::ranges::copy_if(offered_, std::back_inserter(fitting),
                       [&](const Value* value) { return value->type.rank() >= least_rank; });
  return fitting.empty() || choose.OneIn(10) ? NewParameter(AnyType(least_rank)) : Recent(fitting);
}

Value* Draft::AnyNumbers(int least_rank) {
  Value* x = Any(least_rank);
  return x->type.element == ElementType::kBool ? Convert(x, ElementType::kI32) : x;
}

Value* Draft::Of(const Type& type) {
  std::vector<Value*> fitting;
  std::ranges::copy_if(offered_, std::back_inserter(fitting),
                       [&](const Value* value) { return value->type == type; });
  const int64_t way = choose.Between(0, 9);
  if (way < 4 && !fitting.empty()) return Recent(fitting);
  if (way < 2 || way == 9) return NewParameter(type);
  return way == 8 ? AnyConstant(type) : Fit(Any(), type);
}

Value* Draft::Index(int64_t size) {
  const Type scalar = {ElementType::kI32, {}};
  if (choose.OneIn(4)) return Integer(scalar, choose.Between(-1, size));
  Value* index = !counters.empty() && !choose.OneIn(4)
                     ? counters[choose.Between(0, std::ssize(counters) - 1)]
                     : Of(scalar);
  if (choose.OneIn(3)) {
    const OpKind kind =
        choose.Among({OpKind::kAdd, OpKind::kSubtract, OpKind::kMultiply, OpKind::kRemainder});
    index = Binary(kind, index, Integer(scalar, choose.Between(-2, 5)));
  }
  if (choose.OneIn(2)) return index;
  Value* from_the_end = Binary(OpKind::kAdd, index, Integer(scalar, size));
  return Select(Compare(ir::Direction::kLt, index, Integer(scalar, 0)), from_the_end, index);
}

Value* Draft::Cast(Value* x, ElementType element) {
  if (x->type.element == ElementType::kI32 && element != ElementType::kI32)
    x = Binary(OpKind::kRemainder, x, Integer(x->type, element == ElementType::kBool ? 2 : 11));
  return Convert(x, element);
}

Value* Draft::Fit(Value* x, const Type& type) {
  const int64_t count = x->type.elements();
  if (count == 0 || type.elements() == 0) return Splat(type, 1);
  x = Cast(x, type.element);
  if (x->type == type) return x;
  if (x->type.rank() <= type.rank() && !choose.OneIn(3)) {
    Ints mapping = choose.Permutation(type.rank());
    mapping.resize(x->type.rank());
    Ints sizes = ir::Pick(type.dims, mapping);
    for (size_t d = 0; d < sizes.size(); ++d) {
      if (x->type.dims[d] < sizes[d]) sizes[d] = 1;
    }
    return Broadcast(Slice(x, Ints(sizes.size(), 0), sizes), type.dims, mapping);
  }
  const int64_t copies = (type.elements() + count - 1) / count;
  x = Reshape(Broadcast(Reshape(x, {count}), {copies, count}, {1}), {copies * count});
  return Reshape(SliceInDim(x, 0, 0, type.elements()), type.dims);
}

Value* Draft::AnyConstant(const Type& type) {
  if (type.element != ElementType::kBool && choose.OneIn(2))
    return type.rank() > 0 && choose.OneIn(2) ? Iota(type, choose.Between(0, type.rank() - 1))
                                              : Splat(type, choose.Among({0, 1, -1, 2}));
  return Constant(
      {type, reference::Encode(type.element, SmallNumbers(type, choose.Between(0, 255)))});
}

std::vector<double> SmallNumbers(const Type& type, uint32_t seed) {
  std::mt19937 random(seed);
  std::vector<double> numbers(type.elements());
  for (double& number : numbers) {
    const auto drawn = static_cast<int>(random() % 12);
    number = type.element == ElementType::kBool ? drawn % 2 : drawn - 3;
  }
  return numbers;
}

}  // namespace keel::compile
