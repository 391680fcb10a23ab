#include "partition/fft.h"

#include <algorithm>
#include <utility>

#include "partition/reshard.h"

namespace keel::partition {
namespace {

using ir::FftType;
using ir::Ints;

int FirstTransformed(const ir::Op& fft) {
  return fft.type().rank() - static_cast<int>(fft.Get(ir::attr::kFftLength).size());
}

int Longest(const ir::Type& type, int begin, int end) {
  return static_cast<int>(std::max_element(type.dims.begin() + begin, type.dims.begin() + end) -
                          type.dims.begin());
}

// The first dimension of the inner turn. Each turn needs room for the axes in the other's.
int Split(const ir::Op& fft, const ir::Type& spectrum) {
  const int first = FirstTransformed(fft);
  const auto room = [&](int split) {
    return std::min(spectrum.dims[Longest(spectrum, first, split)],
                    spectrum.dims[Longest(spectrum, split, spectrum.rank())]);
  };
  const int last = spectrum.rank() - 1;
  return last - 1 > first && room(last - 1) > room(last) ? last - 1 : last;
}

// With the axes of dimensions [begin, end) on `target` instead, as far as it has room.
Placement Vacated(Placement placement, int begin, int end, int target, const ir::Type& whole) {
  Axes& axes = placement.dims[target];
  for (int d = begin; d < end; ++d)
    axes = Concat(std::move(axes), std::exchange(placement.dims[d], {}));
  axes = FittingPrefix(axes, whole.dims[target]);
  return placement;
}

Shard InnerTurn(ShardBuilder& builder, const ir::Op& fft, int split, const Shard& x) {
  const ir::Type& whole = fft.operand_type(0);
  const Placement placement = Vacated(x.placement, split, whole.rank(),
                                      Longest(whole, FirstTransformed(fft), split), whole);
  const Ints& lengths = fft.Get(ir::attr::kFftLength);
  return {builder.AddOne(
              ir::OpKind::kFft, {Reshard(builder, whole, x, placement)},
              placement.ShardType(fft.type()),
              {{ir::attr::kFftLength, Ints(lengths.end() - (whole.rank() - split), lengths.end())},
               {ir::attr::kFftType, fft.Get(ir::attr::kFftType)}}),
          placement};
}

Shard OuterTurn(ShardBuilder& builder, const ir::Op& fft, int split, const ir::Type& spectrum,
                const Shard& x, FftType type) {
  const int first = FirstTransformed(fft);
  const Placement placement =
      Vacated(x.placement, first, split, Longest(spectrum, split, spectrum.rank()), spectrum);
  Ints order = ir::Sequence(spectrum.rank());
  std::rotate(order.begin() + first, order.begin() + split, order.end());
  ir::Value* lines = builder.Transpose(Reshard(builder, spectrum, x, placement), order);
  Ints lengths = fft.Get(ir::attr::kFftLength);
  lengths.resize(split - first);
  lines = builder.AddOne(ir::OpKind::kFft, {lines}, lines->type,
                         {{ir::attr::kFftLength, std::move(lengths)}, {ir::attr::kFftType, type}});
  return {builder.Transpose(lines, ir::InversePermutation(order)), placement};
}

}  // namespace

bool CanTransformInTurns(const ir::Op& fft, const Placement& operand) {
  return fft.Get(ir::attr::kFftLength).size() > 1 && operand.unreduced.empty() &&
         fft.type().elements() > 0 && fft.operand_type(0).elements() > 0 &&
         std::any_of(operand.dims.begin() + FirstTransformed(fft), operand.dims.end(),
                     [](const Axes& axes) { return !axes.empty(); });
}

Shard TransformInTurns(ShardBuilder& builder, const ir::Op& fft, const Shard& operand) {
  const FftType type = fft.Get(ir::attr::kFftType);
  const bool is_forward = type == FftType::kFft || type == FftType::kRfft;
  const ir::Type& spectrum = is_forward ? fft.type() : fft.operand_type(0);
  const int split = Split(fft, spectrum);
  if (is_forward)
    return OuterTurn(builder, fft, split, spectrum, InnerTurn(builder, fft, split, operand),
                     FftType::kFft);
  return InnerTurn(builder, fft, split,
                   OuterTurn(builder, fft, split, spectrum, operand, FftType::kIfft));
}

}  // namespace keel::partition
