#include "compile/tile/nest_builder.h"

#include <algorithm>

namespace keel::compile {

using ir::Element;
using ir::Elements;
using ir::Index;
using ir::Position;
using ir::Value;

NestBuilder::NestBuilder(codegen::LoopNest& nest, const Fusion& fusion, const Group& group,
                         const Arrangement& arrangement, Splits& splits)
    : Expansion(*nest.exprs),
      nest_(nest),
      fusion_(fusion),
      arrangement_(arrangement),
      splits_(splits) {
  computed_here_.insert(group.root->result());
  computed_here_.insert(group.outer_results.begin(), group.outer_results.end());
  computed_here_.insert(group.inner_results.begin(), group.inner_results.end());
}

Index NestBuilder::Loop(int64_t extent, LoopKind kind) {
  const size_t dimension = dimensions_++;
  if (dimension == splits_.size()) splits_.push_back({extent});
  Index index = builder().Constant(0);
  for (size_t i = 0; extent > 1 && i < splits_[dimension].size(); ++i) {
    const codegen::Loop loop = {static_cast<int>(place_of_loop_.size()), splits_[dimension][i],
                                kind};
    place_of_loop_.emplace_back(dimension, i);
    nest_.loops.push_back(loop);
    index = (index * loop.extent) + builder().Loop(loop.id, loop.extent);
  }
  return index;
}

Position NestBuilder::Loops(ir::IntSpan dims, LoopKind kind) {
  Position position;
  for (const int64_t extent : dims) position.push_back(Loop(extent, kind));
  return position;
}

bool NestBuilder::RefineSplits() {
  // From the last loop to the first, which keeps the places of the others.
  auto wanted = builder().useful_splits();
  std::ranges::sort(wanted, std::greater{});
  for (size_t i = 0; i < wanted.size(); ++i) {
    const auto [loop, factor] = wanted[i];
    if (i > 0 && wanted[i - 1].first == loop) continue;
    const auto [dimension, place] = place_of_loop_[loop];
    ir::Ints& extents = splits_[dimension];
    extents[place] /= factor;
    extents.insert(extents.begin() + place + 1, factor);
  }
  return !wanted.empty();
}

bool NestBuilder::IsInMemory(const Value* value) const {
  if (value->op == nullptr) return true;
  return fusion_.stored.contains(value) && !computed_here_.contains(value) &&
         !IsAlwaysInlined(value);
}

Element NestBuilder::At(const Value* value, const Position& position) {
  if (const auto found = defined_.find(value); found != defined_.end()) return found->second;
  Position within = position;
  ir::Ints key;
  for (size_t d = 0; d < within.size(); ++d) {
    if (value->type.dims[d] == 1) within[d] = builder().Constant(0);
    key.push_back(within[d].id);
  }
  if (const auto found = known_.find({value, key}); found != known_.end()) return found->second;
  const Element element =
      IsInMemory(value) ? Load(value, OffsetOf(value, within)) : Expand(*value->op, within);
  return known_[{value, std::move(key)}] = element;
}

int NestBuilder::BufferOf(const Value* value) {
  const auto [entry, is_new] = buffer_of_.try_emplace(value, operands_.size());
  if (is_new) {
    operands_.push_back(value);
    const int64_t parts = IsComplex(value->type.element) ? 2 : 1;
    nest_.buffers.push_back({CarrierType(value->type.element), parts * value->type.elements()});
  }
  return entry->second;
}

Element NestBuilder::Load(const Value* value, Index offset) {
  const ir::Literal* literal = AsConstant(value);
  const auto [low, high] = builder().bounds(offset.id);
  if (literal != nullptr && low == high) {
    return ConstantElement(builder(), *literal,
                           std::clamp<int64_t>(low, 0, value->type.elements() - 1));
  }
  const int buffer = BufferOf(value);
  const ir::ElementType carrier = nest_.buffers[buffer].carrier;
  if (!IsComplex(value->type.element)) return builder().Load(carrier, buffer, offset);
  return {builder().Load(carrier, buffer, offset * 2),
          builder().Load(carrier, buffer, (offset * 2) + 1)};
}

Elements NestBuilder::Accumulate(const Elements& start,
                                 const std::function<Elements(const Elements&)>& step,
                                 const Combine& merge, codegen::MergeTraits traits) {
  nest_.merge_traits = traits;
  if (nest_.outer_loops() == std::ssize(nest_.loops)) {
    nest_.loops.push_back({static_cast<int>(place_of_loop_.size()), 1, LoopKind::kReduction});
  }
  const auto variables = [&](int64_t (*number)(int64_t)) {
    Elements elements;
    int64_t k = 0;
    for (const Element& like : start) {
      Element& element = elements.emplace_back(builder().Variable(like.value.type(), number(k++)));
      if (like.imaginary) element.imaginary = builder().Variable(like.value.type(), number(k++));
    }
    return elements;
  };
  const Elements running = variables(codegen::RunningValue);
  const Elements next = step(running);
  const Elements merged =
      merge ? merge(running, variables(codegen::OtherValue)) : Elements(start.size());
  for (size_t i = 0; i < start.size(); ++i) {
    nest_.accumulators.push_back({start[i].value, next[i].value, merged[i].value});
    if (start[i].imaginary)
      nest_.accumulators.push_back({start[i].imaginary, next[i].imaginary, merged[i].imaginary});
  }
  return variables(codegen::FinalValue);
}

Index NestBuilder::OffsetOf(const Value* value, Position position) const {
  const auto found = arrangement_.find(value);
  if (found == arrangement_.end()) return Flatten(position, value->type.dims);
  ir::Ints dims = value->type.dims;
  const int dim = found->second;
  std::rotate(dims.begin() + dim, dims.begin() + dim + 1, dims.end());
  std::rotate(position.begin() + dim, position.begin() + dim + 1, position.end());
  return Flatten(position, dims);
}

void NestBuilder::Store(const Value* value, const Position& position, const Element& element,
                        Level level) {
  StoreAt(value, OffsetOf(value, position), element, level);
}

void NestBuilder::StoreAt(const Value* value, Index offset, const Element& element, Level level) {
  const int buffer = BufferOf(value);
  nest_.buffers[buffer].is_written = true;
  (level == Level::kOuter ? nest_.outer_stores : nest_.inner_stores)
      .push_back({buffer, offset, element});
}

void NestBuilder::Update(std::span<const Value> values, Index offset,
                         const std::function<Elements(const Elements&)>& change) {
  Elements before;
  for (const Value& value : values) before.push_back(Load(&value, offset));
  const Elements after = change(before);
  for (size_t i = 0; i < values.size(); ++i) {
    StoreAt(&values[i], offset, after[i], Level::kOuter);
    nest_.outer_stores.back().in_place = true;
  }
}

}  // namespace keel::compile
