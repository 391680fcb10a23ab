#include "delegate/child/variables.h"

#include <cstdlib>

namespace keel::remote {

Variables::Variables() {
  const NamedTexts inherited = ProcessEnvironment();
  last_ = {inherited.begin(), inherited.end()};
}

void Variables::Follow(const NamedTexts& of_parent) {
  std::map<std::string, std::string> now(of_parent.begin(), of_parent.end());
  const std::lock_guard lock(mutex_);
  for (const auto& [name, value] : last_) {
    if (!now.contains(name)) unsetenv(name.c_str());
  }
  for (const auto& [name, value] : now) {
    const auto before = last_.find(name);
    if (before == last_.end() || before->second != value) setenv(name.c_str(), value.c_str(), 1);
  }
  last_ = std::move(now);
}

}  // namespace keel::remote
