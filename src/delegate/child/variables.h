// Keeps this process's environment in step with the parent's. Libraries set variables for a plugin
// when they are imported, as Mosaic does, which may be long after its start. Safe on any thread.
#pragma once

#include <deque>
#include <map>
#include <mutex>
#include <set>
#include <string>
#include <vector>

#include "base/settings.h"

namespace keel::remote {

class Variables {
 public:
  Variables();

  // Repeats what the parent has changed since the last time, and so leaves the vendor's own alone.
  void Follow(const NamedTexts& of_parent);

 private:
  using ByName = std::map<std::string, std::string>;

  void Publish(const ByName& variables);

  std::mutex mutex_;  // Guards the rest.
  ByName last_;
  // All that the environment has ever been, as a reader may still hold any of it.
  std::set<std::string> entries_;
  std::deque<std::vector<char*>> lists_;
};

}  // namespace keel::remote
