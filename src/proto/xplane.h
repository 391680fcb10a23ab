// The numbers of the fields of a profile, from TSL's xplane.proto.
#pragma once

#include <cstdint>

namespace keel::proto {

// clang-format off
namespace xspace { enum : uint8_t { kPlanes = 1 }; }
namespace xplane { enum : uint8_t { kId = 1, kName = 2, kLines = 3, kEventKinds = 4, kStatKinds = 5 }; }
namespace xline { enum : uint8_t { kId = 1, kName = 2, kStartNanoseconds = 3, kEvents = 4 }; }
namespace xevent { enum : uint8_t { kKind = 1, kOffsetPicoseconds = 2, kPicoseconds = 3, kStats = 4 }; }
namespace xstat { enum : uint8_t { kKind = 1, kNumber = 4, kText = 5 }; }
namespace xkind { enum : uint8_t { kId = 1, kName = 2, kStats = 5 }; }
namespace map_entry { enum : uint8_t { kKey = 1, kValue = 2 }; }
// clang-format on

}  // namespace keel::proto
