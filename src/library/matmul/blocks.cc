#include "library/matmul/blocks.h"

#include <algorithm>
#include <array>
#include <utility>

#include "base/arithmetic.h"
#include "library/matmul/block_grid.h"
#include "library/matmul/matmul.h"

namespace keel::library {
namespace {

// The left operand is copied, and tested for zeros, so many rows at a time. A multiple of a tile's
// rows and of every vector's length.
constexpr int64_t kGroupRows = 48;
// A last group takes a short remainder with it.
constexpr int64_t kMostGroupRows = kGroupRows + simd::kTileRows;
// A right operand this small is read where it lies.
constexpr int64_t kInPlaceBytes = 16 * kKiB;
// Zeros are worth looking for in so many terms, if each meets so many columns.
constexpr int64_t kLeastTrimmed = 64;
constexpr int64_t kLeastColumnsToTrim = 32;

template <typename Word>
struct Scratch {
  static constexpr int64_t kStride = StrideOfCopy(kMostBlockDepth, sizeof(Word));
  static constexpr int64_t kStagedLines = simd::kMaxPanelBytes / sizeof(Word);

  Word right[(kTallBlockBytes + kBlockGapBytes) / sizeof(Word)];
  Word left[kMostGroupRows * kStride];
  Word staged[kStagedLines * kStride];  // Widened, and about to be transposed.
};

template <typename T>
class Blocks {
 public:
  using Word = RealOf<T>;
  static constexpr int64_t kParts = kPartsOf<T>;
  static constexpr bool kMayBeNarrow = sizeof(T) == 4;
  static_assert(sizeof(Scratch<Word>) <= kProductScratchBytes);

  Blocks(const TileProduct<T>& product, const KernelCall& call)
      : p_(product),
        grid_(product),
        call_(call),
        scratch_(*reinterpret_cast<Scratch<Word>*>(call.scratch)) {}

  void Run() {
    int64_t blocks = 0;
    for (int64_t i = 0; i < grid_.terms.count(); ++i) {
      kept_rows_ = 0;
      for (int64_t j = 0; j < grid_.columns.count() && !IsCancelled(call_); ++j) {
        // Narrow numbers last longer.
        const simd::Upcoming next =
            ToFetch(grid_.SourceOf(++blocks), p_.m * sizeof(T) / BytesOf<T>(p_.b));
        Range columns = grid_.columns[j];
        if (grid_.may_slice) columns.begin += MultiplyInSlices(grid_.terms[i], columns, next);
        if (columns.size() > 0) MultiplyBlock(grid_.terms[i], columns, next);
      }
    }
  }

 private:
  static const T* At(const Operand& x, int64_t row, int64_t column) {
    return reinterpret_cast<const T*>(AddressOf<T>(x, row, column));
  }

  // Takes `lines` runs of `length` narrow elements, of which the first starts at [row, column].
  void Widen(const Operand& x, int64_t row, int64_t column, int64_t lines, int64_t length,
             bool lines_are_terms, const simd::Panels<Word>& target) const {
    if constexpr (kMayBeNarrow) {
      const simd::NarrowKernels& kernels =
          simd::ActiveNarrowKernels(x.narrow.value_or(simd::Narrow()));
      const char* source = AddressOf<T>(x, row, column);
      const int64_t stride = x.column_stride == 1 ? x.row_stride : x.column_stride;
      if constexpr (std::is_integral_v<T>) {
        (lines_are_terms ? kernels.pair_rows : kernels.pair_columns)(source, stride, lines, length,
                                                                     target);
      } else {
        kernels.widen(source, stride, lines, length, target);
      }
    }
  }

  RightBlock<Word> Right(Range terms, Range columns) {
    const Operand& b = p_.b;
    if (grid_.is_packed) {
      return {{reinterpret_cast<const Word*>(grid_.RightAt(terms.begin, columns.begin)),
               b.row_stride, b.panel_stride}};
    }
    if (kParts == 1 && !b.narrow && b.column_stride == 1 &&
        columns.size() % simd::ActiveFloatKernels<Word>().lanes == 0 &&
        (b.row_stride <= grid_.panel_columns ||
         b.row_stride <= kInPlaceBytes / terms.size() / int64_t{sizeof(T)})) {
      return {{reinterpret_cast<const Word*>(At(b, terms.begin, columns.begin)), b.row_stride,
               grid_.panel_columns}};
    }
    const simd::Panels<Word> block =
        BlockAt(scratch_.right, grid_.Words(terms.size()), columns.size() * kParts);
    if (!b.narrow) {
      if constexpr (kParts == 1) {
        // A large block from memory comes sooner row by row than panel by panel.
        if (b.column_stride == 1 && !IsTall(p_.m))
          return RightBlock<Word>::ToPack(At(b, terms.begin, columns.begin), b.row_stride, block);
      }
      PackPanels(At(b, terms.begin, columns.begin), b.row_stride, b.column_stride, terms.size(),
                 columns.size(), block);
    } else if (b.column_stride == 1) {
      Widen(b, terms.begin, columns.begin, terms.size(), columns.size(), true, block);
    } else {
      WidenTransposed(terms, columns, block);
    }
    return {ToRead(block)};
  }

  // For when the product will not go through all of the block.
  static void PackNow(RightBlock<Word>& right, int64_t words, int64_t columns) {
    const auto [source, stride, target] = std::exchange(right.unpacked, {});
    if (source == nullptr) return;
    PackPanels(source, stride, 1, words, columns,
               {target, right.panels.row_stride, right.panels.panel_stride});
  }

  void WidenTransposed(Range terms, Range columns, simd::Panels<Word> panel) {
    constexpr int64_t kStride = Scratch<Word>::kStride;
    for (int64_t first = columns.begin; first < columns.end;
         first += grid_.panel_columns, panel.data += panel.panel_stride) {
      const int64_t count = columns.From(first, grid_.panel_columns).size();
      Widen(p_.b, terms.begin, first, count, terms.size(), false, {scratch_.staged, kStride});
      PackPanels(scratch_.staged, 1, kStride, grid_.Words(terms.size()), count, panel);
    }
  }

  using Rows = simd::Rows<const Word>;

  simd::Rows<Word> KeptFrom(int64_t row) const {
    const int64_t stride = StrideOfCopy(p_.depth, sizeof(Word));
    return {static_cast<Word*>(p_.kept_left) + (row * stride), stride};
  }

  // Where the caller is to copy these rows for later blocks, if anywhere.
  simd::Rows<Word> Keep(Range rows) {
    if (p_.kept_left == nullptr || rows.begin != kept_rows_) return {};
    kept_rows_ = rows.end;
    return KeptFrom(rows.begin);
  }

  void CopyLeft(Range rows, Range terms, simd::Rows<Word> target) {
    const Operand& a = p_.a;
    if (!a.narrow) {
      TransposeInto(At(a, rows.begin, terms.begin), a.column_stride, terms.size(), rows.size(),
                    target.data, target.stride / kParts);
    } else if (a.column_stride == 1) {
      Widen(a, rows.begin, terms.begin, rows.size(), terms.size(), false,
            {target.data, target.stride});
    } else {
      constexpr int64_t kWidth = Scratch<Word>::kStagedLines;
      Widen(a, rows.begin, terms.begin, terms.size(), rows.size(), true, {scratch_.staged, kWidth});
      TransposeInto(scratch_.staged, kWidth, grid_.Words(terms.size()), rows.size(), target.data,
                    target.stride);
    }
  }

  // With the number of rows that follow them in the same way.
  std::pair<Rows, int64_t> Left(Range rows, Range terms) {
    if (rows.end <= kept_rows_) {
      const auto [data, stride] = KeptFrom(rows.begin);
      return {{data, stride}, kept_rows_ - rows.end};
    }
    if (!grid_.copies_left) {
      const auto* data = reinterpret_cast<const Word*>(At(p_.a, rows.begin, terms.begin));
      return {{data, p_.a.row_stride * kParts}, p_.m - rows.end};
    }
    simd::Rows<Word> target = Keep(rows);
    if (target.data == nullptr) target = {scratch_.left, Scratch<Word>::kStride};
    CopyLeft(rows, terms, target);
    return {{target.data, target.stride}, 0};
  }

  // The whole panels from the first that is wanted to the last.
  Range WantedColumns(Range rows, Range columns) const {
    const auto [flags, stride, first_row, first_column] = p_.wanted;
    if (flags == nullptr) return columns;
    Range wanted = {columns.end, columns.end};
    const int64_t top = (first_row + rows.begin) / kWantedRows;
    const int64_t bottom = CeilDiv(first_row + rows.end, kWantedRows);
    for (int64_t j = (first_column + columns.begin) / kWantedColumns;
         j * kWantedColumns < first_column + columns.end; ++j) {
      uint8_t any = 0;
      for (int64_t i = top; i < bottom; ++i) any |= flags[(i * stride) + j];
      if (any == 0) continue;
      const int64_t first = (j * kWantedColumns) - first_column;
      wanted = {std::clamp(first, columns.begin, wanted.begin),
                std::min(first + kWantedColumns, columns.end)};
    }
    return wanted;
  }

  // Zero times infinity is NaN, so terms of zero can be left out only against finite numbers.
  Range WithoutZeros(Range words, Rows left, int64_t rows, RightBlock<Word>& block, int64_t columns,
                     std::optional<bool>& is_finite) const {
    if constexpr (std::is_floating_point_v<T>) {
      if (words.size() < kLeastTrimmed || columns < kLeastColumnsToTrim) return words;
      const auto& kernels = simd::ActiveFloatKernels<T>();
      const auto [begin, end] = kernels.find_nonzero(left.data, left.stride, rows, words.size());
      if (words.size() - (end - begin) < kLeastTrimmed) return words;
      const Cut panels = {RoundUp(columns, kernels.lanes), grid_.panel_columns};
      if (!is_finite) {
        PackNow(block, words.size(), columns);
        const simd::Panels<const Word>& right = block.panels;
        is_finite = true;
        for (int64_t i = 0; i < panels.count() && *is_finite; ++i) {
          is_finite = kernels.are_finite(right.data + (i * right.panel_stride), right.row_stride,
                                         words.size(), panels[i].size());
        }
      }
      if (*is_finite) return {begin, end};
    }
    return words;
  }

  auto Kernel() const {
    if constexpr (std::is_integral_v<T>) {
      const simd::IntegerKernels& kernels = simd::ActiveKernels().integer;
      if (!grid_.has_pairs) return kernels.multiply_words;
      return simd::ActiveKernelsHaveVnni() ? kernels.multiply_pairs_with_vnni
                                           : kernels.multiply_pairs;
    } else {
      return simd::ActiveFloatKernels<Word>().multiply_strips;
    }
  }

  // Takes the whole panels, unless there are zeros to leave out. Returns how many columns it took.
  int64_t MultiplyInSlices(Range terms, Range columns, const simd::Upcoming& next) {
    if constexpr (std::is_floating_point_v<T>) {
      const auto& kernels = simd::ActiveFloatKernels<T>();
      const T* left = At(p_.a, 0, terms.begin);
      const auto [begin, end] =
          kernels.find_nonzero(left, p_.a.row_stride, std::min(p_.m, kGroupRows), terms.size());
      if (terms.size() - (end - begin) >= kLeastTrimmed) return 0;
      std::array<const T*, kLeastTallRows> a;
      std::array<T*, kLeastTallRows> c;
      for (int64_t i = 0; i < p_.m; ++i) {
        a[i] = left + (i * p_.a.row_stride);
        c[i] = p_.c + (i * p_.c_row_stride) + columns.begin;
      }
      const Operand& b = p_.b;
      const int64_t whole = columns.size() / grid_.panel_columns * grid_.panel_columns;
      kernels.multiply_in_slices(
          {p_.m,
           whole,
           1,
           terms.size(),
           a.data(),
           {reinterpret_cast<const T*>(grid_.RightAt(terms.begin, columns.begin)), b.row_stride,
            grid_.is_packed ? b.panel_stride : grid_.panel_columns},
           c.data(),
           p_.accumulate || terms.begin > 0,
           next,
           scratch_.right});
      return whole;
    }
    return 0;
  }

  void MultiplyBlock(Range terms, Range columns, simd::Upcoming upcoming) {
    const bool accumulate = p_.accumulate || terms.begin > 0;
    RightBlock<Word> right;
    std::optional<bool> is_finite;
    for (Range rows; rows.end < p_.m;) {
      rows = {rows.end, p_.m - rows.end > kMostGroupRows ? rows.end + kGroupRows : p_.m};
      const Range wanted = WantedColumns(rows, columns);
      T* const sums = p_.c + (rows.begin * p_.c_row_stride);
      for (int64_t i = 0; !accumulate && wanted.size() < columns.size() && i < rows.size(); ++i) {
        T* row = sums + (i * p_.c_row_stride);
        // Whatever lay there could be subnormal numbers, which are slow.
        std::fill(row + columns.begin, row + wanted.begin, T{0});
        std::fill(row + wanted.end, row + columns.end, T{0});
      }
      if (wanted.size() == 0) continue;
      if (right.panels.data == nullptr) right = Right(terms, columns);
      if (wanted.size() < columns.size()) PackNow(right, grid_.Words(terms.size()), columns.size());
      const auto [left, further_rows] = Left(rows, terms);
      const Range words = WithoutZeros({0, grid_.Words(terms.size())}, left, rows.size(), right,
                                       columns.size(), is_finite);
      if (words.size() == 0 && accumulate) continue;
      simd::Panels<const Word> part = right.panels;
      part.data += ((wanted.begin - columns.begin) / grid_.panel_columns * part.panel_stride) +
                   (words.begin * part.row_stride);
      Kernel()({rows.size(), wanted.size() * kParts, words.size(), left.data + words.begin,
                left.stride, further_rows, part, reinterpret_cast<Word*>(sums + wanted.begin),
                p_.c_row_stride * kParts, accumulate, &upcoming, std::exchange(right.unpacked, {}),
                words.size() == grid_.Words(terms.size()) ? Keep(rows) : simd::Rows<Word>()});
    }
  }

  const TileProduct<T>& p_;
  const BlockGrid<T> grid_;
  const KernelCall& call_;
  Scratch<Word>& scratch_;
  int64_t kept_rows_ = 0;  // Of this block of terms.
};

}  // namespace

template <typename T>
void MultiplyInBlocks(const TileProduct<T>& product, const KernelCall& call) {
  Blocks<T>(product, call).Run();
}

template void MultiplyInBlocks(const TileProduct<uint32_t>&, const KernelCall&);
template void MultiplyInBlocks(const TileProduct<float>&, const KernelCall&);
template void MultiplyInBlocks(const TileProduct<double>&, const KernelCall&);
template void MultiplyInBlocks(const TileProduct<std::complex<float>>&, const KernelCall&);
template void MultiplyInBlocks(const TileProduct<std::complex<double>>&, const KernelCall&);

}  // namespace keel::library
