// Random numbers from the counter-based generators of Salmon et al., "Parallel random numbers: as
// easy as 1, 2, 3". StableHLO leaves open how counters map to elements; Keel maps them as XLA does,
// so that a seed gives the same numbers on both.

#include <algorithm>
#include <array>
#include <cmath>
#include <numbers>

#include "base/arithmetic.h"
#include "import/expand/array.h"
#include "import/expand/expansions.h"

namespace keel::import::expand {
namespace {

using enum ir::ElementType;
using ir::OpKind;

Array Low(Array x) { return x.As(kU32); }
Array High(Array x) { return (x >> 32).As(kU32); }
Array Joined(Array low, Array high) { return low.As(kU64) | (high.As(kU64) << 32); }
Array Word(Array state, int64_t index) { return state.Slice(0, index, index + 1).Reshape({}); }

// Threefry-2x32 with 20 rounds.
Arrays Threefry(Array key, Array counter) {
  constexpr std::array kRotations = {13, 15, 26, 6, 17, 29, 16, 24};
  Arrays keys = {Low(key), High(key)};
  keys.push_back(keys[0] ^ keys[1] ^ keys[0].LikeBits(0x1BD11BDA));
  Array a = Low(counter) + keys[0];
  Array b = High(counter) + keys[1];
  for (int round = 1; round <= 20; ++round) {
    const int rotation = kRotations[(round - 1) % 8];
    a = a + b;
    b = a ^ ((b << rotation) | (b >> (32 - rotation)));
    if (round % 4 != 0) continue;
    const int injection = round / 4;
    a = a + keys[injection % 3];
    b = b + (keys[(injection + 1) % 3] + b.Like(injection));
  }
  return {a, b};
}

// Philox-4x32 with 10 rounds.
Arrays Philox(Array key, Array counter_low, Array counter_high) {
  Arrays keys = {Low(key), High(key)};
  Arrays x = {Low(counter_low), High(counter_low), Low(counter_high), High(counter_high)};
  for (int round = 0; round < 10; ++round) {
    const Array first = x[0].As(kU64) * key.LikeBits(0xD2511F53);
    const Array second = x[2].As(kU64) * key.LikeBits(0xCD9E8D57);
    x = {High(second) ^ x[1] ^ keys[0], Low(second), High(first) ^ x[3] ^ keys[1], Low(first)};
    keys = {keys[0] + keys[0].LikeBits(0x9E3779B9), keys[1] + keys[1].LikeBits(0xBB67AE85)};
  }
  return x;
}

struct Drawn {
  Array bits;    // u64 if it was asked for, and otherwise u32.
  Arrays state;  // Scalars.
};

// The two words of a block become neighbours along this dimension.
int64_t PairedDimension(const ir::Ints& dims) {
  const auto* even = std::ranges::find_if(dims, [](int64_t size) { return size % 2 == 0; });
  return (even != dims.end() ? even : std::ranges::max_element(dims)) - dims.begin();
}

Drawn DrawThreefry(Array state, const ir::Type& type) {
  const Array key = Word(state, 0);
  const Array counter = Word(state, 1);
  const auto blocks = [&](int64_t count) {
    return Threefry(key, counter + state.scope().Iota({kU64, {count}}, 0));
  };
  if (ir::BitWidth(type.element) == 64) {
    const Arrays words = blocks(type.elements());
    return {Joined(words[0], words[1]).Reshape(type.dims),
            {key, counter + counter.LikeBits(type.elements())}};
  }
  ir::Ints dims = type.dims.empty() || type.elements() == 0 ? ir::Ints{type.elements()} : type.dims;
  const int64_t paired = PairedDimension(dims);
  const int64_t size = std::exchange(dims[paired], RoundUp(dims[paired], 2));
  const int64_t count = SaturatingProduct(dims) / 2;
  const int64_t inner = SaturatingProduct(ir::IntSpan(dims).subspan(paired + 1));
  Arrays words = blocks(count);
  for (Array& word : words) word = word.Reshape({count / inner, 1, inner});
  return {Concatenate(words, 1).Reshape(dims).Slice(paired, 0, size).Reshape(type.dims),
          {key, counter + counter.LikeBits(count)}};
}

// In a state of two words, the key is also the high half of the counter.
Drawn DrawPhilox(Array state, const ir::Type& type) {
  const bool has_high = state.dims()[0] > 2;
  const Array key = Word(state, 0);
  const Array low = Word(state, 1);
  const Array high = has_high ? Word(state, 2) : key;
  const auto carried = [&](Array sum) { return high + (sum < low).As(kU64); };
  const int per_block = ir::BitWidth(type.element) == 64 ? 2 : 4;
  const int64_t count = CeilDiv(type.elements(), per_block);
  const Array counters = low + state.scope().Iota({kU64, {count, 1}}, 0);
  Arrays words = Philox(key, counters, carried(counters));
  if (per_block == 2) words = {Joined(words[0], words[1]), Joined(words[2], words[3])};
  const Array all = Concatenate(words, 1).Reshape({count * per_block});
  Drawn drawn = {all.Slice(0, 0, type.elements()).Reshape(type.dims),
                 {key, low + low.LikeBits(count)}};
  if (has_high) drawn.state.push_back(carried(drawn.state[1]));
  return drawn;
}

// A new state at each execution. One device draws it for all, so that replicas of a result agree.
Array FreshState(Scope& scope) {
  const ir::Sharding first_device = {std::make_shared<ir::Mesh>(ir::Mesh{.device_ids = {0}})};
  return scope.Wrap(scope.builder().AddOne(OpKind::kCustomCall, {}, {kU64, {2}},
                                           {{ir::attr::kApiVersion, 4},
                                            {ir::attr::kBackendConfig, ir::Config()},
                                            {ir::attr::kCallTargetName, "keel.random_state"},
                                            {ir::attr::kHasSideEffect, 1},
                                            {ir::attr::kOperandLayouts, ir::IntRows()},
                                            {ir::attr::kOutputOperandAliases, ir::IntRows()},
                                            {ir::attr::kResultLayouts, ir::IntRows()},
                                            {ir::attr::kSharding, std::vector{first_device}}}));
}

// In [0, 1), from the highest `count` bits.
Array Fraction(Array bits, int count) {
  const Array whole = (bits >> (64 - count)).As(kF64);
  return whole * whole.Like(std::ldexp(1.0, -count));
}

Array Uniform(Array bits, Array low, Array high) {
  const ir::ElementType element = low.element();
  if (!ir::IsFloat(element)) {
    const Array span = high.As(kU64) - low.As(kU64);
    return (low.As(kU64) + Apply(OpKind::kRemainder, bits, span)).As(element);
  }
  const Array fraction = Fraction(bits, 53);
  const Array drawn =
      ((low.As(kF64) * (fraction.Like(1) - fraction)) + (high.As(kF64) * fraction)).As(element);
  // Rounding may reach the bound, which is not part of the range.
  return Where((drawn < high) & (drawn > low), drawn, low);
}

// By the method of Box and Muller.
Array Normal(Array bits, Array mean, Array deviation) {
  const Array fraction = Fraction(bits, 40);
  const Array radius = Sqrt((fraction.Like(1) - fraction).Apply(OpKind::kLog) * fraction.Like(-2));
  const Array angle = Fraction(bits << 40, 24) * fraction.Like(2 * std::numbers::pi);
  const Array standard = radius * angle.Apply(OpKind::kCosine);
  return (mean.As(kF64) + (deviation.As(kF64) * standard)).As(mean.element());
}

}  // namespace

ir::Values RngBitGenerator(Site& site) {
  site.Expect(1, 2);
  Scope scope(site);
  const Array state = scope.Operand(0);
  const ir::Type& type = site.types[1];
  const auto algorithm = site.Get<syntax::Text>("rng_algorithm");
  const bool is_threefry = algorithm == "THREE_FRY";
  if (!is_threefry && algorithm != "PHILOX" && algorithm != "DEFAULT") {
    Refuse("the algorithm ", Excerpt(algorithm), " is unknown");
  }
  if (state.type() != ir::Type{kU64, {2}} && (is_threefry || state.type() != ir::Type{kU64, {3}})) {
    Refuse("the state is ", state.type().ToString(),
           ", and must be ui64[2], or ui64[3] for Philox");
  }
  if (!ir::IsInteger(type.element) && !ir::IsFloat(type.element)) {
    Refuse("the output is ", type.ToString(), ", and must hold integers or floats");
  }
  Drawn drawn = is_threefry ? DrawThreefry(state, type) : DrawPhilox(state, type);
  for (Array& word : drawn.state) word = word.Reshape({1});
  const int width = ir::BitWidth(type.element);
  const ir::ElementType holder = width >= 8 ? ir::UnsignedType(width) : width == 4 ? kU4 : kU2;
  return {Concatenate(drawn.state, 0).value(), drawn.bits.As(holder).Bitcast(type.element).value()};
}

ir::Values Rng(Site& site) {
  site.Expect(3, 1);
  Scope scope(site);
  const ir::Type& type = site.types[0];
  const Array a = scope.Operand(0);
  const Array b = scope.Operand(1);
  const auto distribution = site.Get<syntax::Text>("rng_distribution");
  const bool is_normal = distribution == "NORMAL";
  if (!is_normal && distribution != "UNIFORM") {
    Refuse("the distribution ", Excerpt(distribution), " is unknown");
  }
  if (a.type() != type.WithDims({}) || b.type() != a.type()) {
    Refuse("a and b must be ", type.WithDims({}).ToString());
  }
  if (!ir::IsFloat(type.element) && (is_normal || type.element > kF64)) {
    Refuse("it cannot draw ", type.ToString(), " from the distribution ", distribution);
  }
  const Array bits = DrawPhilox(FreshState(scope), type.WithElement(kU64)).bits;
  return {(is_normal ? Normal(bits, a, b) : Uniform(bits, a, b)).value()};
}

}  // namespace keel::import::expand
