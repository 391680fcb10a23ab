// The delegate's readers of HLO protos and of StableHLO.

#include "import/outline/outline.h"

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  for (const char* format : {"hlo", "hlo_with_config", "mlir"}) {
    const std::string_view bytes(reinterpret_cast<const char*>(data), size);
    keel::import::ReadTilings(format, bytes).IgnoreError();
    const auto outline = keel::import::ReadOutline(format, bytes);
    if (outline.ok()) keel::import::PackedBytes(outline->largest);
  }
  return 0;
}
