#include "base/os/binaries.h"

#include <dlfcn.h>
#include <link.h>

#include <algorithm>
#include <cstring>
#include <span>

#include "absl/strings/escaping.h"
#include "base/arithmetic.h"
#include "base/status.h"

namespace keel {
namespace {

std::string BuildIdAmong(const char* notes, size_t bytes) {
  for (size_t at = 0; at + sizeof(ElfW(Nhdr)) <= bytes;) {
    ElfW(Nhdr) note;
    std::memcpy(&note, notes + at, sizeof(note));
    at += sizeof(note) + RoundUp(note.n_namesz, 4);
    if (note.n_type == NT_GNU_BUILD_ID) return absl::BytesToHexString({notes + at, note.n_descsz});
    at += RoundUp(note.n_descsz, 4);
  }
  return "";
}

int ReadIfOwn(dl_phdr_info* binary, size_t /*size*/, void* result) {
  const std::span segments(binary->dlpi_phdr, binary->dlpi_phnum);
  const uintptr_t own = reinterpret_cast<uintptr_t>(&ReadIfOwn) - binary->dlpi_addr;
  if (std::ranges::none_of(segments, [&](const auto& segment) {
        return segment.p_type == PT_LOAD && own - segment.p_vaddr < segment.p_memsz;
      })) {
    return 0;
  }
  for (const auto& segment : segments) {
    if (segment.p_type != PT_NOTE) continue;
    const auto* notes = reinterpret_cast<const char*>(binary->dlpi_addr + segment.p_vaddr);
    *static_cast<std::string*>(result) += BuildIdAmong(notes, segment.p_memsz);
  }
  return 1;
}

}  // namespace

std::optional<LoadedLibrary> LibraryAt(const void* address) {
  Dl_info info = {};
  link_map* library = nullptr;
  if (dladdr1(address, &info, reinterpret_cast<void**>(&library), RTLD_DL_LINKMAP) == 0 ||
      library->l_name[0] == '\0') {
    return std::nullopt;
  }
  return LoadedLibrary{library->l_name, library->l_addr};
}

bool HasLibrary(std::string_view prefix) {
  const auto matches = [](dl_phdr_info* binary, size_t /*size*/, void* wanted) -> int {
    const std::string_view path = binary->dlpi_name;
    return path.substr(path.rfind('/') + 1).starts_with(*static_cast<std::string_view*>(wanted))
               ? 1
               : 0;
  };
  return dl_iterate_phdr(matches, &prefix) != 0;
}

absl::StatusOr<LoadedLibrary> LoadLibrary(const std::string& path) {
  void* handle = dlopen(path.c_str(), RTLD_LAZY | RTLD_LOCAL);
  link_map* library = nullptr;
  if (handle == nullptr || dlinfo(handle, RTLD_DI_LINKMAP, &library) != 0)
    return FailedPrecondition(dlerror());
  return LoadedLibrary{path, library->l_addr};
}

std::filesystem::path OwnPath() {
  const std::optional<LoadedLibrary> own = LibraryAt(reinterpret_cast<void*>(&OwnPath));
  std::error_code ignored;
  return std::filesystem::canonical(own ? own->path : "/proc/self/exe", ignored);
}

std::string OwnBuildId() {
  std::string id;
  dl_iterate_phdr(ReadIfOwn, &id);
  return id;
}

}  // namespace keel
