// Finds Keel's libraries and programs from where this code lies: in a build, a prefix or a wheel.
#pragma once

#include <string>

namespace keel::abi {

// Where it ought to be, if it is nowhere.
std::string InstalledFile(const std::string& name);

}  // namespace keel::abi
