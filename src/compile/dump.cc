#include "compile/dump.h"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <stdexcept>
#include <system_error>

#include "absl/strings/ascii.h"
#include "base/log.h"
#include "base/status.h"
#include "base/text.h"
#include "ir/printer.h"
#include "ir/verifier.h"

namespace keel::compile {
namespace {

constexpr size_t kLongestName = 100;
std::atomic<int64_t> programs_dumped = 0;

}  // namespace

Dump::Dump(std::string folder, std::string_view program_name) : folder_(std::move(folder)) {
  if (!is_on()) return;
  std::string name(program_name.substr(0, kLongestName));
  std::ranges::replace_if(name, [](char c) { return !absl::ascii_isalnum(c); }, '_');
  prefix_ = Cat(getpid(), "-", absl::Dec(programs_dumped++, absl::kZeroPad4), ".", name, ".");
}

void Dump::Write(std::string_view pass, std::string_view text) {
  if (!is_on()) return;
  const std::string name = Cat(prefix_, absl::Dec(files_++, absl::kZeroPad2), "-", pass, ".txt");
  if (folder_ == "-") {
    std::cout << Cat(name, "\n", text) << std::flush;
    return;
  }
  std::error_code error;
  std::filesystem::create_directories(folder_, error);
  if (!error && std::ofstream(std::filesystem::path(folder_) / name) << text << std::flush) return;
  if (!error) error.assign(errno, std::generic_category());
  Warn(Cat("cannot dump to ", Printable(std::exchange(folder_, {})), ": ", error.message()));
}

void Dump::After(std::string_view pass, const ir::Block& program) {
  if (is_on()) Write(pass, Print(program));
#if defined(KEEL_VERIFY_PASSES) || !defined(NDEBUG)
  if (const absl::Status status = Verify(program); !status.ok())
    throw std::logic_error(Cat("after the pass ", pass, ", ", status.message()));
#endif
}

}  // namespace keel::compile
