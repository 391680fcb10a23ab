#include "partition/shift.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "partition/reshard.h"

namespace keel::partition {
namespace {

using ir::OpKind;
using ir::Value;

constexpr int64_t kMaxPermutes = 8;

}  // namespace

std::optional<Shift> Shift::Plan(const Reads& reads, int64_t size, int64_t count, int64_t shard) {
  Shift shift;
  shift.reads_ = reads;
  shift.count_ = count;
  shift.shard_ = shard = shard > 0 ? shard : CeilDiv(size, count);
  shift.rounds_.push_back({.width = shard});
  for (int64_t target = 0; target < count; ++target) {
    const int64_t first = reads.start + (target * reads.step);
    const int64_t end = std::min({first + reads.length, reads.end, size});
    for (int64_t begin = std::max<int64_t>(first, 0); begin < end;) {
      const int64_t source = begin / shard;
      const int64_t next = std::min(end, (source + 1) * shard);
      if (!shift.Schedule({source, target, begin, next})) return std::nullopt;
      begin = next;
    }
  }
  return shift;
}

// Transfers arrive in order of their targets.
bool Shift::Schedule(const Transfer& transfer) {
  if (transfer.source == transfer.target) {
    rounds_[0].transfers.push_back(transfer);
    return true;
  }
  auto round = std::find_if(rounds_.begin() + 1, rounds_.end(), [&](const Round& r) {
    return !r.sends[transfer.source] && r.transfers.back().target != transfer.target;
  });
  if (round == rounds_.end()) {
    if (permutes() == kMaxPermutes) return false;
    round = rounds_.insert(round, {.sends = std::vector<bool>(count_)});
  }
  round->transfers.push_back(transfer);
  round->sends[transfer.source] = true;
  round->width = std::max(round->width, transfer.end - transfer.begin);
  return true;
}

int64_t Shift::received() const {
  int64_t total = -shard_;
  for (const Round& round : rounds_) total += round.width;
  return total;
}

double Shift::Cost(ir::Type whole, int64_t dim) const {
  whole.dims[dim] = received();
  return (static_cast<double>(permutes()) * kMeetingBytes) + static_cast<double>(whole.bytes());
}

Value* Shift::Apply(ShardBuilder& builder, Value* x, int dim, const Axes& axes,
                    Value* background) const {
  for (const Round& round : rounds_) {
    if (!round.transfers.empty()) background = ApplyRound(builder, round, x, dim, axes, background);
  }
  return background;
}

Value* Shift::ApplyRound(ShardBuilder& builder, const Round& round, Value* x, int dim,
                         const Axes& axes, Value* background) const {
  // For each device: where the piece that it sends begins in its shard, where its reads begin in
  // the piece that it gets, and which of its reads that piece serves.
  ir::Ints piece_start(count_);
  ir::Ints read_start(count_);
  ir::Ints served_start(count_);
  ir::Ints served_length(count_);
  for (const Transfer& t : round.transfers) {
    const int64_t first_read = reads_.start + (t.target * reads_.step);
    const int64_t piece = std::min(t.begin - (t.source * shard_), shard_ - round.width);
    const int64_t read = first_read - (t.source * shard_) - piece;
    // Devices that take no part copy the first, so that a uniform shift needs no table.
    if (&t == round.transfers.data()) {
      std::ranges::fill(piece_start, piece);
      std::ranges::fill(read_start, read);
      std::ranges::fill(served_start, t.begin - first_read);
    }
    piece_start[t.source] = piece;
    read_start[t.target] = read;
    served_start[t.target] = t.begin - first_read;
    served_length[t.target] = t.end - t.begin;
  }
  if (&round != rounds_.data()) {
    ir::IntRows pairs;
    for (const ir::Ints& group : builder.devices().Groups(axes)) {
      for (const Transfer& t : round.transfers) pairs.push_back({group[t.source], group[t.target]});
    }
    x = builder.SliceAt(x, dim, builder.Lookup(piece_start, axes), round.width);
    x = builder.Permute(x, std::move(pairs));
  }
  const auto [lowest, highest] = std::ranges::minmax(read_start);
  x = builder.SliceBeyond(x, dim, builder.Lookup(read_start, axes), reads_.length, lowest, highest);
  if (std::ranges::min(served_length) == reads_.length) return x;
  Value* before = builder.Unary(OpKind::kNegate, builder.Lookup(served_start, axes));
  Value* served = builder.RunIsWithin(before, reads_.length, builder.Lookup(served_length, axes));
  return builder.Select(builder.Broadcast(served, x->type.dims, {dim}), x, background);
}

}  // namespace keel::partition
