#include "abi/queries.h"

namespace keel::abi {

std::optional<OptimizedProgram> OptimizedProgramOf(const Plugin& plugin,
                                                   PJRT_Executable* executable) {
  const PJRT_Program empty = {.struct_size = sizeof(empty)};
  auto program = plugin.Pad(&empty);
  const auto ask = [&] {
    return KEEL_CALL(plugin, Executable_OptimizedProgram, .executable = executable,
                     .program = program.get())
        .ok();
  };
  if (!ask()) return std::nullopt;
  std::string code(program->code_size, '\0');
  program->code = code.data();
  if (!ask()) return std::nullopt;
  return OptimizedProgram{{program->format, program->format_size}, std::move(code)};
}

bool IsToken(const Plugin& plugin, PJRT_Buffer* buffer) {
  const auto asked = KEEL_CALL(plugin, Buffer_ElementType, .buffer = buffer);
  return asked.ok() && asked->type == PJRT_Buffer_Type_TOKEN;
}

absl::StatusOr<int> IdOf(const Plugin& plugin, PJRT_Device* device) {
  KEEL_ASSIGN(const auto described, KEEL_CALL(plugin, Device_GetDescription, .device = device));
  KEEL_ASSIGN(const auto asked, KEEL_CALL(plugin, DeviceDescription_Id,
                                          .device_description = described.device_description));
  return asked.id;
}

}  // namespace keel::abi
