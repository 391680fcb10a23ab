#include "abi/entry.h"
#include "abi/layouts.h"
#include "plugin/pjrt/api.h"
#include "plugin/pjrt/handles.h"
#include "plugin/pjrt/owned_bytes.h"
#include "plugin/pjrt/shapes.h"

namespace keel::plugin {
namespace {

absl::Status DestroyLayout(abi::LayoutDestroyArgs& args) {
  delete args.layout;
  return absl::OkStatus();
}

absl::Status SerializeLayout(abi::LayoutSerializeArgs& args) {
  KEEL_NOT_NULL(args.layout);
  return HandOver(args.layout->text, args.bytes, args.size, args.owner, args.deleter);
}

absl::Status DefaultOfClient(abi::DefaultLayoutArgs& args) {
  args.layout = nullptr;
  KEEL_NOT_NULL(args.asked);
  KEEL_ASSIGN(const ir::Type type, ReadType(args.type, args.dims, args.num_dims));
  args.layout = new abi::Layout{static_cast<PJRT_Client*>(args.asked)->DefaultLayout(type)};
  return absl::OkStatus();
}

absl::Status DefaultOfTopology(abi::DefaultLayoutArgs& args) {
  KEEL_NOT_NULL(args.asked);
  abi::DefaultLayoutArgs of_client = args;
  of_client.asked = static_cast<PJRT_TopologyDescription*>(args.asked)->client;
  const absl::Status status = DefaultOfClient(of_client);
  args.layout = of_client.layout;
  return status;
}

absl::Status LayoutOfBuffer(abi::BufferLayoutArgs& args) {
  args.layout = nullptr;
  KEEL_NOT_NULL(args.buffer);
  args.layout = new abi::Layout{args.buffer->LayoutText()};
  return absl::OkStatus();
}

absl::Status LayoutsOfOutputs(abi::ExecutableLayoutsArgs& args) {
  KEEL_NOT_NULL(args.executable);
  std::vector<abi::Layout*>& layouts = args.executable->shared->output_layout_list;
  args.layouts = layouts.data();
  args.count = layouts.size();
  return absl::OkStatus();
}

}  // namespace

void ServeLayouts(abi::Api& api) {
  static abi::LayoutsExtension extension = {
      {sizeof(abi::LayoutsExtension), PJRT_Extension_Type_Layouts, api.extension_start},
      abi::Entry<DestroyLayout>,
      abi::Entry<SerializeLayout>,
      abi::Entry<DefaultOfClient>,
      abi::Entry<LayoutOfBuffer>,
      abi::Entry<DefaultOfTopology>,
      abi::Entry<LayoutsOfOutputs>};
  api.extension_start = &extension.base;
}

}  // namespace keel::plugin
