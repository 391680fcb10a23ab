#include "runtime/collective/collectives.h"

#include <algorithm>
#include <cstring>

#include "base/arithmetic.h"
#include "base/units.h"
#include "runtime/collective/reduction.h"

namespace keel::runtime {
namespace {

// A sum of this size stays in the first-level cache while every member is added to it.
constexpr int64_t kPieceBytes = 16 * kKiB;
// What one thread reads and writes at a go.
constexpr int64_t kChunkBytes = 512 * kKiB;

// One part of a collective, as units of work: a piece of a block for one target, or for all of them
// in an all-reduce.
class PartExchange {
 public:
  PartExchange(const Meeting& meeting, int32_t group, size_t part, BuffersOf buffers_of)
      : meeting_(meeting),
        op_(meeting.collective->collective),
        members_(meeting.groups[group]),
        buffers_of_(buffers_of),
        part_(part) {
    const CollectiveStep::Part& described = meeting.collective->parts[part];
    block_bytes_ = described.elements * ir::ByteWidth(described.element);
    pieces_ = CeilDiv(block_bytes_, kPieceBytes);
    has_one_output_ = Output(members_.front()) == Output(members_.back());
    if (op_ == Collective::kAllReduce || op_ == Collective::kReduceScatter) {
      arithmetic_ = ArithmeticOf(meeting.collective->reduction, described.element);
    }
  }

  int64_t units() const {
    return op_ == Collective::kAllReduce || has_one_output_ ? pieces_ : pieces_ * size();
  }
  int64_t bytes_per_unit() const {
    const bool one_source = op_ == Collective::kPermute || op_ == Collective::kBroadcast;
    return 2 * std::min(kPieceBytes, block_bytes_) * (one_source ? 1 : size());
  }

  void Run(int64_t unit) const {
    const int64_t rank = unit / pieces_;
    const int64_t at = unit % pieces_ * kPieceBytes;
    const int64_t bytes = std::min(kPieceBytes, block_bytes_ - at);
    std::byte* target = Output(members_[rank]) + at;
    switch (op_) {
      case Collective::kAllReduce:
        Reduce(target, at, bytes);
        for (int64_t i = 1; i < size() && !has_one_output_; ++i)
          std::memcpy(Output(members_[i]) + at, target, bytes);
        break;
      case Collective::kReduceScatter:
        Reduce(target, (rank * block_bytes_) + at, bytes);
        break;
      case Collective::kAllGather:
        Gather(target, at, bytes);
        break;
      case Collective::kAllToAll:
        Gather(target, (rank * block_bytes_) + at, bytes);
        break;
      case Collective::kBroadcast:
      case Collective::kPermute:
        const int32_t source = meeting_.source_of[members_[rank]];
        source == kNobody ? std::memset(target, 0, bytes)
                          : std::memcpy(target, Input(source) + at, bytes);
    }
  }

 private:
  int64_t size() const { return std::ssize(members_); }
  const std::byte* Input(int32_t device) const {
    return static_cast<const std::byte*>(buffers_of_(device)[2 * part_]);
  }
  std::byte* Output(int32_t device) const {
    return static_cast<std::byte*>(buffers_of_(device)[(2 * part_) + 1]);
  }

  void Reduce(std::byte* target, int64_t from, int64_t bytes) const {
    const auto input = [&](int64_t i) { return Input(members_[i]) + from; };
    int64_t done = size() >= kTermsInOnePass ? kTermsInOnePass : 1;
    if (done == 1) {
      std::memcpy(target, input(0), bytes);
    } else {
      arithmetic_.combine(target, {input(0), input(1), input(2), input(3)}, bytes);
    }
    for (; done < size(); ++done) arithmetic_.accumulate(target, input(done), bytes);
  }

  void Gather(std::byte* target, int64_t from, int64_t bytes) const {
    for (int64_t i = 0; i < size(); ++i) {
      std::memcpy(target + (i * block_bytes_), Input(members_[i]) + from, bytes);
    }
  }

  const Meeting& meeting_;
  const Collective op_;
  const std::vector<int32_t>& members_;
  const BuffersOf buffers_of_;
  const size_t part_;
  int64_t block_bytes_ = 0;
  int64_t pieces_ = 0;
  bool has_one_output_ = false;  // For all members.
  Arithmetic arithmetic_;
};

}  // namespace

void Exchange(const Meeting& meeting, int32_t group, BuffersOf buffers_of, Pool& pool,
              const std::atomic<bool>& cancelled) {
  for (size_t part = 0; part < meeting.collective->parts.size(); ++part) {
    if (meeting.collective->parts[part].elements == 0) continue;
    const PartExchange exchange(meeting, group, part, buffers_of);
    const int64_t per_chunk = CeilDiv(kChunkBytes, exchange.bytes_per_unit());
    pool.ForEach(CeilDiv(exchange.units(), per_chunk), Pool::Helpers::kWakeThem, [&](int64_t i) {
      if (cancelled.load(std::memory_order_relaxed)) return;
      const int64_t end = std::min((i + 1) * per_chunk, exchange.units());
      for (int64_t unit = i * per_chunk; unit < end; ++unit) exchange.Run(unit);
    });
  }
}

}  // namespace keel::runtime
