#include "plugin/engine/buffer.h"

#include <algorithm>

#include "plugin/pjrt/shapes.h"
#include "runtime/launch/waiting.h"

namespace keel::plugin {

View ViewOf(const ir::Type& stored, ir::IntSpan layout) {
  if (layout.empty()) return nullptr;
  return std::make_shared<runtime::Buffer::View>(runtime::Buffer::View{
      ir::Pick(stored.dims, ir::InversePermutation(layout)), {layout.rbegin(), layout.rend()}});
}

View ViewOf(const NewArray& array) {
  if (!array.minor_to_major ||
      std::ranges::equal(*array.minor_to_major, RowMajorOrder(array.type.rank()))) {
    return nullptr;
  }
  return std::make_shared<runtime::Buffer::View>(
      runtime::Buffer::View{array.type.dims, *array.minor_to_major});
}

ir::Type TypeAsSeen(const ir::Type& stored, const View& view) {
  return view ? ir::Type{stored.element, view->dims} : stored;
}

ir::IntSpan MinorToMajor(const ir::Type& type, const View& view) {
  return view ? ir::IntSpan(view->minor_to_major) : RowMajorOrder(type.rank());
}

ir::Ints InStoredOrder(ir::IntSpan values, const View& view) {
  if (!view) return {values.begin(), values.end()};
  ir::Ints stored = ir::Pick(values, view->minor_to_major);
  std::ranges::reverse(stored);
  return stored;
}

runtime::Place InRuntime(Place place) {
  return {place.device->id(), static_cast<runtime::MemoryKind>(place.memory->facts->kind_id)};
}

absl::StatusOr<PJRT_Buffer*> EngineBuffer::Of(runtime::NewBuffer made, Place place,
                                              const View& view) {
  KEEL_RETURN_IF_ERROR(made.status());
  (*made)->set_view(view);
  return new EngineBuffer(*std::move(made), place);
}

void EngineBuffer::Destroy() {
  if (buffer_->Release()) delete this;
}

absl::Status EngineBuffer::DropReference() {
  KEEL_ASSIGN(const bool was_last_use, buffer_->DropExternalReference());
  if (was_last_use) delete this;
  return absl::OkStatus();
}

EventOrSuccess EngineBuffer::ReadyEvent() {
  runtime::NoteWaiting();
  return buffer_->ReadyEvent();
}

bool EngineBuffer::OffersView() {
  runtime::NoteWaiting();
  return buffer_->OffersView();
}

ir::IntSpan EngineBuffer::dims() const {
  return buffer_->view() ? buffer_->view()->dims : buffer_->type().dims;
}

ir::IntSpan EngineBuffer::MinorToMajor() {
  return plugin::MinorToMajor(buffer_->type(), buffer_->view());
}

std::string EngineBuffer::LayoutText() { return plugin::LayoutText(MinorToMajor()); }

absl::StatusOr<PJRT_Buffer*> EngineBuffer::CopyTo(Place target) {
  return Of(runtime::CopyToPlace(*buffer_, InRuntime(target)), target, buffer_->view());
}

absl::StatusOr<EventOrSuccess> EngineBuffer::CopyToHost(void* target, ir::Ints strides) {
  return runtime::CopyToHost(*buffer_, target, InStoredOrder(strides, buffer_->view()));
}

absl::StatusOr<EventOrSuccess> EngineBuffer::CopyBytesToHost(int64_t offset, int64_t bytes,
                                                             void* target) {
  return runtime::CopyBytesToHost(*buffer_, offset, bytes, target);
}

}  // namespace keel::plugin
