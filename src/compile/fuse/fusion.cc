#include "compile/fuse/fusion.h"

#include <algorithm>
#include <limits>
#include <optional>
#include <tuple>

#include "compile/fuse/fusibility.h"
#include "compile/fuse/updates.h"
#include "ir/op_def.h"

namespace keel::compile {
namespace {

using enum ir::OpKind;
using ir::Op;
using ir::Value;

// Beyond these, LLVM's time grows faster than the kernel, and expansion recurses too deep.
constexpr size_t kMaxMembers = 400;
constexpr size_t kMaxMembersWithViews = 600;
// An epilogue may run one lane at a time.
constexpr size_t kMaxEpilogue = 24;
constexpr size_t kMaxRepeats = 8;
// Kernels are joined to spare a read from beyond the first cache, which only short ones wait for.
constexpr int64_t kLeastSiblingBytes = 32 << 10;
constexpr size_t kMaxSiblingMembers = 16;
constexpr int kMaxRereadWeight = 3;
// A value of which kernels read so small a share is computed where it is read, whatever it is.
constexpr double kLittle = 0.25;
// Parts of concatenations multiply to the pieces of a kernel.
constexpr size_t kMaxPieces = 32;
constexpr size_t kMaxReadsOfParts = 16;
constexpr int kNever = std::numeric_limits<int>::max();

// How a kernel's loops map to a value's elements. Equal numbers are equal maps.
using Access = int;
constexpr Access kOuter = 0;  // Element for element with the outer loops.
constexpr Access kInner = 1;  // Element for element with all loops.
constexpr Access kOnlyElement = 2;
constexpr Access kFirstOtherAccess = 3;

double Elements(const ir::Type& type) { return static_cast<double>(type.elements()); }

struct Reader {
  Group* group;
  int position;
};

struct Use {
  Reader kernel;
  Access access = kOuter;
  bool rereads = false;
  double reads = 0;       // How many elements, counting each time.
  bool is_direct = true;  // Whether the kernel's outer loops run straight through the value.
};

struct Demand {
  std::vector<Use> uses;         // By kernels, which can compute the value or load it.
  int first_in_memory = kNever;  // The first position that needs it in memory.
  bool may_be_window = true;     // Whether all that do would take it within a larger tensor.

  double ShareOf(const Op& op) const {
    double reads = 0;
    for (const Use& use : uses) reads += use.reads;
    return reads / Elements(op.type());
  }
};

class Fuser {
 public:
  explicit Fuser(const absl::flat_hash_set<const Value*>& read_only) : read_only_(read_only) {}

  Fusion Take() { return std::move(fusion_); }

  void FuseBlock(const ir::Block& block) {
    const int end = static_cast<int>(block.ops.size());
    Scope scope = {block, Repeatability(block)};
    Scope* const outer = std::exchange(scope_, &scope);
    for (const Value* result : block.results) NeedInMemory(result, end);
    for (int position = end - 1; position >= 0; --position) Visit(*block.ops[position], position);
    // What comes from outside is loaded.
    for (const auto& [value, demand] : scope.demands) outside_.push_back(value);
    scope_ = outer;
  }

 private:
  struct Scope {
    const ir::Block& block;
    Repeatability repeatability;
    absl::flat_hash_set<const Op*> ops;  // Filled when it is first needed.
    absl::flat_hash_map<const Value*, Demand> demands;
    absl::flat_hash_map<const Value*, int> overwritten_at;
    std::optional<Reader> next_kernel;  // If nothing runs before it.
  };

  void NeedInMemory(const Value* value, int position, bool may_be_window = false) {
    Demand& demand = scope_->demands[Underlying(value)];
    demand.first_in_memory = std::min(demand.first_in_memory, position);
    demand.may_be_window = demand.may_be_window && may_be_window;
  }

  void AddUse(const Value* value, Use use) {
    value = Underlying(value);
    if (IsAlwaysInlined(value)) return;
    if (value->type.elements() == 1) {
      // Computed once, ahead of the loops.
      use.rereads = false;
      if (use.access > kInner) use.access = kOnlyElement;
    }
    std::vector<Use>& uses = scope_->demands[value].uses;
    const auto recent = std::span(uses).last(std::min(uses.size(), 2 * kMaxRepeats));
    const auto same = std::ranges::find_if(recent, [&](const Use& other) {
      return other.kernel.group == use.kernel.group && other.access == use.access;
    });
    if (same == recent.end()) {
      uses.push_back(use);
    } else {
      same->rereads = same->rereads || use.rereads;
      same->is_direct = same->is_direct && use.is_direct;
    }
  }

  Access AccessTo(const Op& op, int operand, Access from) {
    const bool same_count = op.operand_type(operand).elements() == op.type().elements();
    if (same_count &&
        (DefOf(op.kind).is_elementwise() ||
         (op.kind == kBitcastConvert && op.type().rank() == op.operand_type(0).rank()))) {
      return from;
    }
    if ((op.kind == kReduce && operand < std::ssize(op.results)) || IsInnerProduct(op))
      return kInner;
    // The parts of a stack are all read at one position.
    const auto is_layer = [&](int part) {
      return op.operand_type(part).dims[op.Get(ir::attr::kDimension)] == 1;
    };
    if (op.kind == kConcatenate && is_layer(operand)) operand = -1;
    return accesses_.try_emplace({&op, operand, from}, kFirstOtherAccess + accesses_.size())
        .first->second;
  }

  // Whether the short axis that a broadcast adds is the last of the kernel's outer loops.
  static bool SharesAmongCopies(const Op& op, const Use& use) {
    if (use.access > kInner || !RepeatsAlongShortAxis(op)) return false;
    const Group& group = *use.kernel.group;
    const Op& shaper = group.reduction != nullptr ? *group.reduction : *group.root;
    if (use.access == kOuter)
      return DefOf(shaper.kind).is_fusable() && shaper.type().dims == op.type().dims;
    return shaper.kind == kReduce && shaper.operand_type(0).dims == op.type().dims &&
           !ir::Contains(shaper.Get(ir::attr::kDimensions), op.type().rank() - 1);
  }

  Use UseOfOperand(const Op& op, int operand, const Use& use) {
    const double elements = Elements(op.operand_type(operand));
    const bool is_sampled = DefOf(op.kind).is_fusable() || use.kernel.group->root != &op;
    const bool is_reduction = RoleOf(op) == Role::kReduction;
    const bool rereads = Rereads(op, operand) && !SharesAmongCopies(op, use);
    Use own = {use.kernel, AccessTo(op, operand, use.access), use.rereads || rereads,
               is_sampled && !is_reduction ? use.reads : elements};
    if (op.kind == kShortReduce) own.reads *= elements / Elements(op.type());
    own.is_direct =
        use.is_direct && op.kind != kGather && op.kind != kDynamicSlice &&
        (DefOf(op.kind).is_fusable() || (op.kind == kDynamicUpdateSlice && !is_sampled));
    if ((op.kind == kConcatenate || op.kind == kPad) && use.is_direct && use.reads >= elements)
      own.reads = std::max(elements, use.reads * elements / Elements(op.type()));
    return own;
  }

  void Inline(const Op& op, const Use& use) {
    Group& group = *use.kernel.group;
    group.members.push_back(&op);
    const bool is_root = group.root == &op;
    const auto updated = is_root ? UpdatedOperands(op) : std::vector<std::pair<int, int>>();
    const bool is_one_part = is_root && group.part >= 0;
    const int end = is_one_part ? group.part + 1 : static_cast<int>(op.operands.size());
    for (int i = is_one_part ? group.part : 0; i < end; ++i) {
      if (std::ranges::find(updated, i, &std::pair<int, int>::second) != updated.end()) continue;
      AddUse(op.operands[i], UseOfOperand(op, i, use));
    }
  }

  void StartKernel(const Op& op, int position, int part = -1) {
    Group& group = fusion_.groups.emplace_back(Group{.root = &op, .part = part});
    if (RoleOf(op) == Role::kReduction) group.reduction = &op;
    if (RoleOf(op) == Role::kSeamed) pieces_[&group] = op.operands.size();
    fusion_.groups_by_root[&op].push_back(&group);
    scope_->next_kernel = {&group, position};
    Inline(op, {.kernel = {&group, position}, .reads = Elements(op.type())});
  }

  void Visit(const Op& op, int position) {
    Demand demand;
    for (const Value& result : op.results) {
      auto entry = scope_->demands.extract(&result);
      if (entry.empty()) continue;
      demand = std::move(entry.mapped());
      fusion_.stored.insert(&result);
    }
    const Role role = scope_->repeatability.RoleHere(op);
    if (role == Role::kData || Sample(op, demand) || ReadInPlace(op, demand)) return;
    if (role == Role::kStandalone) return VisitStandalone(op, position);
    if (role == Role::kRoot) return VisitRoot(op, position);
    if (demand.uses.empty() && demand.first_in_memory == kNever) return;
    if (role == Role::kSeamed) {
      if (!InlineAtSeams(op, demand)) StartKernel(op, position);
    } else if (op.results.size() > 1 || OutlivesItsSource(op, demand) ||
               !(Repeat(op, demand) || Sink(op, demand) || JoinSibling(op, demand))) {
      StartKernel(op, position);
    }
  }

  void VisitStandalone(const Op& op, int position) {
    fusion_.standalone.insert(&op);
    scope_->next_kernel.reset();
    for (const Value* operand : op.operands) NeedInMemory(operand, position, TakesWindows(op));
    if (op.kind != kWhile && op.kind != kCase) return;
    for (const ir::Block& region : op.regions) {
      FuseBlock(region);
      for (const Value* value : std::exchange(outside_, {})) {
        const bool is_argument = static_cast<size_t>(value->index) < region.arguments.size() &&
                                 region.arguments[value->index].get() == value;
        if (!is_argument) NeedInMemory(value, position);
      }
    }
  }

  void VisitRoot(const Op& op, int position) {
    for (const auto& [result, operand] : UpdatedOperands(op)) {
      const Value* target = Underlying(op.operands[operand]);
      NeedInMemory(target, position);
      if (read_only_.contains(target) || AsConstant(target) != nullptr) continue;
      scope_->overwritten_at[target] = position;
      // An update that comes from its own target is computed first: that is less than a copy.
      for (const Value* input : op.operands) {
        if (Underlying(input) != target && MayRead(input, target)) NeedInMemory(input, position);
      }
    }
    if (op.kind != kConcatenate) return StartKernel(op, position);
    for (int part = 0; part < std::ssize(op.operands); ++part) StartKernel(op, position, part);
  }

  // Whether this reads a part of a tensor that is overwritten before some kernel would get to it.
  bool OutlivesItsSource(const Op& op, const Demand& demand) const {
    if (op.kind != kSlice && op.kind != kDynamicSlice && op.kind != kGather) return false;
    const auto found = scope_->overwritten_at.find(Underlying(op.operands[0]));
    return found != scope_->overwritten_at.end() &&
           std::ranges::any_of(
               demand.uses, [&](const Use& use) { return use.kernel.position >= found->second; });
  }

  static bool HasRoom(const Demand& demand) {
    return std::ranges::all_of(
        demand.uses, [](const Use& use) { return use.kernel.group->members.size() < kMaxMembers; });
  }

  bool InlineEverywhere(const Op& op, const Demand& demand) {
    for (const Use& use : demand.uses) Inline(op, use);
    fusion_.stored.erase(op.result());
    return true;
  }

  // Computes only the few elements that are read.
  bool Sample(const Op& op, Demand& demand) {
    const ir::OpDef& def = DefOf(op.kind);
    if (demand.first_in_memory != kNever || demand.uses.empty() ||
        demand.uses.size() > kMaxRepeats || !(def.is_fusable() || def.updates)) {
      return false;
    }
    const auto parts = static_cast<double>(op.kind == kConcatenate ? op.operands.size() : 1);
    if (demand.ShareOf(op) * parts > kLittle || !HasRoom(demand) || OutlivesItsSource(op, demand))
      return false;
    for (Use& use : demand.uses) use.rereads = false;
    return InlineEverywhere(op, demand);
  }

  // One layer of stacked weights, say, which would take as long to copy as to use.
  bool ReadInPlace(const Op& op, const Demand& demand) {
    if (demand.first_in_memory == kNever || !demand.may_be_window || !IsContiguousSlice(op))
      return false;
    const Value* source = Underlying(op.operands[0]);
    if (!IsInMemoryAnyway(source) || scope_->overwritten_at.contains(source)) return false;
    for (const Value* operand : op.operands) NeedInMemory(operand, demand.first_in_memory);
    fusion_.windows.insert(op.result());
    return InlineEverywhere(op, demand);
  }

  bool IsInMemoryAnyway(const Value* value) const {
    if (value->op == nullptr) return true;
    if (IsAlwaysInlined(value)) return false;
    const Role role = RoleOf(*value->op);
    if (role != Role::kInline && role != Role::kSeamed) return true;
    if (scope_->ops.empty()) {
      for (const auto& op : scope_->block.ops) scope_->ops.insert(op.get());
    }
    return !scope_->ops.contains(value->op);
  }

  // A concatenation that is read about once, by kernels that can be cut where its parts meet.
  bool InlineAtSeams(const Op& op, const Demand& demand) {
    const auto can_be_cut = [&](const Use& use) {
      const size_t pieces = std::max<size_t>(pieces_[use.kernel.group], 1);
      return use.is_direct && pieces * op.operands.size() <= kMaxPieces;
    };
    if (demand.first_in_memory != kNever || demand.uses.size() > kMaxReadsOfParts ||
        demand.ShareOf(op) > 1 + kLittle || !HasRoom(demand) ||
        !std::ranges::all_of(demand.uses, can_be_cut)) {
      return false;
    }
    absl::flat_hash_set<const Group*> groups;
    for (const Use& use : demand.uses) {
      size_t& pieces = pieces_[use.kernel.group];
      if (groups.insert(use.kernel.group).second)
        pieces = std::max<size_t>(pieces, 1) * op.operands.size();
    }
    return InlineEverywhere(op, demand);
  }

  // Computes the value wherever it is read, and nowhere stores it.
  bool Repeat(const Op& op, const Demand& demand) {
    if (demand.first_in_memory != kNever || RoleOf(op) == Role::kReduction) return false;
    const bool is_view = DefOf(op.kind).cost == ir::Cost::kFree;
    const int weight = scope_->repeatability.Weight(op.result());
    const size_t most = op.type().elements() == 1 ? demand.uses.size() : kMaxRepeats;
    if (!is_view && demand.uses.size() > (weight == kNever ? 1 : most)) return false;
    for (const Use& use : demand.uses) {
      const Group& group = *use.kernel.group;
      const bool multiplies = group.reduction != nullptr && group.reduction->kind == kDotGeneral;
      if (group.members.size() >= (is_view ? kMaxMembersWithViews : kMaxMembers)) return false;
      if (use.rereads && !is_view && (multiplies || weight > kMaxRereadWeight)) return false;
    }
    return InlineEverywhere(op, demand);
  }

  // Computes the value in the first kernel that reads it, which stores it for any others.
  bool Sink(const Op& op, const Demand& demand) {
    if (demand.uses.empty()) return false;
    const Use first = *std::ranges::min_element(demand.uses, {},
                                                [](const Use& use) { return use.kernel.position; });
    Group& group = *first.kernel.group;
    const auto is_there = [&](const Use& use) {
      return use.kernel.position == first.kernel.position;
    };
    if (first.access > kInner || first.kernel.position >= demand.first_in_memory ||
        std::ranges::count_if(demand.uses, is_there) > 1 || group.members.size() >= kMaxMembers) {
      return false;
    }
    if (RoleOf(op) == Role::kReduction) {
      if (group.reduction != nullptr || group.members.size() > kMaxEpilogue) return false;
      group.reduction = &op;
    }
    if (demand.uses.size() > 1 || demand.first_in_memory != kNever) {
      (first.access == kOuter ? group.outer_results : group.inner_results).push_back(op.result());
    } else {
      fusion_.stored.erase(op.result());
    }
    Inline(op, first);
    return true;
  }

  // Computes the value in the next kernel, which does not read it but goes through one of its
  // inputs in the same order.
  bool JoinSibling(const Op& op, const Demand& demand) {
    const auto is_light = [](const Op* member) {
      const ir::OpDef& def = DefOf(member->kind);
      return (def.is_elementwise() || member->kind == kBroadcastInDim) &&
             (def.cost != ir::Cost::kExpensive || member->type().elements() == 1);
    };
    if (!scope_->next_kernel || op.type().bytes() < kLeastSiblingBytes || !is_light(&op))
      return false;
    const Reader next = *scope_->next_kernel;
    Group& group = *next.group;
    const auto is_later = [&](const Use& use) { return use.kernel.position > next.position; };
    if (group.root->type() != op.type() || group.members.size() > kMaxSiblingMembers ||
        demand.first_in_memory <= next.position || !std::ranges::all_of(demand.uses, is_later) ||
        !std::ranges::all_of(group.members, is_light) || !SharesInput(op, group, 2)) {
      return false;
    }
    group.outer_results.push_back(op.result());
    Inline(op, {.kernel = next, .reads = Elements(op.type())});
    return true;
  }

  bool SharesInput(const Op& op, const Group& group, int depth) const {
    const auto is_in_step = [&](const Use& use) {
      return use.kernel.group == &group && use.access == kOuter;
    };
    return std::ranges::any_of(op.operands, [&](const Value* operand) {
      const auto demand = scope_->demands.find(operand);
      if (demand != scope_->demands.end() && std::ranges::any_of(demand->second.uses, is_in_step))
        return IsInMemoryAnyway(operand);
      return depth > 0 && operand->op != nullptr && DefOf(operand->op->kind).is_elementwise() &&
             SharesInput(*operand->op, group, depth - 1);
    });
  }

  const absl::flat_hash_set<const Value*>& read_only_;
  Fusion fusion_;
  Scope* scope_ = nullptr;
  std::vector<const Value*> outside_;  // What the block just fused needs of its surroundings.
  absl::flat_hash_map<std::tuple<const Op*, int, Access>, Access> accesses_;
  absl::flat_hash_map<const Group*, size_t> pieces_;
};

}  // namespace

bool IsAlwaysInlined(const Value* value) {
  const ir::Literal* literal = AsConstant(value);
  return (literal != nullptr && literal->is_splat()) || IsResultOf(value, kReshape) ||
         IsResultOf(value, kIota);
}

Fusion Fuse(const ir::Block& block, const absl::flat_hash_set<const Value*>& read_only) {
  Fuser fuser(read_only);
  fuser.FuseBlock(block);
  return fuser.Take();
}

}  // namespace keel::compile
