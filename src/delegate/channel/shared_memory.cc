#include "delegate/channel/shared_memory.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/status.h"
#include "base/units.h"

namespace keel::remote {

absl::StatusOr<std::unique_ptr<SharedMemory>> SharedMemory::Create(int64_t array_bytes) {
  const int descriptor = memfd_create("keel", MFD_CLOEXEC | MFD_ALLOW_SEALING);
  if (descriptor < 0) return absl::ErrnoToStatus(errno, "creating shared memory");
  // If the child could shrink the file, reading it would be a signal.
  if (fchmod(descriptor, S_IRUSR | S_IWUSR) != 0 ||
      ftruncate(descriptor, static_cast<int64_t>(sizeof(Head)) + array_bytes) != 0 ||
      fcntl(descriptor, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) != 0) {
    const int error = errno;
    close(descriptor);
    return absl::ErrnoToStatus(error, "sizing shared memory");
  }
  KEEL_ASSIGN(std::unique_ptr<SharedMemory> memory, Open(descriptor));
  memory->head().parent = getpid();
  return memory;
}

absl::StatusOr<std::unique_ptr<SharedMemory>> SharedMemory::Open(int descriptor) {
  std::unique_ptr<SharedMemory> memory(new SharedMemory(descriptor));
  struct stat file = {};
  if (fcntl(descriptor, F_GET_SEALS) <= 0 || fstat(descriptor, &file) != 0 ||
      file.st_size < sizeof(Head)) {
    return FailedPrecondition("this process is only to be started by Keel's delegate");
  }
  void* start = mmap(nullptr, file.st_size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE,
                     descriptor, 0);
  if (start == MAP_FAILED)
    return absl::ErrnoToStatus(errno, Cat("mapping ", FormatBytes(file.st_size), " of addresses"));
  memory->bytes_ = {static_cast<std::byte*>(start), static_cast<size_t>(file.st_size)};
  madvise(start, file.st_size, MADV_DONTDUMP);
  return memory;
}

SharedMemory::~SharedMemory() {
  CloseDescriptor();
  if (!bytes_.empty()) munmap(bytes_.data(), bytes_.size());
}

void SharedMemory::CloseDescriptor() {
  if (descriptor_ >= 0) close(std::exchange(descriptor_, -1));
}

}  // namespace keel::remote
