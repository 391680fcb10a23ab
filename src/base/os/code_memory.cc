#include "base/os/code_memory.h"

#include <sys/mman.h>
#include <unistd.h>

#include <bit>
#include <cerrno>
#include <mutex>
#include <system_error>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "base/status.h"
#include "base/units.h"

namespace keel {
namespace {

constexpr int64_t kMappingBytes = 4 * kMiB;
// Free pages stay like this too, so that the kernel merges them with their neighbours.
constexpr int kExecutable = PROT_READ | PROT_EXEC;

struct Pages {
  std::mutex mutex;  // Guards the rest.
  absl::flat_hash_map<int64_t, std::vector<std::byte*>> free_by_size;
  std::byte* unused = nullptr;
  int64_t unused_bytes = 0;
};

Pages& AllPages() {
  static auto* const pages = new Pages;
  return *pages;
}

absl::Status SystemError(const char* what, int64_t bytes) {
  return ResourceExhausted("the system refused to ", what, " ", FormatBytes(bytes),
                           " for generated code: ", std::generic_category().message(errno));
}

absl::StatusOr<std::byte*> Take(int64_t size) {
  Pages& pages = AllPages();
  const std::scoped_lock lock(pages.mutex);
  if (std::vector<std::byte*>& free = pages.free_by_size[size]; !free.empty()) {
    std::byte* const data = free.back();
    free.pop_back();
    return data;
  }
  if (pages.unused_bytes < size) {
    const int64_t bytes = std::max(size, kMappingBytes);
    void* const mapping = mmap(nullptr, bytes, kExecutable, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (mapping == MAP_FAILED) return SystemError("map", bytes);
    pages.unused = static_cast<std::byte*>(mapping);
    pages.unused_bytes = bytes;
  }
  pages.unused_bytes -= size;
  return std::exchange(pages.unused, pages.unused + size);
}

}  // namespace

absl::StatusOr<std::unique_ptr<CodeMemory>> CodeMemory::Allocate(int64_t bytes) {
  const auto size =
      static_cast<int64_t>(std::bit_ceil<uint64_t>(std::max(bytes, sysconf(_SC_PAGESIZE))));
  KEEL_ASSIGN(std::byte* const data, Take(size));
  std::unique_ptr<CodeMemory> memory(new CodeMemory(data, size));
  if (mprotect(data, size, PROT_READ | PROT_WRITE) != 0) return SystemError("unprotect", size);
  return memory;
}

absl::Status CodeMemory::MakeExecutable() {
  if (mprotect(data_, size_, kExecutable) != 0) return SystemError("protect", size_);
  __builtin___clear_cache(reinterpret_cast<char*>(data_), reinterpret_cast<char*>(data_ + size_));
  return absl::OkStatus();
}

CodeMemory::~CodeMemory() {
  madvise(data_, size_, MADV_DONTNEED);
  Pages& pages = AllPages();
  const std::scoped_lock lock(pages.mutex);
  pages.free_by_size[size_].push_back(data_);
}

}  // namespace keel
