// The engine's buffers behind the C API. A tensor of another layout than row-major is stored as its
// transpose, with a view that says how clients see it.
#pragma once

#include "plugin/pjrt/backend.h"
#include "runtime/memory/transfer.h"

namespace keel::plugin {

using View = std::shared_ptr<const runtime::Buffer::View>;  // Null is row-major.

// `layout` lists the dimensions in memory, outermost first; it is empty for row-major.
View ViewOf(const ir::Type& stored, ir::IntSpan layout);
View ViewOf(const NewArray& array);
ir::Type TypeAsSeen(const ir::Type& stored, const View& view);
ir::IntSpan MinorToMajor(const ir::Type& type, const View& view);
// Brings dimensions or strides from the client's order to the stored one.
ir::Ints InStoredOrder(ir::IntSpan values, const View& view);

runtime::Place InRuntime(Place place);

class EngineBuffer final : public PJRT_Buffer {
 public:
  static absl::StatusOr<PJRT_Buffer*> Of(runtime::NewBuffer made, Place place, const View& view);

  EngineBuffer(std::unique_ptr<runtime::Buffer> buffer, Place where)
      : PJRT_Buffer(where), buffer_(std::move(buffer)) {}

  // Null for null.
  static runtime::Buffer* Within(PJRT_Buffer* handle) {
    return handle != nullptr ? static_cast<EngineBuffer*>(handle)->buffer_.get() : nullptr;
  }

  void Destroy() override;
  void Delete() override { buffer_->Delete(); }
  bool IsDeleted() const override { return buffer_->deleted(); }
  EventOrSuccess ReadyEvent() override;

  ir::ElementType element() const override { return buffer_->type().element; }
  ir::IntSpan dims() const override;
  ir::IntSpan MinorToMajor() override;
  std::string LayoutText() override;
  absl::StatusOr<int64_t> BytesOnDevice() override { return buffer_->bytes(); }

  absl::StatusOr<PJRT_Buffer*> CopyTo(Place target) override;
  absl::StatusOr<EventOrSuccess> CopyToHost(void* target, ir::Ints strides) override;
  absl::StatusOr<EventOrSuccess> CopyBytesToHost(int64_t offset, int64_t bytes,
                                                 void* target) override;

  bool OffersView() override;
  absl::StatusOr<void*> Address() const override { return buffer_->Address(); }
  absl::Status AddReference() override { return buffer_->AddExternalReference(); }
  absl::Status DropReference() override;

 private:
  const std::unique_ptr<runtime::Buffer> buffer_;
};

}  // namespace keel::plugin
