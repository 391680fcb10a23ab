#include "abi/installed.h"

#include <dlfcn.h>
#include <link.h>

#include <filesystem>

namespace keel::abi {

std::string InstalledFile(const std::string& name) {
  Dl_info info = {};
  link_map* binary = nullptr;
  dladdr1(reinterpret_cast<void*>(&InstalledFile), &info, reinterpret_cast<void**>(&binary),
          RTLD_DL_LINKMAP);
  // The main program has no name there.
  const bool is_library = binary != nullptr && binary->l_name[0] != '\0';
  std::error_code ignored;
  const std::filesystem::path folder =
      std::filesystem::canonical(is_library ? binary->l_name : "/proc/self/exe", ignored)
          .parent_path();
  for (const char* step : {".", "../" KEEL_LIBRARY_FOLDER, ".."}) {
    const std::filesystem::path path = (folder / step / name).lexically_normal();
    if (std::filesystem::exists(path, ignored)) return path;
  }
  return folder / name;
}

}  // namespace keel::abi
