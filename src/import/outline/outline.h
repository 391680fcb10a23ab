// What a program takes and gives, and its largest tensor: enough to check it on behalf of another
// compiler. Ops need not be ones that Keel knows, and a type that it cannot read is left unknown.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "ir/sharding.h"
#include "ir/type.h"

namespace keel::import {

// Types are as the program states them: before partitioning, those of all partitions together.
struct Outline {
  struct Tensor {
    std::optional<ir::Type> type;
    std::optional<int64_t> shards;  // None where the compiler chooses.
    bool on_host = false;
    bool donated = false;
    bool aliased = false;  // Donated to a certain result. A compiler may decline the others.
  };

  std::string name;
  std::vector<Tensor> parameters;  // Tuples are flattened, here and in the results.
  std::vector<Tensor> results;
  ir::Type largest;
  std::string largest_source;  // Such as "the result of sine at train.py:12".
};

// Takes the formats of PJRT: "mlir" (bytecode or text), "hlo" and "hlo_with_config". Any bytes at
// all are safe.
absl::StatusOr<Outline> ReadOutline(std::string_view format, std::string_view bytes);

// How a compiled module's parameters and results lie on its partitions. Both are empty for one.
struct Tilings {
  std::vector<ir::Tiling> parameters;
  std::vector<ir::Tiling> results;
};
// Takes "hlo" and "hlo_with_config". Any bytes at all are safe.
absl::StatusOr<Tilings> ReadTilings(std::string_view format, std::string_view bytes);

// The least that a device can store the tensor in: with narrow elements packed. Saturates.
int64_t PackedBytes(const ir::Type& type);

}  // namespace keel::import
