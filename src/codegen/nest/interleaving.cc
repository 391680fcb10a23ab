#include "codegen/nest/interleaving.h"

#include <algorithm>

namespace keel::codegen {

std::vector<StoreRun> RunsOf(const std::vector<Store>& stores, const LoopNest& nest,
                             const Dependence& dependence, int loop) {
  StoreRun sorted;
  for (const Store& store : stores) sorted.push_back(&store);
  const auto index = [&](const Store* store) -> const ir::Affine& {
    return nest.exprs->affine(store->index.id);
  };
  std::ranges::sort(sorted, {}, [&](const Store* store) {
    return std::tuple(store->buffer, index(store).constant, store);
  });
  std::vector<StoreRun> runs;
  for (auto first = sorted.begin(); first != sorted.end(); first += runs.back().size()) {
    const int64_t stride = dependence.Stride((*first)->index.id, loop).value_or(0);
    bool is_run = stride > 1 && stride <= sorted.end() - first;
    for (int64_t i = 1; is_run && i < stride; ++i) {
      is_run = first[i]->buffer == (*first)->buffer &&
               index(first[i]).terms == index(*first).terms &&
               index(first[i]).constant == index(*first).constant + i;
    }
    runs.emplace_back(first, first + (is_run ? stride : 1));
  }
  return runs;
}

}  // namespace keel::codegen
