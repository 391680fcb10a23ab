#include "codegen/nest/loop_nest.h"

#include <algorithm>

#include "base/arithmetic.h"

namespace keel::codegen {
namespace {

using ir::kNoNode;
using ir::NodeId;
using ir::Primitive;

// Calls `visit` on each expression and index that the nest itself holds.
template <typename Nest, typename Visit>
void ForEachRoot(Nest& nest, const Visit& visit) {
  for (auto& accumulator : nest.accumulators) {
    visit(accumulator.start);
    visit(accumulator.next);
    visit(accumulator.merge);
  }
  for (auto* stores : {&nest.inner_stores, &nest.outer_stores}) {
    for (auto& store : *stores) {
      visit(store.index);
      visit(store.value.value);
      visit(store.value.imaginary);
    }
  }
}

class Copier {
 public:
  Copier(const ir::ExprBuilder& source, ir::ExprBuilder& target,
         const LoopSubstitution& substitution, std::span<const BufferMove> moves,
         int64_t first_variable = 0)
      : source_(source),
        target_(target),
        substitution_(substitution),
        moves_(moves),
        first_variable_(first_variable),
        ids_(source.size(), kNoNode) {}

  void Copy(NodeId id) { ids_[id] = Translate(id); }
  NodeId operator[](NodeId id) const { return id == kNoNode ? kNoNode : ids_[id]; }

 private:
  // An atom becomes an index.
  NodeId Translate(NodeId id) {
    const ir::Node& node = source_.node(id);
    const auto expr = [&](int input) { return ir::Expr{&target_, (*this)[node.inputs[input]]}; };
    const ir::Index index = {&target_, (*this)[node.inputs[0]]};
    switch (node.primitive) {
      case Primitive::kLoop:
        return TranslateLoop(static_cast<int>(node.payload), source_.bounds(id));
      case Primitive::kQuotient:
        return target_.DivMod(index, node.payload).first.id;
      case Primitive::kModulo:
        return target_.DivMod(index, node.payload).second.id;
      case Primitive::kAsIndex:
        return target_.AsIndex(expr(0), node.payload).id;
      case Primitive::kAffine:
        return TranslateAffine(source_.affine(id));
      case Primitive::kIndexValue:
        return ValueOf(index, node.type).id;
      case Primitive::kIndexInRange:
        return InRange(index, node.payload).id;
      case Primitive::kVariable:
        return target_.Variable(node.type, first_variable_ + node.payload).id;
      case Primitive::kLoad: {
        const BufferMove move =
            moves_.empty() ? BufferMove{static_cast<int>(node.payload)} : moves_[node.payload];
        return target_.Load(node.type, move.buffer, index - move.start).id;
      }
      default:
        return target_.Make(node.primitive, node.type, expr(0), expr(1), expr(2), node.payload).id;
    }
  }

  NodeId TranslateLoop(int loop, ir::Bounds bounds) {
    return (substitution_ ? substitution_(target_, loop) : target_.Loop(loop, bounds.high + 1)).id;
  }

  NodeId TranslateAffine(const ir::Affine& affine) {
    ir::Index sum = target_.Constant(affine.constant);
    for (const auto& [atom, coefficient] : affine.terms) {
      sum = sum + (ir::Index{&target_, ids_[atom]} * coefficient);
    }
    return sum.id;
  }

  const ir::ExprBuilder& source_;
  ir::ExprBuilder& target_;
  const LoopSubstitution& substitution_;
  std::span<const BufferMove> moves_;
  int64_t first_variable_;
  std::vector<NodeId> ids_;
};

}  // namespace

bool LoopNest::works_in_place() const {
  return std::ranges::any_of(inner_stores, &Store::in_place) ||
         std::ranges::any_of(outer_stores, &Store::in_place);
}

bool LoopNest::IsInside(ir::NodeId index, int64_t buffer) const {
  const auto [low, high] = exprs->bounds(index);
  return low >= 0 && high < buffers[buffer].length;
}

int LoopNest::outer_loops() const {
  return static_cast<int>(std::ranges::find(loops, Loop::Kind::kReduction, &Loop::kind) -
                          loops.begin());
}

int LoopNest::independent_loops() const {
  const auto is_parallel = [](const Loop& loop) { return loop.kind == Loop::Kind::kParallel; };
  return static_cast<int>(std::ranges::find_if_not(loops, is_parallel) - loops.begin());
}

const Loop* LoopNest::Find(int id) const {
  const auto found = std::ranges::find(loops, id, &Loop::id);
  return found == loops.end() ? nullptr : &*found;
}

int64_t LoopNest::chunks() const {
  int64_t count = 1;
  for (const Loop& loop : loops) count = SaturatingMul(count, loop.pieces());
  return count;
}

bool LoopNest::has_ordered_chunks() const {
  return std::ranges::any_of(loops, [&](const Loop& loop) {
    if (loop.pieces() == 1 || loop.kind == Loop::Kind::kParallel) return false;
    return loop.kind != Loop::Kind::kReduction || !has_merge();
  });
}

std::vector<NodeId> LoopNest::LiveNodes() const {
  std::vector<bool> live(exprs->size());
  ForEachRoot(*this, [&](const auto& root) {
    if (root.id != kNoNode) live[root.id] = true;
  });
  std::vector<NodeId> nodes;
  for (NodeId id = exprs->size() - 1; id >= 0; --id) {
    if (!live[id]) continue;
    nodes.push_back(id);
    exprs->ForEachInput(id, [&](NodeId input) { live[input] = true; });
  }
  std::ranges::reverse(nodes);
  return nodes;
}

std::vector<NodeId> LoopNest::Roots() const {
  std::vector<NodeId> roots;
  ForEachRoot(*this, [&](const auto& root) {
    if (root.id != kNoNode) roots.push_back(root.id);
  });
  return roots;
}

std::vector<Access> LoopNest::Accesses() const {
  std::vector<Access> accesses;
  for (const NodeId id : LiveNodes()) {
    const ir::Node& node = exprs->node(id);
    if (node.primitive == Primitive::kLoad)
      accesses.push_back({static_cast<int>(node.payload), node.inputs[0]});
  }
  for (const auto* stores : {&inner_stores, &outer_stores}) {
    for (const Store& store : *stores)
      accesses.push_back({store.buffer, store.index.id, store.value.imaginary ? 2 : 1});
  }
  return accesses;
}

int64_t CoefficientOf(const ir::ExprBuilder& exprs, NodeId index, const Loop& loop) {
  for (const auto& [atom, coefficient] : exprs.affine(index).terms) {
    const ir::Node& node = exprs.node(atom);
    if (node.primitive == Primitive::kLoop && node.payload == loop.id) return coefficient;
  }
  return 0;
}

LoopNest Rebuild(const LoopNest& nest, const LoopSubstitution& substitution,
                 std::span<const BufferMove> moves) {
  LoopNest copy = {.loops = nest.loops,
                   .buffers = nest.buffers,
                   .accumulators = nest.accumulators,
                   .merge_traits = nest.merge_traits,
                   .inner_stores = nest.inner_stores,
                   .outer_stores = nest.outer_stores,
                   .vector_loop = nest.vector_loop,
                   .unrolled_loop = nest.unrolled_loop,
                   .longest_run = nest.longest_run,
                   .nanoseconds = nest.nanoseconds};
  Copier copier(*nest.exprs, *copy.exprs, substitution, moves);
  for (const NodeId id : nest.LiveNodes()) copier.Copy(id);
  ForEachRoot(copy, [&](auto& root) { root = {copy.exprs.get(), copier[root.id]}; });
  if (moves.empty()) return copy;
  for (auto* stores : {&copy.inner_stores, &copy.outer_stores}) {
    for (Store& store : *stores) {
      store.index = store.index - (moves[store.buffer].start / (store.value.imaginary ? 2 : 1));
      store.buffer = moves[store.buffer].buffer;
    }
  }
  return copy;
}

LoopNest Jam(const LoopNest& nest, int id, const Iterations& iterations) {
  LoopNest jammed = {
      .loops = nest.loops, .buffers = nest.buffers, .merge_traits = nest.merge_traits};
  const auto loop = std::ranges::find(jammed.loops, id, &Loop::id);
  loop->extent = iterations.count;
  if (iterations.count == 1) jammed.loops.erase(loop);
  const std::vector<NodeId> live = nest.LiveNodes();
  for (const int64_t start : iterations.starts) {
    const LoopSubstitution counter = [&](ir::ExprBuilder& target, int other) {
      if (other != id) return target.Loop(other, nest.Find(other)->extent);
      return (target.Loop(id, iterations.count) * iterations.stride) + start;
    };
    Copier copier(*nest.exprs, *jammed.exprs, counter, {},
                  RunningValue(std::ssize(jammed.accumulators)));
    for (const NodeId node : live) copier.Copy(node);
    LoopNest body = {nullptr, {}, {}, nest.accumulators, {}, nest.inner_stores, nest.outer_stores};
    ForEachRoot(body, [&](auto& root) { root = {jammed.exprs.get(), copier[root.id]}; });
    std::ranges::copy(body.accumulators, std::back_inserter(jammed.accumulators));
    std::ranges::copy(body.inner_stores, std::back_inserter(jammed.inner_stores));
    std::ranges::copy(body.outer_stores, std::back_inserter(jammed.outer_stores));
  }
  return jammed;
}

void AppendKey(int64_t number, std::string& key) {
  auto rest = static_cast<uint64_t>(number) + 1;  // So that -1 is short too.
  for (; rest >= 0x80; rest >>= 7) key.push_back(static_cast<char>(rest | 0x80));
  key.push_back(static_cast<char>(rest));
}

void AppendKey(const LoopNest& nest, std::string& key) {
  const auto put = [&](auto... numbers) { (AppendKey(static_cast<int64_t>(numbers), key), ...); };
  const std::vector<NodeId> nodes = nest.LiveNodes();
  put(nodes.size(), nest.loops.size(), nest.buffers.size(), nest.accumulators.size(),
      nest.inner_stores.size(), nest.outer_stores.size(), nest.vector_loop, nest.unrolled_loop);
  put(nest.merge_traits.rounds, nest.longest_run);
  for (const Loop& loop : nest.loops) put(loop.id, loop.extent, loop.kind, loop.step, loop.piece);
  for (const Buffer& buffer : nest.buffers)
    put(buffer.carrier, buffer.length, buffer.is_written, buffer.bytes_to_next_chunk);
  for (const auto* stores : {&nest.inner_stores, &nest.outer_stores}) {
    for (const Store& store : *stores) put(store.buffer, store.in_place);
  }

  // Numbered without the dead nodes, which differ between kernels that do the same.
  std::vector<NodeId> numbers(nest.exprs->size());
  for (size_t i = 0; i < nodes.size(); ++i) numbers[nodes[i]] = static_cast<NodeId>(i);
  const auto number = [&](NodeId id) { return id == kNoNode ? kNoNode : numbers[id]; };
  ForEachRoot(nest, [&](const auto& root) { put(number(root.id)); });
  for (const NodeId id : nodes) {
    const ir::Node& node = nest.exprs->node(id);
    put(node.primitive, node.type);
    if (node.primitive != Primitive::kAffine) {
      put(number(node.inputs[0]), number(node.inputs[1]), number(node.inputs[2]), node.payload);
      continue;
    }
    const ir::Affine& affine = nest.exprs->affine(id);
    put(affine.terms.size(), affine.constant);
    for (const auto& [atom, coefficient] : affine.terms) put(number(atom), coefficient);
  }
}

}  // namespace keel::codegen
