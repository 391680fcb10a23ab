// The test vendor's table, which has a function that Keel does not know.
#pragma once

#include "abi/pjrt.h"

namespace keel::test {

struct NewerApi : abi::Api {
  abi::UnreadFunction about_a_client;
};

}  // namespace keel::test
