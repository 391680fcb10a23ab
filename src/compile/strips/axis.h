// A loop that all ops of a region share, found by their sharding rules.
#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "compile/strips/chains.h"
#include "ir/factors.h"

namespace keel::compile {

inline constexpr int kWhole = -1;

// Which dimension of each tensor of one op the axis runs along, or kWhole.
struct Cutting {
  // None if the op cannot work on a part of that factor.
  static std::optional<Cutting> Of(const ir::Op& op, const ir::FactorRule& rule, int64_t factor);
  // The one that cuts this dimension of a result.
  static std::optional<Cutting> OfResult(const ir::Value& result, int dim);

  // Whether both cut the same dimension of some tensor.
  bool CollidesWith(const Cutting& other) const;

  std::vector<int> operands;
  std::vector<int> results;
  int64_t size = 0;
  std::optional<ir::OpKind> join;  // If each strip gives a partial result.
};

struct Axis {
  // Every dimension along it is a multiple of this, and is cut in proportion.
  int64_t units = 0;
  absl::flat_hash_map<const ir::Op*, Cutting> cuttings;
};

std::vector<Axis> AxesOf(const Region& region);

}  // namespace keel::compile
