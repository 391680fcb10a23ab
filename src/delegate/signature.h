// What Keel reads in a program that a vendor compiles, to refuse what the vendor might not survive.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "import/outline/outline.h"
#include "ir/arguments.h"

namespace keel::delegate {

class Signature {
 public:
  // Of a program that Keel has not seen.
  Signature() = default;
  // Refuses a tensor above the limit. A program that Keel cannot read passes with a warning, as the
  // vendor may know more.
  static absl::StatusOr<Signature> Read(std::string_view format, std::string_view code,
                                        std::string_view options,
                                        std::optional<int64_t> device_memory_bytes);

  // Only the vendor knows the shapes after partitioning, and which donations it has taken up.
  bool NeedsOptimizedProgram() const;
  void Refine(std::string_view format, std::string_view optimized, bool is_partitioned);

  absl::Status CheckLaunch(size_t wanted_devices, size_t devices) const;
  absl::Status CheckArguments(int device, std::span<const ir::Given> arguments,
                              std::span<const int64_t> never_donate) const;

  const std::string& name() const { return name_; }
  // True where it is not known.
  bool MayDonate(size_t position, std::span<const int64_t> never_donate) const;

 private:
  std::string name_ = "the executable";
  std::optional<std::vector<import::Outline::Tensor>> parameters_;
  bool has_device_shapes_ = false;  // Otherwise they are those of all partitions together.
  absl::Status fits_;               // Only a launch asks, so that any program can be analysed.
};

}  // namespace keel::delegate
