#include "compile/testing/reference_ops.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <stdexcept>

#include "base/arithmetic.h"
#include "ir/op_def.h"

namespace keel::compile::reference {
namespace {

using enum ir::OpKind;
using ir::ElementType;
using ir::Ints;
using ir::Op;
namespace attr = ir::attr;

[[noreturn]] void Lacks(ir::OpKind kind) {
  throw std::logic_error(std::string("the interpreter lacks ") + DefOf(kind).name);
}

double Wrapped(ElementType type, int64_t value) {
  return type == ElementType::kBool ? static_cast<int32_t>(value & 1) : static_cast<int32_t>(value);
}

double Element(const Op& op, const std::array<double, 3>& in) {
  const auto [a, b, c] = in;
  const ElementType type = op.type().element;
  switch (op.kind) {
    case kCompare:
      return std::array{a == b, a != b, a<b, a <= b, a> b,
                        a >= b}[static_cast<size_t>(op.Get(attr::kComparisonDirection))]
                 ? 1
                 : 0;
    case kSelect:
      return a != 0 ? b : c;
    case kClamp:
      return std::min(std::max(a, b), c);
    case kConvert:
      return type == ElementType::kBool && a != 0 ? 1 : a;
    case kNegate:
      return Arithmetic(kSubtract, type, 0, a);
    case kAbs:
      return a < 0 ? Arithmetic(kSubtract, type, 0, a) : a;
    case kNot:
      return Arithmetic(kXor, type, a, -1);
    default:
      return Arithmetic(op.kind, type, a, b);
  }
}

// Where a dynamic slice of these sizes begins.
Ints Starts(const Op& op, std::span<const Numbers> operands, const Ints& sizes) {
  Ints starts;
  for (const Numbers& start : operands.last(sizes.size())) {
    const size_t d = starts.size();
    starts.push_back(
        std::clamp<int64_t>(std::llround(start[0]), 0, op.operand_type(0).dims[d] - sizes[d]));
  }
  return starts;
}

// Where in its first operand the op finds an element. For a pad it may lie outside.
Ints Source(const Op& op, std::span<const Numbers> operands, Ints index) {
  const Ints& dims = op.operand_type(0).dims;
  if (op.kind == kTranspose)
    return ir::Pick(index, ir::InversePermutation(op.Get(attr::kPermutation)));
  if (op.kind == kBroadcastInDim) index = ir::Pick(index, op.Get(attr::kBroadcastDimensions));
  const Ints starts = op.kind == kDynamicSlice ? Starts(op, operands, op.type().dims) : Ints();
  for (size_t d = 0; d < dims.size(); ++d) {
    int64_t& i = index[d];
    if (op.kind == kBroadcastInDim) {
      i = std::min(i, dims[d] - 1);
    } else if (op.kind == kReverse) {
      if (ir::Contains(op.Get(attr::kDimensions), static_cast<int64_t>(d))) i = dims[d] - 1 - i;
    } else if (op.kind == kSlice) {
      i = op.Get(attr::kStartIndices)[d] + (i * op.Get(attr::kStrides)[d]);
    } else if (op.kind == kDynamicSlice) {
      i += starts[d];
    } else if (op.kind == kPad) {
      const int64_t step = op.Get(attr::kInteriorPadding)[d] + 1;
      i -= op.Get(attr::kEdgePaddingLow)[d];
      i = i % step == 0 ? i / step : -1;
    } else {
      Lacks(op.kind);
    }
  }
  return index;
}

void Paste(Numbers& whole, const Ints& dims, const Numbers& part, const Ints& sizes,
           const Ints& starts) {
  ForEachIndex(sizes, [&](Ints index, int64_t from) {
    std::ranges::transform(index, starts, index.begin(), std::plus{});
    whole[Position(dims, index)] = part[from];
  });
}

}  // namespace

void ForEachIndex(const Ints& dims, const std::function<void(const Ints&, int64_t)>& visit) {
  Ints index(dims.size(), 0);
  for (int64_t position = 0, count = SaturatingProduct(dims); position < count; ++position) {
    visit(index, position);
    for (size_t d = dims.size(); d-- > 0 && ++index[d] == dims[d];) index[d] = 0;
  }
}

int64_t Position(const Ints& dims, const Ints& index) {
  int64_t position = 0;
  for (size_t d = 0; d < dims.size(); ++d) {
    if (index[d] < 0 || index[d] >= dims[d]) return -1;
    position = (position * dims[d]) + index[d];
  }
  return position;
}

std::string Encode(ElementType type, const Numbers& numbers) {
  std::string bytes;
  for (const double number : numbers) {
    const int32_t bits = IsFloat(type) ? std::bit_cast<int32_t>(static_cast<float>(number))
                                       : static_cast<int32_t>(number);
    bytes.append(reinterpret_cast<const char*>(&bits), ByteWidth(type));
  }
  return bytes;
}

Numbers Decode(ElementType type, std::string_view bytes) {
  Numbers numbers;
  for (; !bytes.empty(); bytes.remove_prefix(ByteWidth(type))) {
    int32_t bits = 0;
    std::memcpy(&bits, bytes.data(), ByteWidth(type));
    numbers.push_back(IsFloat(type) ? double{std::bit_cast<float>(bits)} : bits);
  }
  return numbers;
}

double Arithmetic(ir::OpKind kind, ElementType type, double a, double b) {
  if (kind == kMaximum) return std::max(a, b);
  if (kind == kMinimum) return std::min(a, b);
  if (IsFloat(type)) {
    if (kind == kAdd) return a + b;
    if (kind == kSubtract) return a - b;
    if (kind == kMultiply) return a * b;
    if (kind == kPower) return std::pow(a, b);
    Lacks(kind);
  }
  const auto i = static_cast<int64_t>(a);
  const auto j = static_cast<int64_t>(b);
  if (kind == kAdd) return Wrapped(type, i + j);
  if (kind == kSubtract) return Wrapped(type, i - j);
  if (kind == kMultiply) return Wrapped(type, i * j);
  if (kind == kDivide) return Wrapped(type, j == 0 ? -1 : i / j);
  if (kind == kRemainder) return Wrapped(type, j == 0 ? i : i % j);
  if (kind == kAnd) return Wrapped(type, i & j);
  if (kind == kOr) return Wrapped(type, i | j);
  if (kind == kXor) return Wrapped(type, i ^ j);
  Lacks(kind);
}

Numbers Elementwise(const Op& op, const std::vector<Numbers>& operands) {
  Numbers result(op.type().elements());
  for (size_t i = 0; i < result.size(); ++i) {
    std::array<double, 3> in = {};
    for (size_t k = 0; k < operands.size(); ++k)
      in[k] = operands[k][operands[k].size() == 1 ? 0 : i];
    result[i] = Element(op, in);
  }
  return result;
}

Numbers Move(const Op& op, const std::vector<Numbers>& operands) {
  const Ints& dims = op.type().dims;
  Numbers result(op.type().elements());
  if (op.kind == kReshape) return operands[0];
  if (op.kind == kConstant) {
    const Numbers held = Decode(op.type().element, op.Get(attr::kValue).bytes());
    return held.size() == 1 ? Numbers(result.size(), held[0]) : held;
  }
  if (op.kind == kIota) {
    ForEachIndex(dims, [&](const Ints& index, int64_t to) {
      result[to] = static_cast<double>(index[op.Get(attr::kIotaDimension)]);
    });
  } else if (op.kind == kConcatenate) {
    Ints starts(dims.size(), 0);
    const int64_t along = op.Get(attr::kDimension);
    for (int i = 0; i < std::ssize(operands); ++i) {
      Paste(result, dims, operands[i], op.operand_type(i).dims, starts);
      starts[along] += op.operand_type(i).dims[along];
    }
  } else if (op.kind == kDynamicUpdateSlice) {
    const Ints& sizes = op.operand_type(1).dims;
    result = operands[0];
    Paste(result, dims, operands[1], sizes, Starts(op, operands, sizes));
  } else if (op.kind == kGather) {
    std::ranges::transform(Places(op, operands[1]), result.begin(),
                           [&](int64_t from) { return operands[0][from]; });
  } else {
    ForEachIndex(dims, [&](const Ints& index, int64_t to) {
      const int64_t from = Position(op.operand_type(0).dims, Source(op, operands, index));
      result[to] = from < 0 ? operands[1][0] : operands[0][from];
    });
  }
  return result;
}

std::vector<int64_t> Places(const Op& op, const Numbers& indices) {
  const bool reads = op.kind == kGather;
  const Ints& dims = op.operand_type(0).dims;
  const Ints& slices = reads ? op.type().dims : op.operand_type(2).dims;
  const Ints& indexed = op.Get(reads ? attr::kStartIndexMap : attr::kScatterDimsToOperandDims);
  const Ints& batched = op.Get(reads ? attr::kOperandBatchingDims : attr::kInputBatchingDims);
  const Ints window = ir::Complement(
      op.operand_type(0).rank(),
      ir::Join(batched, op.Get(reads ? attr::kCollapsedSliceDims : attr::kInsertedWindowDims)));
  Ints sizes(dims.size(), 1);
  for (size_t w = 0; w < window.size(); ++w) sizes[window[w]] = slices[1 + w];

  std::vector<int64_t> places;
  ForEachIndex(slices, [&](const Ints& index, int64_t) {
    Ints at(dims.size(), 0);
    bool fits = true;
    for (size_t k = 0; k < indexed.size(); ++k) {
      const auto start = static_cast<int64_t>(indices[(index[0] * indexed.size()) + k]);
      const int64_t d = indexed[k];
      at[d] = std::clamp<int64_t>(start, 0, dims[d] - sizes[d]);
      fits &= at[d] == start;
    }
    for (const int64_t d : batched) at[d] = index[0];
    for (size_t w = 0; w < window.size(); ++w) at[window[w]] += index[1 + w];
    places.push_back(reads || fits ? Position(dims, at) : -1);
  });
  return places;
}

}  // namespace keel::compile::reference
