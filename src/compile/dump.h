// Writes a program after each pass, for people who want to see what the compiler did.
#pragma once

#include <string>
#include <string_view>

#include "ir/graph.h"

namespace keel::compile {

class Dump {
 public:
  // Does nothing without a folder. The folder "-" is standard output.
  Dump(std::string folder, std::string_view program_name);

  bool is_on() const { return !folder_.empty(); }
  // A file that cannot be written gets a warning, and ends the dump.
  void Write(std::string_view pass, std::string_view text);
  // Also verifies the program, in builds that check themselves.
  void After(std::string_view pass, const ir::Block& program);

 private:
  std::string folder_;
  std::string prefix_;
  int files_ = 0;
};

}  // namespace keel::compile
