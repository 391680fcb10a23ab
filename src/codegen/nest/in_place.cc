#include "codegen/nest/in_place.h"

#include <absl/container/flat_hash_set.h>

#include <algorithm>
#include <optional>

#include "base/arithmetic.h"

namespace keel::codegen {
namespace {

// Which element an iteration touches: a sum over the loops' counters.
using Numbering = ir::Affine;

// Whether no two iterations have the same number, as with the digits of a mixed radix.
bool IsOneToOne(const LoopNest& nest, Numbering numbering, int64_t iterations) {
  std::ranges::sort(numbering.terms, {}, [](const auto& term) { return std::abs(term.second); });
  int64_t place = 1;
  for (const auto& [atom, coefficient] : numbering.terms) {
    if (nest.exprs->node(atom).primitive != ir::Primitive::kLoop || std::abs(coefficient) != place)
      return false;
    place = SaturatingMul(place, nest.exprs->bounds(atom).high + 1);
  }
  return place == iterations;
}

// Cuts the buffer into an element for each iteration. `index` counts in units of `carriers`.
std::optional<Numbering> NumberingOf(const LoopNest& nest, int64_t iterations, int buffer,
                                     ir::NodeId index, int64_t carriers) {
  const int64_t units = nest.buffers[buffer].length / carriers;
  const auto [low, high] = nest.exprs->bounds(index);
  if (units % iterations != 0 || low < 0 || high >= units) return std::nullopt;
  const int64_t units_per_element = units / iterations;
  Numbering numbering = nest.exprs->affine(index);
  for (auto& [atom, coefficient] : numbering.terms) {
    if (coefficient % units_per_element != 0) return std::nullopt;
    coefficient /= units_per_element;
  }
  numbering.constant /= units_per_element;
  if (!IsOneToOne(nest, numbering, iterations)) return std::nullopt;
  return numbering;
}

}  // namespace

std::vector<bool> ProveInStep(LoopNest& nest) {
  int64_t iterations = 1;
  for (const Loop& loop : nest.loops) iterations = SaturatingMul(iterations, loop.extent);

  std::vector<bool> in_step(nest.buffers.size(), true);
  std::optional<Numbering> shared;
  for (const auto* stores : {&nest.inner_stores, &nest.outer_stores}) {
    for (const Store& store : *stores) {
      const std::optional<Numbering> own = NumberingOf(
          nest, iterations, store.buffer, store.index.id, store.value.imaginary ? 2 : 1);
      if (!shared) shared = own;
      if (!own || own != shared) in_step[store.buffer] = false;
    }
  }
  if (!shared) return std::vector<bool>(nest.buffers.size());
  for (const ir::NodeId id : nest.LiveNodes()) {
    const ir::Node& node = nest.exprs->node(id);
    if (node.primitive != ir::Primitive::kLoad) continue;
    const auto buffer = static_cast<int>(node.payload);
    // What a nest updates holds something before the nest runs, so it cannot take an input's place.
    if (nest.buffers[buffer].is_written ||
        NumberingOf(nest, iterations, buffer, node.inputs[0], 1) != shared) {
      in_step[buffer] = false;
    }
  }

  absl::flat_hash_set<int64_t> input_bytes;
  for (size_t i = 0; i < in_step.size(); ++i) {
    if (in_step[i] && !nest.buffers[i].is_written) input_bytes.insert(nest.buffers[i].bytes());
  }
  for (auto* stores : {&nest.inner_stores, &nest.outer_stores}) {
    for (Store& store : *stores) {
      if (!input_bytes.contains(nest.buffers[store.buffer].bytes())) in_step[store.buffer] = false;
      store.in_place = store.in_place || in_step[store.buffer];
    }
  }
  return in_step;
}

}  // namespace keel::codegen
