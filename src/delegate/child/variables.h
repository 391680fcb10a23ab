// Keeps this process's environment in step with the parent's. Libraries set variables for a plugin
// when they are imported, as Mosaic does, which may be long after its start. Safe on any thread.
#pragma once

#include <map>
#include <mutex>
#include <string>

#include "base/settings.h"

namespace keel::remote {

class Variables {
 public:
  Variables();

  // Repeats what the parent has changed since the last time, and so leaves the vendor's own alone.
  void Follow(const NamedTexts& of_parent);

 private:
  std::mutex mutex_;  // Guards `last_`.
  std::map<std::string, std::string> last_;
};

}  // namespace keel::remote
