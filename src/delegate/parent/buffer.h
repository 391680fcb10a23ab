// A buffer of the vendor's in a child process. All that clients abort without is known here.
#pragma once

#include "delegate/parent/client.h"

namespace keel::remote {

absl::Status NoPointersCross();
// What frameworks upload for a token.
inline ir::Type TokenType() { return {ir::ElementType::kBool, {0}}; }

// A buffer as its child knows it.
struct Whereabouts {
  std::shared_ptr<Link> link;
  Id id = 0;
  std::shared_ptr<Work> producer;
};

class RemoteBuffer final : public PJRT_Buffer {
 public:
  using Owned = std::unique_ptr<RemoteBuffer>;

  // An empty layout is the device's default.
  RemoteBuffer(plugin::Place where, Whereabouts remote, ir::Type type, std::string layout);
  ~RemoteBuffer() { Delete(); }

  const Whereabouts& remote() const { return remote_; }
  const ir::Type& type() const { return type_; }
  bool IsToken() const { return element() == ir::ElementType::kToken || type_ == TokenType(); }
  // Why it cannot be read, if that is known by now.
  absl::Status CheckReadable() const;

  void Destroy() override { delete this; }
  void Delete() override;
  bool IsDeleted() const override;
  EventOrSuccess ReadyEvent() override;

  ir::ElementType element() const override { return type_.element; }
  ir::IntSpan dims() const override { return type_.dims; }
  ir::IntSpan MinorToMajor() override;
  std::string LayoutText() override;
  absl::StatusOr<int64_t> BytesOnDevice() override;

  absl::StatusOr<PJRT_Buffer*> CopyTo(plugin::Place target) override;
  absl::StatusOr<EventOrSuccess> CopyToHost(void* target, ir::Ints strides) override;
  absl::StatusOr<EventOrSuccess> CopyBytesToHost(int64_t offset, int64_t bytes,
                                                 void* target) override;

  bool OffersView() override { return false; }
  absl::StatusOr<void*> Address() const override { return NoPointersCross(); }
  absl::Status AddReference() override { return NoPointersCross(); }
  absl::Status DropReference() override { return NoPointersCross(); }

 private:
  RemoteClient& client() const { return *static_cast<RemoteClient*>(place.device->client); }
  absl::StatusOr<lifecycle::Lease> BeginReading() const;
  // A finished buffer need not queue behind later launches.
  Order OrderOfReading() const;
  absl::StatusOr<EventOrSuccess> Fetch(int64_t bytes, std::optional<int64_t> raw_from,
                                       std::function<void(const std::byte*)> deliver);

  const Whereabouts remote_;
  const ir::Type type_;
  const std::string layout_;
  std::atomic<bool> is_deleted_ = false;
  std::once_flag has_order_;
  ir::Ints minor_to_major_;
};

}  // namespace keel::remote
