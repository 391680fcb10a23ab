// The memory of one tensor, and the handles by which buffers and launches share it and its
// producer.
#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <memory>
#include <utility>

#include "lifecycle/event.h"
#include "runtime/memory/allocator.h"

namespace keel::runtime {

class Storage {
 public:
  explicit Storage(Allocation memory) : allocation_(std::move(memory)), data_(allocation_.data()) {}
  // Memory that belongs to the host or to several devices, and goes back through `release`. A
  // donation never writes to it.
  Storage(Allocation charge, void* data, std::function<void()> release)
      : allocation_(std::move(charge)),
        data_(static_cast<std::byte*>(data)),
        release_(std::move(release)) {}
  ~Storage() {
    allocation_ = {};
    if (release_) release_();
  }
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;

  std::byte* data() const { return data_; }
  Allocation& allocation() { return allocation_; }
  bool adopted() const { return release_ != nullptr; }
  bool has_readers() const { return readers_.load(std::memory_order_acquire) > 0; }

 private:
  friend class ReadHold;

  Allocation allocation_;
  std::byte* data_;
  std::function<void()> release_;
  std::atomic<int> readers_ = 0;
};

// Keeps storage alive and unchanged: donating it meanwhile makes a copy.
class ReadHold {
 public:
  ReadHold() = default;
  explicit ReadHold(std::shared_ptr<Storage> storage) : storage_(std::move(storage)) {
    ++storage_->readers_;
  }
  ReadHold(ReadHold&&) noexcept = default;
  ReadHold& operator=(ReadHold other) noexcept {
    storage_.swap(other.storage_);
    return *this;
  }
  ~ReadHold() {
    if (storage_) storage_->readers_.fetch_sub(1, std::memory_order_release);
  }

  // Null for an empty hold.
  std::byte* data() const { return storage_ ? storage_->data() : nullptr; }

 private:
  std::shared_ptr<Storage> storage_;
};

// The work that fills some buffers.
class Producer {
 public:
  Producer() = default;
  virtual ~Producer() = default;
  Producer(const Producer&) = delete;
  Producer& operator=(const Producer&) = delete;

  lifecycle::Event& done() { return done_; }
  bool claimed() const { return claims_.load() > 0; }
  // Whether it is sure to end so soon that a wait for it need not be interruptible.
  virtual bool ends_soon() const { return false; }

 private:
  friend class Claim;
  virtual void OnUnclaimed() {}

  lifecycle::Event done_;
  std::atomic<int> claims_ = 0;
};

// Says that someone still wants a producer's results, which Ctrl-C must then leave alone.
class Claim {
 public:
  Claim() = default;
  explicit Claim(std::shared_ptr<Producer> producer) : producer_(std::move(producer)) {
    if (producer_) ++producer_->claims_;
  }
  Claim(Claim&&) noexcept = default;
  Claim& operator=(Claim other) noexcept {
    producer_.swap(other.producer_);
    return *this;
  }
  ~Claim() {
    if (producer_ && --producer_->claims_ == 0) producer_->OnUnclaimed();
  }

  const Producer* producer() const { return producer_.get(); }

 private:
  std::shared_ptr<Producer> producer_;
};

// Null, which stands for success, if there is no producer.
inline std::shared_ptr<lifecycle::Event> DoneEvent(const std::shared_ptr<Producer>& producer) {
  if (!producer) return nullptr;
  return {producer, &producer->done()};
}

}  // namespace keel::runtime
