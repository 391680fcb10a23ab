// When each tensor must be kept.
//
// Tasks are numbered in the order in which they stand, branches one after the other. Each takes two
// ticks: inputs in step end after the first and outputs in step begin with the second, so that the
// two do not overlap.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "compile/tile/flow.h"

namespace keel::compile {

// A set of ticks.
class Lifetime {
 public:
  void Add(int64_t begin, int64_t end);
  void Absorb(Lifetime& other);
  bool Overlaps(const Lifetime& other) const;
  bool Contains(int64_t tick) const;

  const std::map<int64_t, int64_t>& ranges() const { return ranges_; }
  bool empty() const { return ranges_.empty(); }
  // From the first task that it touches to the end of the last.
  int64_t begin() const { return ranges_.begin()->first / 2 * 2; }
  int64_t end() const { return (ranges_.rbegin()->second + 1) / 2 * 2; }

 private:
  bool Overlaps(int64_t begin, int64_t end) const;

  std::map<int64_t, int64_t> ranges_;  // From begin to end. None touches another.
};

struct Liveness {
  std::vector<Lifetime> tensors;
  absl::flat_hash_map<const Task*, int64_t> first_tick;  // Of loops and cases.
};

Liveness FindLiveness(const Flow& flow);

}  // namespace keel::compile
