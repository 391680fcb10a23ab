// The gate and the guard for the functions whose structs the delegate does not read: the later
// slots of the table, those newer than Keel, and the extensions.
#pragma once

#include "abi/extensions.h"

namespace keel::delegate {

// The vendor's table, as long as it is, with every slot after those of 0.81 behind the gate. Its
// extensions are copies whose known functions are too. Call it once.
abi::Api& TableWithPassages();

// In that table. Null if the vendor lacks it.
template <typename Extension>
Extension* ExtensionToServe(abi::Api& api) {
  return const_cast<Extension*>(abi::FindExtension<Extension>(api));
}

}  // namespace keel::delegate
