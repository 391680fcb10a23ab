#include "plugin/pjrt/shapes.h"

#include <algorithm>
#include <array>

#include "abi/element_types.h"
#include "abi/entry.h"
#include "absl/strings/str_join.h"
#include "base/arithmetic.h"
#include "ir/strided_copy.h"

namespace keel::plugin {
namespace {

absl::StatusOr<ir::Ints> StridesOfOrder(const ir::Type& type,
                                        const PJRT_Buffer_MemoryLayout_Tiled& layout) {
  if (layout.num_tiles > 0) return Unimplemented("Keel does not support tiled layouts");
  KEEL_ASSIGN(const ir::IntSpan order,
              abi::ArrayOf(layout.minor_to_major, layout.minor_to_major_size, "minor_to_major"));
  if (!std::ranges::is_permutation(order, RowMajorOrder(type.rank()))) {
    return InvalidArgument(ir::ToString(order), " is no order of the dimensions of ",
                           type.ToString());
  }
  return StridesOf(type, order);
}

}  // namespace

absl::StatusOr<ir::Type> ReadType(const PJRT_Buffer_Type& element, const int64_t* dims,
                                  size_t rank) {
  const int number = abi::NumberOf(element);
  const std::optional<ir::ElementType> known = abi::ElementOfBufferType(number);
  if (!known) return Unimplemented("Keel does not support PJRT_Buffer_Type ", number);
  if (rank > ir::kMaxRank) {
    return InvalidArgument("a tensor has ", rank, " dimensions; the limit is ", ir::kMaxRank);
  }
  KEEL_ASSIGN(const ir::IntSpan sizes, abi::ArrayOf(dims, rank, "dims"));
  ir::Type type{*known, {sizes.begin(), sizes.end()}};
  if (std::ranges::any_of(sizes, [](int64_t size) { return size < 0; })) {
    return InvalidArgument(type.ToString(), " has a negative dimension");
  }
  return type;
}

absl::StatusOr<ir::Ints> ReadStrides(const ir::Type& type, const int64_t* strides, size_t count) {
  if (count == 0) return ir::DenseByteStrides(type);
  if (count != type.dims.size()) {
    return InvalidArgument(type.ToString(), " needs ", type.rank(), " strides, but got ", count);
  }
  KEEL_ASSIGN(const ir::IntSpan given, abi::ArrayOf(strides, count, "byte_strides"));
  return ir::Ints(given.begin(), given.end());
}

// XLA's client leaves a layout's struct_size unset, and these structs have never grown.
absl::StatusOr<ir::Ints> ReadLayout(const ir::Type& type, const PJRT_Buffer_MemoryLayout& layout) {
  switch (abi::NumberOf(layout.type)) {
    case PJRT_Buffer_MemoryLayout_Type_Tiled:
      return StridesOfOrder(type, layout.tiled);
    case PJRT_Buffer_MemoryLayout_Type_Strides:
      return ReadStrides(type, layout.strides.byte_strides, layout.strides.num_byte_strides);
    default:
      return InvalidArgument("a layout has the unknown type ", abi::NumberOf(layout.type));
  }
}

absl::StatusOr<std::optional<ir::Ints>> ReadDeviceLayout(const ir::Type& type,
                                                         const PJRT_Buffer_MemoryLayout* layout) {
  if (layout == nullptr) return std::nullopt;
  KEEL_ASSIGN(const ir::Ints strides, ReadLayout(type, *layout));
  ir::IntSpan order = RowMajorOrder(type.rank());
  if (abi::NumberOf(layout->type) == PJRT_Buffer_MemoryLayout_Type_Tiled) {
    order = {layout->tiled.minor_to_major, type.dims.size()};
  } else if (!ir::IsDense(type, strides)) {
    return Unimplemented(type.ToString(), " was asked for with the byte strides ",
                         ir::ToString(strides), ". Give its layout as an order of dimensions.");
  }
  return ir::Ints(order.begin(), order.end());
}

ir::Ints StridesOf(const ir::Type& type, ir::IntSpan minor_to_major) {
  ir::Ints strides(type.rank());
  int64_t stride = ir::ByteWidth(type.element);
  for (const int64_t dim : minor_to_major) {
    strides[dim] = stride;
    stride = SaturatingMul(stride, type.dims[dim]);
  }
  return strides;
}

std::string LayoutText(ir::IntSpan minor_to_major) {
  return Cat("{", absl::StrJoin(minor_to_major, ","), "}");
}

ir::IntSpan RowMajorOrder(int rank) {
  static constexpr auto kDescending = [] {
    std::array<int64_t, ir::kMaxRank> order = {};
    for (int i = 0; i < ir::kMaxRank; ++i) order[i] = ir::kMaxRank - 1 - i;
    return order;
  }();
  return std::span(kDescending).last(rank);
}

}  // namespace keel::plugin
