#include "delegate/signature.h"

#include <algorithm>
#include <mutex>

#include "base/arithmetic.h"
#include "base/log.h"
#include "base/status.h"
#include "base/units.h"
#include "import/compile_options.h"
#include "ir/size_limit.h"

namespace keel::delegate {
namespace {

int64_t Share(int64_t bytes, int64_t shards) {
  return bytes == kSaturated ? bytes : bytes / std::max<int64_t>(shards, 1);
}

// Assumes the best of any sharding that the compiler chooses, so it never refuses what could fit.
absl::Status CheckMemory(const import::Outline& outline, int partitions, int64_t limit) {
  const auto total = [&](const std::vector<import::Outline::Tensor>& tensors, bool only_donated) {
    int64_t bytes = 0;
    for (const import::Outline::Tensor& tensor : tensors) {
      if (!tensor.type || tensor.on_host || (only_donated && !tensor.donated)) continue;
      bytes = SaturatingAdd(
          bytes, Share(import::PackedBytes(*tensor.type), tensor.shards.value_or(partitions)));
    }
    return bytes;
  };
  const int64_t arguments = total(outline.parameters, false);
  const int64_t results =
      std::max<int64_t>(total(outline.results, false) - total(outline.parameters, true), 0);
  if (SaturatingAdd(arguments, results) <= limit) return absl::OkStatus();
  return ResourceExhausted("Out of memory: on each device, the arguments of ", outline.name,
                           " take ", FormatBytes(arguments), " and its results ",
                           FormatBytes(results), ", but a device has ", FormatBytes(limit),
                           " (KEEL_DEVICE_MEMORY)",
                           ". Shard them, donate the arguments, or work in pieces.");
}

void WarnOfUnreadable(const absl::Status& why) {
  static std::once_flag warned;
  std::call_once(warned, [&] {
    Warn(Cat(
        "a program goes to the plugin without a check of its size, because Keel cannot read it: ",
        why.message()));
  });
}

}  // namespace

absl::StatusOr<Signature> Signature::Read(std::string_view format, std::string_view code,
                                          std::string_view options_bytes,
                                          std::optional<int64_t> device_memory_bytes) {
  Signature signature;
  absl::StatusOr<import::Outline> outline = import::ReadOutline(format, code);
  const absl::StatusOr<import::CompileOptions> options = import::ReadCompileOptions(options_bytes);
  if (!outline.ok() || !options.ok()) {
    WarnOfUnreadable(outline.ok() ? options.status() : outline.status());
    return signature;
  }
  const int64_t largest = Share(import::PackedBytes(outline->largest), options->partitions);
  if (largest > ir::kMaxTensorBytes)
    return ir::TooLarge(outline->largest_source, outline->largest, largest);
  if (device_memory_bytes)
    signature.fits_ = CheckMemory(*outline, options->partitions, *device_memory_bytes);
  if (!outline->name.empty()) signature.name_ = outline->name;
  signature.parameters_ = std::move(outline->parameters);
  signature.has_device_shapes_ = options->partitions == 1;
  return signature;
}

bool Signature::NeedsOptimizedProgram() const {
  return !has_device_shapes_ || std::ranges::any_of(*parameters_, [](const auto& parameter) {
    return parameter.donated && !parameter.aliased;
  });
}

void Signature::Refine(std::string_view format, std::string_view optimized, bool is_partitioned) {
  // Some vendors only echo the MLIR that they were given.
  if (format == "mlir" && is_partitioned) return;
  absl::StatusOr<import::Outline> outline = import::ReadOutline(format, optimized);
  if (!outline.ok()) return;
  const bool was_known = parameters_ && parameters_->size() == outline->parameters.size();
  for (size_t i = 0; i < outline->parameters.size(); ++i) {
    // Not every vendor's optimized program tells of donations.
    outline->parameters[i].donated |= !was_known || (*parameters_)[i].donated;
    outline->parameters[i].aliased |= was_known && (*parameters_)[i].aliased;
  }
  name_ = outline->name;
  parameters_ = std::move(outline->parameters);
  has_device_shapes_ = true;
}

absl::Status Signature::CheckLaunch(size_t wanted_devices, size_t devices) const {
  if (devices == wanted_devices) return fits_;
  return InvalidArgument(name_, " is to run on ", wanted_devices,
                         " devices, but got arguments for ", devices);
}

absl::Status Signature::CheckArguments(int device, std::span<const ir::Given> arguments,
                                       std::span<const int64_t> never_donate) const {
  absl::InlinedVector<ir::Expected, 16> expected(parameters_ ? parameters_->size()
                                                             : arguments.size());
  for (size_t i = 0; parameters_ && i < expected.size(); ++i) {
    const import::Outline::Tensor& parameter = (*parameters_)[i];
    // A vendor may make any buffer for a token.
    const bool is_known = parameter.type && parameter.type->element != ir::ElementType::kToken;
    expected[i] = {is_known ? &*parameter.type : nullptr, has_device_shapes_,
                   parameter.aliased && MayDonate(i, never_donate)};
  }
  return ir::CheckArguments(name_, device, expected, arguments);
}

bool Signature::MayDonate(size_t position, std::span<const int64_t> never_donate) const {
  return (!parameters_ || (*parameters_)[position].donated) &&
         !ir::Contains(never_donate, static_cast<int64_t>(position));
}

}  // namespace keel::delegate
