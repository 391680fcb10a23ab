#include "delegate/child/variables.h"

#include <unistd.h>

#include <atomic>

#include "base/status.h"

namespace keel::remote {

Variables::Variables() {
  const NamedTexts inherited = ProcessEnvironment();
  last_ = {inherited.begin(), inherited.end()};
}

void Variables::Follow(const NamedTexts& of_parent) {
  ByName now(of_parent.begin(), of_parent.end());
  const std::lock_guard lock(mutex_);
  if (now == last_) return;
  const NamedTexts own = ProcessEnvironment();
  ByName merged(own.begin(), own.end());
  for (const auto& [name, value] : last_) {
    if (!now.contains(name)) merged.erase(name);
  }
  for (const auto& [name, value] : now) {
    const auto before = last_.find(name);
    if (before == last_.end() || before->second != value) merged[name] = value;
  }
  Publish(merged);
  last_ = std::move(now);
}

// `setenv` would free the list under a thread of the vendor's that is in `getenv`.
void Variables::Publish(const ByName& variables) {
  std::vector<char*>& list = lists_.emplace_back();
  for (const auto& [name, value] : variables)
    list.push_back(const_cast<char*>(entries_.insert(Cat(name, "=", value)).first->c_str()));
  list.push_back(nullptr);
  std::atomic_ref(environ).store(list.data(), std::memory_order_release);
}

}  // namespace keel::remote
