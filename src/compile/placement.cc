#include "compile/placement.h"

#include <utility>

#include "base/arithmetic.h"
#include "base/status.h"
#include "compile/flops.h"
#include "compile/fuse/updates.h"
#include "compile/hoist/hoist.h"
#include "compile/listing.h"
#include "compile/lower/lower.h"
#include "compile/lower/masked_products.h"
#include "compile/memory/alternate.h"
#include "compile/memory/overlap.h"
#include "compile/rewrite/dead_code.h"
#include "compile/rewrite/narrow_reads.h"
#include "compile/rewrite/overwritten_state.h"
#include "compile/rewrite/picks.h"
#include "compile/rewrite/simplify.h"
#include "compile/rewrite/sparse_updates.h"
#include "compile/size_limit.h"
#include "compile/tile/build_flow.h"

namespace keel::compile {
namespace {

using Outcome = absl::StatusOr<std::unique_ptr<Placed>>;

// Each further attempt takes tensors of a quarter of the size for large.
constexpr int kMostAttempts = 6;
constexpr int64_t kLeastLargeBytes = 64;

absl::Status Rewrite(ir::Block& program, Dump& dump) {
  KEEL_RETURN_IF_ERROR(CheckSizes(program));
  Simplify(program, KeepUpdatesSparse);
  dump.After("simplify", program);
  RemoveDeadCode(program);
  dump.After("dead-code", program);
  NarrowReads(program);
  PushPicks(program);
  RemoveDeadCode(program);
  dump.After("narrow-reads", program);
  return absl::OkStatus();
}

int64_t BytesOfAllValues(const ir::Block& program) {
  int64_t bytes = 0;
  ForEachOp(program, [&](const ir::Op& op) {
    for (const ir::Value& result : op.results) bytes = SaturatingAdd(bytes, result.type.bytes());
  });
  return bytes;
}

class Placer {
 public:
  Placer(int64_t budget, const ir::Block& program, std::span<const runtime::Parameter> parameters,
         codegen::Generator& generator, Dump& dump)
      : budget_(budget), parameters_(parameters), generator_(generator), dump_(dump) {
    for (const ir::Value* result : program.results)
      fixed_bytes_ = SaturatingAdd(fixed_bytes_, result->type.bytes());
    for (const runtime::Parameter& parameter : parameters) {
      if (!parameter.donated_to) fixed_bytes_ = SaturatingAdd(fixed_bytes_, parameter.type.bytes());
    }
  }

  Outcome Run(ir::Block program) {
    const Strips for_time = CutStripsToSaveTime(program);
    if (!for_time.empty()) RemoveDeadCode(program);
    const int64_t room = budget_ - fixed_bytes_;
    // Lowering can widen a tensor to four times its bytes.
    const bool may_need_more = room > 0 && BytesOfAllValues(program) > room / 4;
    const ir::Block uncut = may_need_more ? Clone(program) : ir::Block();
    KEEL_ASSIGN(auto best, LowerAndPlace(std::move(program)));
    best->strips = for_time;
    int64_t large = room / 2;
    for (int attempt = 0; may_need_more && attempt < kMostAttempts && large >= kLeastLargeBytes &&
                          NeededBytes(*best) > budget_;
         ++attempt, large /= 4) {
      ir::Block cut = Clone(uncut);
      Strips strips = CutStripsToSaveMemory(cut, large);
      if (strips.empty()) continue;
      RemoveDeadCode(cut);
      KEEL_ASSIGN(auto placed, LowerAndPlace(std::move(cut)));
      strips.insert(strips.begin(), for_time.begin(), for_time.end());
      placed->strips = std::move(strips);
      if (NeededBytes(*placed) < NeededBytes(*best)) best = std::move(placed);
    }
    return best;
  }

  // It spends memory as hoisting does.
  void Overlap(Placed& placed) const {
    const int64_t limit = std::max(NeededBytes(placed), budget_ / 2);
    Tasks plain = placed.flow.tasks;
    OverlapCollectives(placed.flow);
    placed.memory = std::make_unique<MemoryPlan>(placed.flow);
    if (NeededBytes(placed) <= limit) return;
    placed.flow.tasks = std::move(plain);
    placed.memory = std::make_unique<MemoryPlan>(placed.flow);
  }

  int64_t SpareBytes(const Placed& placed) const { return (budget_ / 2) - NeededBytes(placed); }

 private:
  int64_t NeededBytes(const Placed& placed) const {
    return SaturatingAdd(fixed_bytes_, placed.memory->arena_bytes());
  }

  // Hoisting spends memory to save time. Other arrays share the budget, so a program that needs
  // more than half of it keeps only small values, and one that would not fit keeps none.
  Outcome LowerAndPlace(ir::Block program) {
    dump_.After("strips", program);
    Lower(program);
    DropOverwrittenStarts(program);
    RemoveDeadCode(program);
    if (SkipMaskedBlocks(program)) {
      Simplify(program);
      RemoveDeadCode(program);
    }
    dump_.After("lower", program);
    // Padding and wider sums may have made a tensor larger.
    KEEL_RETURN_IF_ERROR(CheckSizes(program));
    bool has_loops = false;
    ForEachOp(program, [&](const ir::Op& op) { has_loops |= op.kind == ir::OpKind::kWhile; });
    if (!has_loops) return Place(std::move(program), 0);
    const int64_t small = budget_ / 256;
    for (const int64_t allowance : {budget_ / 2, small}) {
      KEEL_ASSIGN(auto placed, Place(Clone(program), allowance));
      const int64_t limit = placed->hoisted_bytes <= small ? budget_ : budget_ / 2;
      if (placed->hoisted_bytes == 0 || NeededBytes(*placed) <= limit) return placed;
    }
    return Place(std::move(program), 0);
  }

  Outcome Place(ir::Block lowered, int64_t allowance) {
    auto placed = std::make_unique<Placed>();
    ir::Block& program = placed->program = std::move(lowered);
    placed->hoisted_bytes = HoistInvariants(program, allowance);
    if (placed->hoisted_bytes > 0) {
      Simplify(program);
      RemoveDeadCode(program);
    }
    dump_.After("hoist", program);
    ReadBeforeUpdating(program);
    dump_.After("order", program);
    placed->flops = CountFlops(program);
    KEEL_RETURN_IF_ERROR(FuseAndTile(*placed));
    if (AlternateBuffers(program, placed->flow, *placed->memory)) {
      dump_.After("alternate", program);
      KEEL_RETURN_IF_ERROR(FuseAndTile(*placed));
    }
    return placed;
  }

  absl::Status FuseAndTile(Placed& placed) {
    const ir::Block& program = placed.program;
    absl::flat_hash_set<const ir::Value*> read_only;
    for (const auto& argument : program.arguments) {
      if (!parameters_[argument->index].donated_to) read_only.insert(argument.get());
    }
    const Fusion fusion = Fuse(program, read_only);
    if (dump_.is_on()) dump_.Write("fuse", List(program, fusion));
    KEEL_ASSIGN(placed.flow, BuildFlow(program, parameters_, fusion, generator_));
    if (dump_.is_on()) dump_.Write("tile", List(placed.flow));
    placed.memory = std::make_unique<MemoryPlan>(placed.flow);
    if (dump_.is_on()) dump_.Write("memory", List(placed.flow, placed.memory.get()));
    return absl::OkStatus();
  }

  int64_t budget_;
  int64_t fixed_bytes_ = 0;  // Of the arguments and the results.
  std::span<const runtime::Parameter> parameters_;
  codegen::Generator& generator_;
  Dump& dump_;
};

}  // namespace

Outcome PlaceWithin(int64_t budget, bool has_peers, ir::Block program,
                    std::span<const runtime::Parameter> parameters, codegen::Generator& generator,
                    Dump& dump) {
  KEEL_RETURN_IF_ERROR(Rewrite(program, dump));
  Placer placer(budget, program, parameters, generator, dump);
  KEEL_ASSIGN(auto placed, placer.Run(std::move(program)));
  if (has_peers) placer.Overlap(*placed);
  placed->spare_bytes = placer.SpareBytes(*placed);
  return placed;
}

}  // namespace keel::compile
