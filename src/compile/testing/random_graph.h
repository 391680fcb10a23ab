// Valid programs from any bytes, with loops, branches and donations.
#pragma once

#include "compile/testing/draft.h"

namespace keel::compile {

ir::Module DrawModule(Choices& choose);

}  // namespace keel::compile
