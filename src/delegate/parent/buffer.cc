#include "delegate/parent/buffer.h"

#include <algorithm>
#include <cstring>

#include "absl/strings/numbers.h"
#include "absl/strings/str_split.h"
#include "base/units.h"
#include "delegate/parent/host_copy.h"
#include "plugin/pjrt/shapes.h"

namespace keel::remote {
namespace {

// Of "{0,1:T(8,128)}". Row-major for what is no order of the dimensions.
ir::Ints OrderIn(const std::string& layout, int rank) {
  const ir::IntSpan row_major = plugin::RowMajorOrder(rank);
  ir::Ints order;
  const std::string list = layout.substr(0, layout.find_first_of(":}"));
  for (const absl::string_view dim :
       absl::StrSplit(list, absl::ByAnyChar("{,"), absl::SkipEmpty())) {
    if (!absl::SimpleAtoi(dim, &order.emplace_back())) order.back() = -1;
  }
  if (std::ranges::is_permutation(order, row_major)) return order;
  return {row_major.begin(), row_major.end()};
}

}  // namespace

absl::Status NoPointersCross() {
  return Unimplemented(
      "the plugin runs in a process of its own (KEEL_DELEGATE_ISOLATE), so device pointers and "
      "DLPack cannot cross. Copy the array through the host, as with numpy.asarray.");
}

RemoteBuffer::RemoteBuffer(plugin::Place where, Whereabouts remote, ir::Type type,
                           std::string layout)
    : PJRT_Buffer(where),
      remote_(std::move(remote)),
      type_(std::move(type)),
      layout_(std::move(layout)) {
  ++remote_.producer->holders;
}

void RemoteBuffer::Delete() {
  if (is_deleted_.exchange(true)) return;
  --remote_.producer->holders;
  if (!client().supervisor().gate().inherited()) remote_.link->Free(remote_.id);
}

bool RemoteBuffer::IsDeleted() const {
  return is_deleted_ || client().supervisor().gate().closed();
}

absl::Status RemoteBuffer::CheckReadable() const {
  if (is_deleted_) return InvalidArgument("Buffer has been deleted or donated.");
  if (client().supervisor().gate().closed()) return lifecycle::ShutdownError();
  if (!remote_.link->is_lost()) return absl::OkStatus();
  return Error(absl::StatusCode::kDataLoss,
               "the array was lost with the plugin's process. Make it again, or restore it from a "
               "checkpoint. The cause was ",
               remote_.link->loss().ToString());
}

absl::StatusOr<lifecycle::Lease> RemoteBuffer::BeginReading() const {
  KEEL_ASSIGN(lifecycle::Lease lease, client().supervisor().gate().Enter());
  // Whoever reads the result of the very work that failed is told why it did.
  lifecycle::Event& made = remote_.producer->done;
  if (!is_deleted_ && !made.succeeded() && remote_.link->is_lost()) return remote_.link->loss();
  KEEL_RETURN_IF_ERROR(CheckReadable());
  return lease;
}

plugin::EventOrSuccess RemoteBuffer::ReadyEvent() {
  const absl::StatusOr<lifecycle::Lease> lease = BeginReading();
  // The effects that a token stands for are not lost with it.
  if (!lease.ok() && !IsToken()) return lifecycle::Event::Finished(lease.status());
  if (lease.ok()) remote_.link->Poll(*remote_.producer);
  return EndOf(remote_.producer);
}

std::string RemoteBuffer::LayoutText() {
  return layout_.empty() ? client().DefaultLayout(*remote_.link, type_) : layout_;
}

ir::IntSpan RemoteBuffer::MinorToMajor() {
  std::call_once(has_order_, [&] { minor_to_major_ = OrderIn(LayoutText(), type_.rank()); });
  return minor_to_major_;
}

Order RemoteBuffer::OrderOfReading() const {
  return remote_.link->HasLaunches() && remote_.producer->done.ready() ? Order::kNone
                                                                       : Order::kQueued;
}

absl::StatusOr<int64_t> RemoteBuffer::BytesOnDevice() {
  KEEL_ASSIGN(const lifecycle::Lease lease, BeginReading());
  return remote_.link->Ask(AskBytes{remote_.id}, OrderOfReading());
}

absl::StatusOr<PJRT_Buffer*> RemoteBuffer::CopyTo(plugin::Place target) {
  KEEL_ASSIGN(const lifecycle::Lease lease, client().supervisor().gate().Enter());
  KEEL_RETURN_IF_ERROR(CheckReadable());
  const Copy request = {remote_.id, remote_.link->NewIds(), target.memory->position};
  // It keeps the source's work wanted, and so counts as a launch.
  const auto work = std::make_shared<Work>(remote_.producer->done.ready() ? Work::Kind::kTransfer
                                                                          : Work::Kind::kLaunch);
  auto copy = std::make_unique<RemoteBuffer>(
      target, Whereabouts{remote_.link, request.buffer, work}, type_, layout_);
  KEEL_RETURN_IF_ERROR(remote_.link->Submit(request, Order::kQueued, work));
  return copy.release();
}

absl::StatusOr<plugin::EventOrSuccess> RemoteBuffer::Fetch(
    int64_t bytes, std::optional<int64_t> raw_from, std::function<void(const std::byte*)> deliver) {
  constexpr int64_t kWorthPolling = 64 * kKiB;
  KEEL_ASSIGN(const lifecycle::Lease lease, BeginReading());
  Link& link = *remote_.link;
  KEEL_ASSIGN(Arena::Block block, link.arena().Allocate(bytes));
  const Download request = {remote_.id, link.arena().OffsetOf(block), bytes, raw_from};
  const auto work = std::make_shared<Work>(Work::Kind::kTransfer);
  KEEL_RETURN_IF_ERROR(
      link.Submit(request, OrderOfReading(), work, {std::move(block), std::move(deliver)}));
  if (bytes <= kWorthPolling) link.Poll(*work);
  return EndOf(work);
}

absl::StatusOr<plugin::EventOrSuccess> RemoteBuffer::CopyToHost(void* target, ir::Ints strides) {
  return Fetch(type_.bytes(), std::nullopt,
               [type = type_, target, strides = std::move(strides)](const std::byte* dense) {
                 CopyOnHost(type, dense, ir::DenseByteStrides(type),
                            static_cast<std::byte*>(target), strides);
               });
}

absl::StatusOr<plugin::EventOrSuccess> RemoteBuffer::CopyBytesToHost(int64_t offset, int64_t bytes,
                                                                     void* target) {
  if (offset < 0 || bytes < 0)
    return InvalidArgument("cannot copy ", bytes, " bytes from ", offset);
  return Fetch(bytes, offset, [=](const std::byte* raw) {
    std::copy_n(raw, bytes, static_cast<std::byte*>(target));
  });
}

}  // namespace keel::remote
