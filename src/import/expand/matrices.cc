#include "import/expand/matrices.h"

#include <algorithm>

#include "base/arithmetic.h"

namespace keel::import::expand {

ir::IntSpan Batch(const ir::Type& type) { return ir::IntSpan(type.dims).first(type.rank() - 2); }

void RequireMatrices(const ir::Type& type, bool square) {
  const bool is_inexact = ir::IsFloat(type.element) || ir::IsComplex(type.element);
  if (is_inexact && type.rank() >= 2 && (!square || Rows(type) == Columns(type))) return;
  Refuse(type.ToString(), " must hold ", square ? "square " : "",
         "matrices of floats or complex numbers");
}

void RequireType(const char* what, const ir::Type& actual, const ir::Type& expected) {
  if (actual == expected) return;
  Refuse(what, " is ", actual.ToString(), ", and must be ", expected.ToString());
}

ir::Type Vectors(const ir::Type& matrices, int64_t length) {
  return matrices.WithDims(ir::Join(Batch(matrices), ir::Ints{length}));
}

bool Flag(const Site& site, std::string_view name) {
  return site.Find(name) != syntax::kAbsent && site.Int(name) != 0;
}

Array Stack(Array x) {
  return x.Widened().Reshape(
      {SaturatingProduct(Batch(x.type())), Rows(x.type()), Columns(x.type())});
}

ir::Value* Unstack(Array x, const ir::Type& type) {
  return x.Reshape(type.dims).As(type.element).value();
}

Array Positions(Array x, int64_t dimension) {
  ir::Ints dims = {1, 1, 1};
  dims[dimension] = x.dims()[dimension];
  return x.scope().Iota({ir::ElementType::kI64, dims}, dimension);
}

Array OnDiagonal(Array x) { return Equal(Positions(x, kRows), Positions(x, kColumns)); }
Array Identity(Array like) { return OnDiagonal(like).As(like.element()).Stretch(like.dims()); }
Array Diagonal(Array x) { return ZeroUnless(OnDiagonal(x), x).Sum({kRows}); }

// Scaled, so that squares neither overflow nor vanish.
Array Norm(Array x, const ir::Ints& dimensions) {
  const Array sizes = x.Abs();
  const Array largest = sizes.Largest(dimensions);
  const Array scaled = sizes / Where(IsZero(largest), largest.Like(1), largest);
  return largest * Sqrt((scaled * scaled).Sum(dimensions));
}

Array InTriangle(Array x, bool lower) {
  const Array row = Positions(x, kRows);
  const Array column = Positions(x, kColumns);
  return lower ? row > column : row < column;
}

Array Part(Array x, Interval rows, Interval columns) {
  return x.Slice(kRows, rows.begin, rows.end).Slice(kColumns, columns.begin, columns.end);
}

Array WithPart(Array x, int64_t row, int64_t column, Array part) {
  if (part.dims() == x.dims()) return part;
  Scope& scope = x.scope();
  const Array zero = scope.Full({ir::ElementType::kI64, {}}, 0);
  const ir::Values corner = {zero.value(), zero.LikeBits(row).value(),
                             zero.LikeBits(column).value()};
  return scope.Wrap(scope.builder().DynamicUpdateSlice(x.value(), part.value(), corner));
}

Array Extended(Array x, int64_t rows, int64_t columns) {
  if (rows == 0 && columns == 0) return x;
  Scope& scope = x.scope();
  return scope.Wrap(
      scope.builder().Pad(x.value(), x.Like(0).value(), {0, 0, 0}, {0, rows, columns}));
}

std::vector<Interval> Panels(int64_t size, int64_t least_width) {
  constexpr int64_t kMaxPanels = 16;
  constexpr int64_t kWholeVectors = 16;
  const int64_t width = std::max(least_width, RoundUp(CeilDiv(size, kMaxPanels), kWholeVectors));
  std::vector<Interval> panels;
  for (int64_t begin = 0; begin < size; begin += width) {
    panels.push_back({begin, std::min(begin + width, size)});
  }
  return panels;
}

}  // namespace keel::import::expand
