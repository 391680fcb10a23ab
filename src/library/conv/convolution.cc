#include "library/conv/convolution.h"

#include <algorithm>
#include <optional>

#include "base/cores.h"
#include "library/conv/depthwise.h"
#include "library/conv/patches.h"
#include "library/conv/signal_filter.h"
#include "library/matmul/long_sum.h"
#include "library/matmul/matmul.h"
#include "library/matmul/panels.h"
#include "library/matmul/tile_grid.h"

namespace keel::library {
namespace {

// The table of pointers at hand is at most this many taps by this many pixels.
constexpr int64_t kBlockTaps = 32;
constexpr int64_t kBlockPixels = 516;
// The kernel's gradient reads its panel once for each tap, so it should stay in the nearest cache.
constexpr int64_t kGradientPixels = 128;

template <typename Real>
struct Scratch {
  Real panel[(kBlockBytes + kBlockGapBytes) / sizeof(Real)];
  const Real* inputs[kBlockTaps * kBlockPixels];
  Real* outputs[kBlockPixels];

  static Scratch& Of(const KernelCall& call) { return *reinterpret_cast<Scratch*>(call.scratch); }
  Real* totals() { return reinterpret_cast<Real*>(this + 1); }
};

static_assert(kMostBlockDepth * sizeof(double) <= kMaxRunBytes);

bool AllAre(const ir::Ints& list, int64_t value) {
  return std::ranges::all_of(list, [&](int64_t entry) { return entry == value; });
}

bool IsPlainProduct(const ConvolutionShape& s) {
  return s.groups == 1 && s.input_size == s.output_size && AllAre(s.kernel_size, 1) &&
         AllAre(s.strides, 1) && AllAre(s.padding_low, 0) && AllAre(s.input_dilation, 1);
}

ConvolutionShape WithSpatialDimension(ConvolutionShape s) {
  if (!s.input_size.empty()) return s;
  s.input_size = s.kernel_size = s.output_size = {1};
  s.strides = s.input_dilation = s.kernel_dilation = {1};
  s.padding_low = {0};
  return s;
}

// Where no window meets the padding of a line, its taps on that line are one run of channels.
ConvolutionShape WithJoinedTaps(ConvolutionShape s) {
  const int64_t taps = s.kernel_size.back();
  const int64_t last_start = SaturatingMul(s.output_size.back() - 1, s.strides.back());
  if (s.groups > 1 || s.kernel_dilation.back() > 1 || s.input_dilation.back() > 1 ||
      s.padding_low.back() != 0 || last_start > s.input_size.back() - taps) {
    return s;
  }
  s.joined_taps = taps;
  s.input_channels *= taps;
  s.kernel_size.back() = 1;
  return s;
}

int64_t OutputPixels(const ConvolutionShape& s) {
  return s.batch * SaturatingProduct(s.output_size);
}

// One group's part of a tile, on reals.
template <typename T>
class GroupTile {
 public:
  using Real = RealOf<T>;
  static constexpr int64_t kParts = kPartsOf<T>;

  // `batch` counts the groups of each pixel class.
  GroupTile(const ConvolutionShape& s, int64_t batch, Range columns, const KernelCall& call,
            T* output)
      : s_(s),
        class_(s, batch / s.groups),
        call_(call),
        scratch_(Scratch<Real>::Of(call)),
        stride_(s.groups * s.output_channels),
        columns_(columns.size()),
        width_(PanelWidth<T>(columns_)),
        input_(Buffer<T>(call, 0) + (batch % s.groups * s.input_channels)),
        right_(Buffer<T>(call, 1) + (batch % s.groups * s.output_channels) + columns.begin),
        output_(output + (batch % s.groups * s.output_channels) + columns.begin) {}

  // The ranges are for the largest class, and may reach past this one.
  void Convolve(Range pixels, Range terms) {
    pixels.end = std::min(pixels.end, class_.pixels());
    terms.end = std::min(terms.end, class_.taps() * s_.input_channels);
    for (int64_t pixel = pixels.begin; pixel < pixels.end; pixel += kBlockPixels) {
      const Range some = pixels.From(pixel, kBlockPixels);
      class_.LocateOutputs(reinterpret_cast<Real*>(output_), some, scratch_.outputs);
      for (int64_t i = 0; terms.size() <= 0 && i < some.size(); ++i)
        std::fill_n(scratch_.outputs[i], columns_ * kParts, Real{0});
      LongSum sums(scratch_.totals(), some.size(), columns_ * kParts,
                   [&](int64_t i) { return scratch_.outputs[i]; });
      std::optional<TermBlock> next;
      if (terms.size() > 0) next = NextBlock(terms);
      for (Range rest = terms; next && !IsCancelled(call_);) {
        const TermBlock block = *next;
        sums.Expect(block.size());
        const bool accumulate = rest.begin > terms.begin;
        rest.begin += block.size();
        next = rest.size() > 0 ? std::optional(NextBlock(rest)) : std::nullopt;
        ConvolveBlock(
            some, block, accumulate,
            next ? SourceOf(*next, 0) : (some.end == pixels.end ? call_.next_read : FirstRead()));
      }
      sums.Finish();
    }
  }

  // The kernel's gradient is the transposed patches times the output's gradient.
  void Differentiate(Range terms, Range pixels) {
    const int64_t step = Cut::Evenly(pixels.size(), kGradientPixels).step;
    while (terms.size() > 0) {
      const TermBlock block = NextBlock(terms);
      LongSum sums(scratch_.totals(), block.size(), columns_ * kParts, [&](int64_t i) {
        return reinterpret_cast<Real*>(output_ + ((terms.begin + i) * stride_));
      });
      for (int64_t pixel = pixels.begin; pixel < pixels.end; pixel += step) {
        if (IsCancelled(call_)) return;
        sums.Expect(step);
        DifferentiateBlock(block, pixels.From(pixel, step), pixel > pixels.begin);
      }
      sums.Finish();
      terms.begin += block.size();
    }
  }

 private:
  TermBlock NextBlock(Range terms) const {
    return TermBlock::First(terms, s_.input_channels, kBlockTaps,
                            BlockDepth(class_.pixels(), false) / kParts);
  }

  void LocateInputs(Range pixels, const TermBlock& block) {
    class_.LocateInputs(reinterpret_cast<const Real*>(input_ + block.channels.begin), pixels,
                        block.taps, scratch_.inputs);
  }

  int64_t RowOfKernel(int64_t tap, const TermBlock& block) const {
    return (class_.KernelTap(tap) * s_.input_channels) + block.channels.begin;
  }

  const T* KernelAt(int64_t tap, const TermBlock& block, Range columns) const {
    return right_ + (RowOfKernel(tap, block) * stride_) + columns.begin;
  }

  // The right operand is a panel as it is, wherever its rows follow each other.
  bool IsPanel() const { return kParts == 1 && stride_ == width_ && columns_ == width_; }

  bool HasAllTaps() const { return class_.taps() == SaturatingProduct(s_.kernel_size); }

  RightBlock<Real> BlockOfKernel(const TermBlock& block, Range columns) {
    const simd::Panels<Real> panels =
        BlockAt(scratch_.panel, block.size() * kParts, columns.size() * kParts);
    if constexpr (kParts == 1) {
      if (HasAllTaps()) {
        const T* first = KernelAt(block.taps.begin, block, columns);
        if (IsPanel()) return {{first, stride_, 0}};
        return RightBlock<Real>::ToPack(first, stride_, panels);
      }
    }
    simd::Panels<Real> part = panels;
    for (int64_t tap = block.taps.begin; tap < block.taps.end; ++tap) {
      PackPanels(KernelAt(tap, block, columns), stride_, 1, block.channels.size(), columns.size(),
                 part);
      part.data += block.channels.size() * kParts * part.row_stride;
    }
    return {ToRead(panels)};
  }

  Cut ColumnBlocks(const TermBlock& block) const {
    return {columns_, BlockColumns<T>(block.size() * kParts)};
  }

  FirstRead SourceOf(const TermBlock& block, int64_t column_block) const {
    const Range columns = ColumnBlocks(block)[column_block];
    const T* first = KernelAt(block.taps.begin, block, columns);
    constexpr int64_t kBytes = sizeof(T);
    return {reinterpret_cast<const char*>(first), stride_ * kBytes, block.size(),
            columns.size() * kBytes};
  }

  void ConvolveBlock(Range pixels, const TermBlock& block, bool accumulate, const FirstRead& next) {
    LocateInputs(pixels, block);
    if constexpr (kParts == 1) {
      const auto& kernels = simd::ActiveFloatKernels<Real>();
      if (columns_ % kernels.panel_columns == 0 && IsSliced(pixels.size(), block.channels.size()) &&
          HasAllTaps()) {
        return kernels.multiply_in_slices(
            {pixels.size(),
             columns_,
             block.taps.size(),
             block.channels.size(),
             scratch_.inputs,
             {KernelAt(block.taps.begin, block, {}), stride_, kernels.panel_columns},
             scratch_.outputs,
             accumulate,
             ToFetch(next, pixels.size()),
             scratch_.panel});
      }
    }
    const Cut columns = ColumnBlocks(block);
    for (int64_t i = 0; i < columns.count() && !IsCancelled(call_); ++i) {
      simd::Upcoming upcoming =
          ToFetch(i + 1 < columns.count() ? SourceOf(block, i + 1) : next, pixels.size());
      const RightBlock<Real> right = BlockOfKernel(block, columns[i]);
      simd::ActiveFloatKernels<Real>().multiply_indirect(
          {pixels.size(), columns[i].size() * kParts, block.taps.size(),
           block.channels.size() * kParts, scratch_.inputs, right.panels, scratch_.outputs,
           columns[i].begin * kParts, accumulate, &upcoming, right.unpacked});
    }
  }

  void DifferentiateBlock(const TermBlock& block, Range pixels, bool accumulate) {
    LocateInputs(pixels, block);
    // A complex pixel is two terms: its real parts, and its imaginary ones.
    const int64_t terms = pixels.size() * kParts;
    for (int64_t i = (block.taps.size() * terms) - 1; kParts == 2 && i >= 0; --i) {
      scratch_.inputs[i] = scratch_.inputs[i / 2] + (i % 2);
    }
    for (int64_t column = 0; column < columns_; column += width_ / kParts) {
      const int64_t columns = std::min(width_ / kParts, columns_ - column);
      const T* right = right_ + (pixels.begin * stride_) + column;
      if (!IsPanel())
        PackPanels(right, stride_, 1, pixels.size(), columns, {scratch_.panel, width_});
      for (int64_t i = 0; i < block.taps.size(); ++i) {
        T* target = output_ + (RowOfKernel(block.taps.begin + i, block) * stride_) + column;
        simd::ActiveFloatKernels<Real>().multiply_indirect_columns(
            {block.channels.size(), columns * kParts, terms, scratch_.inputs + (i * terms), kParts,
             IsPanel() ? reinterpret_cast<const Real*>(right) : scratch_.panel, width_,
             reinterpret_cast<Real*>(target), stride_ * kParts, accumulate});
      }
    }
  }

  const ConvolutionShape& s_;
  const PixelClass class_;
  const KernelCall& call_;
  Scratch<Real>& scratch_;
  int64_t stride_;  // Between the rows of the right operand and of the output.
  int64_t columns_;
  int64_t width_;  // Of a panel.
  const T* input_;
  const T* right_;  // The kernel, or the output's gradient.
  T* output_;
};

template <typename T>
struct GroupTiles {
  ConvolutionShape s;
  TileGrid grid;
  void (GroupTile<T>::*run)(Range rows, Range terms);

  void operator()(const KernelCall& call, int64_t chunk) const {
    const Tile tile = grid[chunk];
    for (int64_t batch = tile.batch.begin; batch < tile.batch.end && !IsCancelled(call); ++batch) {
      GroupTile<T> group(s, batch, tile.columns, call, grid.Target<T>(call, tile));
      (group.*run)(tile.rows, tile.terms);
    }
  }

  // Where there is one group and one class of pixels, the terms are the kernel's rows.
  FirstRead FirstReadOf(const void* kernel, int64_t chunk) const {
    const Tile tile = grid[chunk];
    constexpr int64_t kBytes = sizeof(T);
    const int64_t rows = std::min(tile.terms.size(), kLeastBlockDepth / kPartsOf<T>);
    return {static_cast<const char*>(kernel) +
                (((tile.terms.begin * s.output_channels) + tile.columns.begin) * kBytes),
            s.output_channels * kBytes, rows,
            std::min(tile.columns.size(), BlockColumns<T>(rows * kPartsOf<T>)) * kBytes};
  }
};

template <typename T>
Routine InTiles(const ConvolutionShape& s, const TileGrid& grid,
                void (GroupTile<T>::*run)(Range rows, Range terms)) {
  const int64_t tile_bytes = grid.rows.step * grid.columns.step * sizeof(T);
  const bool fetches =
      run == &GroupTile<T>::Convolve && grid.batch.total == 1 && AllAre(s.input_dilation, 1);
  Phase tiles = MakePhase({.chunks = grid.chunks(),
                           .scratch_bytes = int64_t{sizeof(Scratch<RealOf<T>>)} +
                                            LongSumBytes(grid.terms.step, tile_bytes),
                           .nanoseconds = grid.nanoseconds,
                           .fetched_buffer = fetches ? std::optional(1) : std::nullopt},
                          GroupTiles<T>{s, grid, run});
  return WithSumOfParts(std::move(tiles), grid, s.element);
}

absl::Status CheckElement(ir::ElementType element) {
  if (HasMatmul(element)) return absl::OkStatus();
  return Unimplemented("the library has no convolution of ", ir::Name(element));
}

}  // namespace

absl::StatusOr<Routine> Convolution(const ConvolutionShape& shape) {
  KEEL_RETURN_IF_ERROR(CheckElement(shape.element));
  ConvolutionShape s = WithSpatialDimension(shape);
  if (IsPlainProduct(s)) {
    return Matmul({.element = s.element,
                   .m = OutputPixels(s),
                   .n = s.output_channels,
                   .k = s.input_channels,
                   .lhs = {.row_stride = s.input_channels},
                   .rhs = {.row_stride = s.output_channels}});
  }
  if (IsDepthwise(s)) return DepthwiseConvolution(s);
  if (IsSignalFilter(s)) return FilterSignal(s);
  s = WithJoinedTaps(s);
  TileGrid grid =
      CutForCores({s.element, PixelClass::Count(s) * s.groups, PixelClass(s, 0).pixels(),
                   s.output_channels, PixelClass::MostTaps(s) * s.input_channels},
                  PlannedCores());
  grid.outputs = OutputPixels(s) * s.groups * s.output_channels;
  Routine routine = WithNumberType(
      s.element, [&]<typename T>(T) { return InTiles<T>(s, grid, &GroupTile<T>::Convolve); });
  if (!routine.tiles && grid.batch.total == 1) routine.tiles = grid.AsOutputTiles();
  return routine;
}

absl::StatusOr<Routine> KernelGradient(const ConvolutionShape& shape) {
  KEEL_RETURN_IF_ERROR(CheckElement(shape.element));
  KEEL_CHECK(AllAre(shape.input_dilation, 1));
  ConvolutionShape s = WithSpatialDimension(shape);
  if (IsPlainProduct(s)) {
    return Matmul({.element = s.element,
                   .m = s.input_channels,
                   .n = s.output_channels,
                   .k = OutputPixels(s),
                   .lhs = {.row_stride = 1, .column_stride = s.input_channels},
                   .rhs = {.row_stride = s.output_channels}});
  }
  if (IsDepthwise(s)) return DepthwiseKernelGradient(s);
  s = WithJoinedTaps(s);
  const int64_t rows = SaturatingProduct(s.kernel_size) * s.input_channels;
  const TileGrid grid = CutByShape({s.element, s.groups, rows, s.output_channels, OutputPixels(s)});
  return WithNumberType(
      s.element, [&]<typename T>(T) { return InTiles<T>(s, grid, &GroupTile<T>::Differentiate); });
}

}  // namespace keel::library
