#include "compile/testing/random_graph.h"

#include <algorithm>
#include <limits>

#include "compile/testing/random_ops.h"

namespace keel::compile {
namespace {

using ir::Direction;
using ir::ElementType;
using ir::OpKind;
using ir::Type;
using ir::Value;
using ir::Values;

constexpr int kDeepest = 3;

void Extend(Draft& d, int64_t steps);

Values DrawState(Draft& d) {
  Values state;
  for (int64_t count = d.choose.Between(1, 3); count > 0; --count) state.push_back(d.Any());
  return state;
}

// The results of a loop's body or of a branch.
Values DrawSuccessors(Draft& d, ir::ValueSpan state) {
  Extend(d, d.choose.Between(0, 4));
  Values next;
  for (Value* x : state) {
    const int64_t way = d.choose.Between(0, 7);
    Values unused = d.Unused();
    if (way < 3 && !unused.empty() && x->type.element != ElementType::kBool) {
      next.push_back(d.Binary(OpKind::kAdd, x, d.Fit(unused.back(), x->type)));
    } else if (way < 6) {
      next.push_back(DrawSuccessor(d, x));
    } else {
      next.push_back(way == 6 ? d.Of(x->type) : x);
    }
  }
  return next;
}

// Some results are left for nobody to read.
void OfferSome(Draft& d, ir::ValueSpan results) {
  for (Value* result : results) {
    if (result == results.back() || !d.choose.OneIn(3)) d.Offer(result);
  }
}

// The counter is the first of the state. It may wrap, but the interpreter refuses a long loop.
void DrawLoop(Draft& d) {
  const Type scalar = {ElementType::kI32, {}};
  const auto step = d.choose.Among<int64_t>({1, 1, 1, -1, 2, -3});
  const auto start =
      d.choose.Among<int64_t>({0, 0, 0, 1, -2, 9, std::numeric_limits<int32_t>::max() - 3});
  const auto trips = d.choose.Among<int64_t>({3, 0, 1, 2, 9, 12});
  Value* limit = d.Integer(scalar, start + (step * trips));
  if (d.choose.OneIn(3)) limit = d.Binary(OpKind::kRemainder, d.Of(scalar), d.Integer(scalar, 6));
  Values initial = DrawState(d);
  if (d.choose.OneIn(4)) initial.insert(initial.begin(), d.Integer(scalar, start));
  initial.insert(initial.begin(), d.Integer(scalar, start));
  const std::vector<Type> types = TypesOf(initial);

  std::vector<ir::Block> regions(2);
  for (ir::Block& region : regions) {
    for (const Type& type : types) region.AddArgument(type);
  }
  Draft test(regions[0], d);
  const Direction direction = step > 0
                                  ? d.choose.Among({Direction::kLt, Direction::kLt, Direction::kLe})
                                  : d.choose.Among({Direction::kGt, Direction::kGe});
  Value* goes_on =
      test.Compare(AsConstant(limit) != nullptr && d.choose.OneIn(8) ? Direction::kNe : direction,
                   regions[0].arguments[0].get(), limit);
  if (d.choose.OneIn(6)) {
    Extend(test, 2);
    goes_on = test.Binary(OpKind::kAnd, goes_on, test.Of(goes_on->type));
  }
  regions[0].results = {goes_on};

  Draft body(regions[1], d);
  const Values state = ArgumentsOf(regions[1]);
  body.counters.push_back(state[0]);
  Values& next = regions[1].results = DrawSuccessors(body, std::span(state).subspan(1));
  next.insert(next.begin(), body.Binary(OpKind::kAdd, state[0], body.Integer(scalar, step)));
  if (types[1] == scalar && d.choose.OneIn(2))
    next[1] = body.Binary(OpKind::kSubtract, state[1],
                          body.Integer(scalar, d.choose.Among({-step, int64_t{2}})));
  OfferSome(d, d.Add(OpKind::kWhile, initial, types, {}, std::move(regions)));
}

void DrawCase(Draft& d) {
  const Values state = DrawState(d);
  std::vector<ir::Block> branches(d.choose.Among({2, 2, 3, 1}));
  Value* index = d.Index(std::ssize(branches));
  for (ir::Block& branch : branches) {
    Draft inner(branch, d);
    branch.results = DrawSuccessors(inner, state);
  }
  OfferSome(d, d.Add(OpKind::kCase, {index}, TypesOf(state), {}, std::move(branches)));
}

void Extend(Draft& d, int64_t steps) {
  for (; steps > 0 && !d.choose.spent(); --steps) {
    if (d.depth() < kDeepest && d.choose.OneIn(5)) {
      d.choose.Among({DrawLoop, DrawLoop, DrawCase})(d);
    } else {
      d.Offer(DrawValue(d));
    }
  }
}

}  // namespace

ir::Module DrawModule(Choices& choose) {
  ir::Module module = {.name = "random"};
  const int64_t donors = choose.Between(0, 255);
  Draft d(module.body, choose);
  Extend(d, choose.Among({2, 3, 5, 8, 14}));
  module.body.results = d.Unused();
  for (int extra = choose.Among({0, 0, 1, 2}); extra > 0 || module.body.results.empty(); --extra)
    module.body.results.push_back(d.Any());
  module.results.resize(module.body.results.size());
  for (const auto& argument : module.body.arguments)
    module.parameters.push_back({.donated = ((donors >> (argument->index % 8)) & 1) != 0});
  return module;
}

}  // namespace keel::compile
