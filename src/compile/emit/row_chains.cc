#include "compile/emit/row_chains.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <optional>
#include <utility>

#include "base/arithmetic.h"
#include "base/cores.h"
#include "base/cost_model.h"
#include "codegen/nest/rows.h"
#include "compile/emit/extents.h"

namespace keel::compile {
namespace {

constexpr size_t kLongestChain = 8;
// What a chunk touches should leave room in the cache for what the hardware fetches next.
constexpr int64_t kChunkBytes = cost::kCacheBytes / 4;
constexpr int64_t kMostCutsToTry = 64;
// With so many chunks for each core, the next one is likely to run on the same core.
constexpr int64_t kChunksInLane = 4;

bool IsLarge(const Extent& extent) { return extent.bytes() >= cost::kCacheBytes; }

bool AreSame(const Extent& a, const Extent& b) {
  return a.Overlaps(b) && a.start.offset == b.start.offset && a.end == b.end;
}

class Chain {
 public:
  using Cuts = std::vector<std::vector<codegen::Loop>>;

  // Returns false if the nest shares memory with an earlier one in a way that rows cannot part.
  bool Add(const codegen::LoopNest& nest, Extents extents) {
    Link link = {&nest, std::move(extents), std::vector<bool>(nest.buffers.size())};
    last_gains_ = false;
    for (size_t i = 0; i < link.extents.size(); ++i) {
      const Extent& own = link.extents[i];
      bool is_new = true;
      for (Link& earlier : links_) {
        for (size_t j = 0; j < earlier.extents.size(); ++j) {
          const Extent& other = earlier.extents[j];
          const bool is_same = AreSame(own, other);
          if (!own.CollidesWith(other) && !(is_same && IsLarge(own))) continue;
          if (!is_same) return false;
          link.shared[i] = earlier.shared[j] = true;
          is_new = false;
        }
      }
      last_gains_ = last_gains_ || (!is_new && IsLarge(own));
      if (is_new && IsLarge(own)) bytes_ = SaturatingAdd(bytes_, own.bytes());
    }
    most_chunks_ = std::max(most_chunks_, nest.chunks());
    links_.push_back(std::move(link));
    return true;
  }

  bool last_gains() const { return last_gains_; }

  // No coarser than any of the nests was by itself.
  std::optional<Cuts> Cut() const {
    int64_t rows = 0;
    for (const Link& link : links_) rows = std::gcd(rows, CountRows(*link.nest, link.shared));
    if (rows < std::max(most_chunks_, bytes_ / cost::kCacheBytes) || rows < 2) return std::nullopt;
    for (const Link& link : links_) {
      const std::optional<int64_t> each = codegen::FixedRowsInChunk(*link.nest, rows);
      if (!each) continue;
      const bool fits = each > 0 && bytes_ / rows * *each <= cost::kCacheBytes;
      return fits ? CutEach(rows, *each) : std::nullopt;
    }
    const int64_t most = std::max<int64_t>(rows / std::max(most_chunks_, bytes_ / kChunkBytes), 1);
    const int64_t unit = std::max<int64_t>(std::bit_floor<uint64_t>(most / kMostCutsToTry), 1);
    for (int64_t each = most / unit * unit; each > most / 4; each -= unit) {
      if (std::optional<Cuts> cuts = CutEach(rows, each)) return cuts;
    }
    return std::nullopt;
  }

  // The first nest to touch a buffer waits for memory, and the others leave memory idle. So the
  // second fetches the rows of the next chunk. `nests` are those of the first links, once cut.
  void FetchNextChunk(std::span<codegen::LoopNest> nests) const {
    const int64_t chunks = nests[0].chunks();
    if (chunks < kChunksInLane * PlannedCores()) return;
    for (size_t i = 1; i < nests.size(); ++i) {
      for (size_t j = 0; j < links_[i].extents.size(); ++j) {
        const Extent& own = links_[i].extents[j];
        const auto touches = [&](const Link& link) {
          return std::ranges::any_of(link.extents,
                                     [&](const Extent& x) { return AreSame(own, x); });
        };
        if (IsLarge(own) && std::ranges::count_if(std::span(links_).first(i), touches) == 1)
          nests[i].buffers[j].bytes_to_next_chunk = own.bytes() / chunks;
      }
    }
  }

 private:
  std::optional<Cuts> CutEach(int64_t rows, int64_t each) const {
    Cuts cuts;
    for (const Link& link : links_) {
      std::optional<std::vector<codegen::Loop>> loops = CutByRows(*link.nest, rows, each);
      if (!loops) return std::nullopt;
      cuts.push_back(*std::move(loops));
    }
    return cuts;
  }

  struct Link {
    const codegen::LoopNest* nest;
    Extents extents;
    std::vector<bool> shared;  // By buffer.
  };

  std::vector<Link> links_;
  int64_t bytes_ = 0;
  int64_t most_chunks_ = 1;
  bool last_gains_ = false;
};

}  // namespace

Nests ChainByRows(std::span<const Task> tasks, const Flow& flow, const MemoryPlan& memory) {
  if (tasks[0].nest == nullptr || tasks[0].nest->chunks() == 1) return {};
  Chain chain;
  Chain::Cuts best;
  for (const Task& task : tasks.first(std::min(tasks.size(), kLongestChain))) {
    if (task.kind != Task::Kind::kNest || !chain.Add(*task.nest, ExtentsOf(task, flow, memory)))
      break;
    if (!chain.last_gains()) continue;
    std::optional<Chain::Cuts> cuts = chain.Cut();
    if (!cuts) break;
    best = *std::move(cuts);
  }
  if (best.empty()) return {};
  std::vector<codegen::LoopNest> links;
  for (size_t i = 0; i < best.size(); ++i)
    links.emplace_back(Rebuild(*tasks[i].nest)).loops = std::move(best[i]);
  chain.FetchNextChunk(links);
  Nests nests;
  for (codegen::LoopNest& link : links)
    nests.push_back(std::make_shared<codegen::LoopNest>(std::move(link)));
  return nests;
}

}  // namespace keel::compile
