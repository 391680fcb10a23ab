// What the readers refuse, so that no input can exhaust the stack, the memory or the user's
// patience. docs/limits.md states each; ir::kMaxRank and ir::kMaxNesting apply too.
#pragma once

#include <cstdint>

#include "base/units.h"

namespace keel::import {

// On one device. Fusion could stream a larger tensor without storing it, but would take days.
inline constexpr int64_t kMaxTensorBytes = 64 * kTiB;

// Nearly all of a large program is constants, such as a model's weights.
inline constexpr int64_t kMaxProgramBytes = 16 * kGiB;
// Strings, attributes or types in a program.
inline constexpr int64_t kMaxTableEntries = int64_t{1} << 24;

// These hold as the program is written and again with its calls inlined. Values count once where
// they are defined and once for each use.
inline constexpr int64_t kMaxOps = int64_t{1} << 21;
inline constexpr int64_t kMaxValues = int64_t{1} << 24;
// Beyond them, a program is still read if sharing equal calls leaves only so many ops and values.
// That keeps a refusal quick.
inline constexpr int64_t kMaxValuesOnceShared = int64_t{1} << 18;
// Memory for the attributes, types and names of the inlined program, without its constants.
inline constexpr int64_t kMaxDescriptionBytes = kGiB;

// Python's own limit on recursion stops nested jit at a fraction of this.
inline constexpr int kMaxCallDepth = 512;
// Tuples within tuples, and dictionaries within dictionaries.
inline constexpr int kMaxStructureDepth = 32;
// Regions, attributes, types and locations within each other, in a program given as text.
inline constexpr int kMaxTextDepth = 256;
// With those of the tuples within.
inline constexpr int64_t kMaxTupleMembers = int64_t{1} << 18;
// In a mesh, a device assignment or the groups of a collective, over all hosts.
inline constexpr int64_t kMaxProgramDevices = int64_t{1} << 16;
inline constexpr int64_t kMaxMeshAxes = 64;
inline constexpr int64_t kMaxAxisNameBytes = kKiB;

inline constexpr int64_t kMaxOptionsBytes = 64 * kMiB;

}  // namespace keel::import
