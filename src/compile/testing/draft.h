// A block that is being drawn at random, with ways to get an operand of any type.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "ir/builder.h"

namespace keel::compile {

// Takes one byte for each choice, so that a fuzzer's small changes change little. Then zeros.
class Choices {
 public:
  explicit Choices(std::string_view bytes) : bytes_(bytes) {}

  bool spent() const { return bytes_.empty(); }
  // Both ends included.
  int64_t Between(int64_t low, int64_t high);
  bool OneIn(int64_t count) { return Between(1, count) == count; }
  template <typename T>
  T Among(std::initializer_list<T> options) {
    return options.begin()[Between(0, std::ssize(options) - 1)];
  }
  ir::Ints Permutation(int rank);
  ir::Ints Subset(int rank);

 private:
  std::string_view bytes_;
};

class Draft final : public ir::Builder {
 public:
  static constexpr int64_t kMostElements = 4096;

  Draft(ir::Block& program, Choices& choices) : Builder(program), choose(choices) {}
  // A region, which sees the values of `outer` and its own arguments.
  Draft(ir::Block& region, Draft& outer);

  int depth() const { return outer_ == nullptr ? 0 : outer_->depth() + 1; }
  void Offer(ir::Value* value) { offered_.push_back(value); }
  // What was offered here, and has not been taken.
  ir::Values Unused();

  ir::Type AnyType(int least_rank = 0);
  ir::Value* Any(int least_rank = 0);
  ir::Value* AnyNumbers(int least_rank = 0);
  ir::Value* Of(const ir::Type& type);
  // A scalar i32: often a loop's counter, and not always within [0, size).
  ir::Value* Index(int64_t size);
  ir::Value* Fit(ir::Value* x, const ir::Type& type);
  ir::Value* Cast(ir::Value* x, ir::ElementType element);
  // Small whole numbers.
  ir::Value* AnyConstant(const ir::Type& type);

  Choices& choose;
  ir::Values counters;

 private:
  Draft& root() { return outer_ == nullptr ? *this : outer_->root(); }
  ir::Value* Take(ir::Value* value);
  ir::Value* NewParameter(const ir::Type& type);
  ir::Value* Recent(const std::vector<ir::Value*>& values);

  Draft* outer_ = nullptr;
  std::vector<ir::Value*> offered_;
  size_t inherited_ = 0;
  absl::flat_hash_set<const ir::Value*> taken_;  // The root's is for all.
};

// The same for the same seed.
std::vector<double> SmallNumbers(const ir::Type& type, uint32_t seed);

}  // namespace keel::compile
