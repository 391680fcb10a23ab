#include "delegate/parent/host_copy.h"

#include <algorithm>
#include <future>
#include <vector>

#include "base/os/machine.h"
#include "base/units.h"

namespace keel::remote {

void CopyOnHost(const ir::Type& type, const std::byte* source, ir::IntSpan source_strides,
                std::byte* target, ir::IntSpan target_strides) {
  constexpr int64_t kWorthAThread = 8 * kMiB;
  constexpr int kEnoughForTheBus = 8;
  static const int64_t kMostThreads = std::min(UsableCpus(), kEnoughForTheBus);
  const int64_t parts = std::min(type.bytes() / kWorthAThread, kMostThreads);
  const size_t dim = std::ranges::find_if(type.dims, [&](int64_t size) { return size >= parts; }) -
                     type.dims.begin();
  if (parts < 2 || dim == type.dims.size())
    return ir::StridedCopy(type, source, source_strides, target, target_strides);
  const auto copy = [&](int64_t part) {
    const int64_t first = type.dims[dim] * part / parts;
    ir::Type piece = type;
    piece.dims[dim] = (type.dims[dim] * (part + 1) / parts) - first;
    ir::StridedCopy(piece, source + (first * source_strides[dim]), source_strides,
                    target + (first * target_strides[dim]), target_strides);
  };
  // Where no thread can be had, `get` does the part.
  std::vector<std::future<void>> others;
  for (int64_t part = 1; part < parts; ++part) others.push_back(std::async(copy, part));
  copy(0);
  for (std::future<void>& other : others) other.get();
}

}  // namespace keel::remote
