// A plan's steps in words.
#pragma once

#include <string>

#include "runtime/plan/plan.h"

namespace keel::report {

// "tanh+add at train.py:12: kernel in 8 chunks"
std::string Describe(const runtime::Step& step);
std::string Describe(const runtime::Plan& plan);

}  // namespace keel::report
