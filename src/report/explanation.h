// Whether a program fits, and why: as text, as JSON, and as a page.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "compile/memory/analysis.h"

namespace keel::report {

struct Explanation {
  compile::Analysis analysis;
  std::string refusal;  // Why it cannot be compiled for its size. The analysis is then empty.
  int64_t device_limit_bytes = 0;
  int64_t machine_limit_bytes = 0;

  // What a launch holds on each device.
  int64_t peak_bytes() const;
  bool fits() const;
};

std::string AsText(const Explanation& explanation);
std::string AsJson(const Explanation& explanation);
// Needs no script, and nothing from elsewhere.
std::string AsPage(const Explanation& explanation);

// What the text and the page are both made of.
struct Table {
  std::string title;
  std::vector<std::string> heads;  // The first column is a size.
  std::vector<std::vector<std::string>> rows;
};
std::string Verdict(const Explanation& explanation);
std::vector<Table> TablesOf(const Explanation& explanation, size_t most_rows);
// "1.50 MiB"
std::string ShortBytes(int64_t bytes);
// "train.py:12", or nothing.
std::string Where(const ir::Location& location);

}  // namespace keel::report
