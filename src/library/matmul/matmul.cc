#include "library/matmul/matmul.h"

#include <algorithm>
#include <array>

#include "base/cores.h"
#include "library/matmul/block_grid.h"
#include "library/matmul/blocks.h"
#include "library/matmul/long_sum.h"
#include "library/matmul/stream_grid.h"
#include "library/matmul/streaming.h"
#include "library/matmul/tile_grid.h"

namespace keel::library {
namespace {

int64_t BatchOffset(const ir::Ints& batch, const MatrixLayout& layout, int64_t index) {
  int64_t offset = 0;
  for (auto d = std::ssize(batch) - 1; d > 0; --d) {
    offset += index % batch[d] * layout.batch_strides[d];
    index /= batch[d];
  }
  return batch.empty() ? 0 : offset + (index * layout.batch_strides[0]);
}

// The stride along a dimension of size 1 is free, and 1 opens the most ways to multiply.
MatrixLayout Normalised(MatrixLayout layout, int64_t rows, int64_t columns) {
  if (rows == 1) layout.row_stride = 1;
  if (columns == 1) layout.column_stride = 1;
  KEEL_CHECK(layout.row_stride == 1 || layout.column_stride == 1);
  return layout;
}

std::optional<simd::Narrow> AsNarrow(std::optional<ir::ElementType> element) {
  using enum ir::ElementType;
  constexpr std::array<ir::ElementType, simd::kNarrowTypes> kElements = {
      kBF16, kF16, kF8E4M3FN, kF8E5M2, kI8, kU8, kI4, kU4};
  const auto* found = std::ranges::find(kElements, element == kBool ? kU8 : element);
  if (found == kElements.end()) return std::nullopt;
  return static_cast<simd::Narrow>(found - kElements.begin());
}

// What the chunks of one product share.
template <typename T>
class Tiles {
 public:
  Tiles(const MatmulShape& shape, const TileGrid& grid, const std::optional<Streaming>& streaming,
        int64_t kept_left_bytes, int64_t depth)
      : s_(shape),
        grid_(grid),
        streaming_(streaming),
        kept_left_bytes_(kept_left_bytes),
        depth_(depth),
        is_in_place_(IsThick(shape.m, shape.n) && IsSmallAndPlain(shape)),
        terms_per_call_(streaming ? TermsAtATime(*streaming) : kTermsPerRun),
        left_{nullptr, s_.lhs.row_stride, s_.lhs.column_stride, AsNarrow(s_.narrow_lhs)},
        right_{nullptr, s_.rhs.row_stride, s_.rhs.column_stride, AsNarrow(s_.narrow_rhs),
               s_.is_packed ? s_.k * s_.rhs.row_stride : 0} {}

  void operator()(const KernelCall& call, int64_t chunk) const {
    const Tile tile = grid_[chunk];
    T* out = grid_.Target<T>(call, tile, s_.wanted ? 3 : 2);
    if constexpr (std::is_floating_point_v<T>) {
      if (is_in_place_) return MultiplyInPlace(call, tile, out);
    }
    const int64_t siblings = streaming_ ? streaming_->siblings : 1;
    for (int64_t first = tile.batch.begin; first < tile.batch.end;) {
      const int64_t in_line = siblings == 1 ? 1 : s_.batch.back() - (first % s_.batch.back());
      const Range batch = tile.batch.From(first, std::min(siblings, in_line));
      MultiplySiblings(call, tile, batch, out);
      first = batch.end;
    }
  }

  bool runs_in_blocks() const { return !streaming_ && !is_in_place_; }

  FirstRead FirstReadOf(const void* right, int64_t chunk) const {
    const Tile tile = grid_[chunk];
    const TileProduct<T> product = {.m = tile.rows.size(),
                                    .n = tile.columns.size(),
                                    .k = std::min(tile.terms.size(), terms_per_call_),
                                    .a = left_,
                                    .b = Right(right, tile.batch.begin, tile, tile.terms.begin),
                                    .depth = depth_};
    return BlockGrid<T>(product).SourceOf(0);
  }

 private:
  static bool IsSmallAndPlain(const MatmulShape& s) {
    constexpr int64_t kLargestSide = 32;
    return std::max({s.m, s.n, s.k}) <= kLargestSide && s.lhs.column_stride == 1 &&
           s.rhs.column_stride == 1 && s.n % simd::ActiveFloatKernels<RealOf<T>>().lanes == 0 &&
           !s.narrow_lhs && !s.narrow_rhs && !s.is_packed && !s.wanted;
  }

  // Planning blocks would take as long as such a product.
  void MultiplyInPlace(const KernelCall& call, const Tile& tile, T* out) const {
    const auto& kernels = simd::ActiveFloatKernels<T>();
    const T* left = Buffer<T>(call, 0) + (tile.rows.begin * s_.lhs.row_stride);
    const T* right = Buffer<T>(call, 1) + tile.columns.begin;
    out += (tile.rows.begin * s_.n) + tile.columns.begin;
    simd::Upcoming none;
    for (int64_t batch = tile.batch.begin; batch < tile.batch.end; ++batch) {
      kernels.multiply_strips(
          {tile.rows.size(),
           tile.columns.size(),
           s_.k,
           left + BatchOffset(s_.batch, s_.lhs, batch),
           s_.lhs.row_stride,
           0,
           {right + BatchOffset(s_.batch, s_.rhs, batch), s_.rhs.row_stride, kernels.panel_columns},
           out + (batch * s_.m * s_.n),
           s_.n,
           false,
           &none});
    }
  }

  void MultiplySiblings(const KernelCall& call, const Tile& tile, Range batch, T* out) const {
    T* corner = out + (((batch.begin * s_.m) + tile.rows.begin) * s_.n) + tile.columns.begin;
    const int64_t rows = tile.rows.size();
    auto* const kept_left = call.scratch + kProductScratchBytes;
    LongSum sums(reinterpret_cast<RealOf<T>*>(kept_left + kept_left_bytes_), batch.size() * rows,
                 tile.columns.size() * kPartsOf<T>, [&](int64_t row) {
                   return reinterpret_cast<RealOf<T>*>(
                       corner + (((row / rows * s_.m) + (row % rows)) * s_.n));
                 });
    for (int64_t term = tile.terms.begin; term < tile.terms.end; term += terms_per_call_) {
      if (IsCancelled(call)) return;
      if constexpr (!std::is_integral_v<T>) sums.Expect(terms_per_call_);
      const bool is_last = batch.end == tile.batch.end && term + terms_per_call_ >= tile.terms.end;
      Multiply(
          {rows, tile.columns.size(), tile.terms.From(term, terms_per_call_).size(),
           Left(call, batch.begin, tile, term), Right(call.buffers[1], batch.begin, tile, term),
           corner, s_.n, term > tile.terms.begin, Wanted(call, batch.begin, tile),
           is_last ? call.next_read : FirstRead(), kept_left_bytes_ > 0 ? kept_left : nullptr,
           depth_},
          batch.size(), call);
    }
    if constexpr (!std::is_integral_v<T>) sums.Finish();
  }

  void Multiply(const TileProduct<T>& product, int64_t siblings, const KernelCall& call) const {
    if constexpr (std::is_floating_point_v<T>) {
      const auto stride = [&](const MatrixLayout& layout) {
        return siblings > 1 ? layout.batch_strides.back() : 0;
      };
      if (streaming_) {
        return MultiplyStreaming(product, *streaming_,
                                 {siblings, stride(s_.lhs), stride(s_.rhs), s_.m * s_.n}, call);
      }
    }
    MultiplyInBlocks(product, call);
  }

  Operand Left(const KernelCall& call, int64_t batch, const Tile& tile, int64_t term) const {
    Operand left = left_;
    const int64_t first = BatchOffset(s_.batch, s_.lhs, batch) +
                          (tile.rows.begin * left.row_stride) + (term * left.column_stride);
    left.data = Buffer<char>(call, 0) + (first * ByteWidth(s_.narrow_lhs.value_or(s_.element)));
    return left;
  }

  Operand Right(const void* buffer, int64_t batch, const Tile& tile, int64_t term) const {
    Operand right = right_;
    const int64_t first = BatchOffset(s_.batch, s_.rhs, batch) + (term * right.row_stride) +
                          (tile.columns.begin * (s_.is_packed ? s_.k : right.column_stride));
    right.data =
        static_cast<const char*>(buffer) + (first * ByteWidth(s_.narrow_rhs.value_or(s_.element)));
    return right;
  }

  WantedBlocks Wanted(const KernelCall& call, int64_t batch, const Tile& tile) const {
    if (!s_.wanted) return {};
    return {Buffer<uint8_t>(call, 2) + BatchOffset(s_.batch, *s_.wanted, batch),
            s_.wanted->row_stride, tile.rows.begin, tile.columns.begin};
  }

  MatmulShape s_;
  TileGrid grid_;
  std::optional<Streaming> streaming_;
  int64_t kept_left_bytes_;
  int64_t depth_;
  bool is_in_place_;
  int64_t terms_per_call_;
  Operand left_;
  Operand right_;
};

template <typename T>
Routine InTiles(const MatmulShape& s, int cores) {
  const bool is_thin =
      std::is_floating_point_v<T> && !IsThick(s.m, s.n) && !s.is_packed && !s.narrow_lhs;
  const ProductWork work = {.element = s.element,
                            .batch = SaturatingProduct(s.batch),
                            .m = s.m,
                            .n = s.n,
                            .k = s.k,
                            .copies_left = s.lhs.column_stride != 1 || s.narrow_lhs.has_value(),
                            .is_packed = s.is_packed,
                            .sums_in_blocks = true};
  const std::optional<Streaming> streaming = is_thin ? StreamingOf(s) : std::nullopt;
  const TileGrid grid = streaming ? CutBetweenLines(s, *streaming, cores)
                                  : (is_thin ? CutByShape(work) : CutForCores(work, cores));
  const int64_t siblings = streaming ? streaming->siblings : 1;
  const int64_t tile_bytes = siblings * grid.rows.step * grid.columns.step * sizeof(T);
  const int64_t kept_left_bytes = is_thin ? 0 : KeptLeftBytes(work, grid);
  const Tiles<T> run(s, grid, streaming, kept_left_bytes, work.depth());
  Phase tiles =
      MakePhase({.chunks = grid.chunks(),
                 .scratch_bytes = kProductScratchBytes + kept_left_bytes +
                                  LongSumBytes(grid.terms.step, tile_bytes),
                 .nanoseconds = grid.nanoseconds,
                 .fetched_buffer = run.runs_in_blocks() ? std::optional(1) : std::nullopt},
                run);
  Routine routine = WithSumOfParts(std::move(tiles), grid, s.element, s.wanted ? 3 : 2);
  if (!routine.tiles) routine.tiles = grid.AsOutputTiles();
  return routine;
}

}  // namespace

bool HasMatmul(ir::ElementType element) {
  return element == ir::ElementType::kF32 || element == ir::ElementType::kF64 ||
         ir::IsComplex(element);
}

bool WidensOperand(ir::ElementType sums, ir::ElementType operand) {
  if (!AsNarrow(operand)) return false;
  return sums == ir::ElementType::kI32 ? !IsFloat(operand) : sums == ir::ElementType::kF32;
}

bool IsThick(int64_t m, int64_t n) { return m > kMostThinRows && n > kMostThinRows; }

int64_t PanelColumns(ir::ElementType element) {
  return simd::ActiveKernels().f32.panel_columns * int64_t{sizeof(float)} / ByteWidth(element);
}

Routine Matmul(const MatmulShape& shape) { return Matmul(shape, PlannedCores()); }

Routine Matmul(const MatmulShape& shape, int cores) {
  MatmulShape s = shape;
  s.lhs = Normalised(s.lhs, s.m, s.k);
  s.rhs = Normalised(s.rhs, s.k, s.n);
  if (s.element == ir::ElementType::kI32) return InTiles<uint32_t>(s, cores);
  return WithNumberType(s.element, [&]<typename T>(T) { return InTiles<T>(s, cores); });
}

}  // namespace keel::library
