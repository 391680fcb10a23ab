// Solves triangular systems by blocks, so that most of the arithmetic is matrix products.

#include <functional>
#include <limits>
#include <optional>
#include <span>
#include <utility>

#include "base/arithmetic.h"
#include "import/expand/expansions.h"
#include "import/expand/matrices.h"

namespace keel::import::expand {
namespace {

// The error of multiplying by an inverse grows with its condition, so blocks are small.
constexpr int64_t kMaxBlockSize = 16;
constexpr int64_t kUnknownsInPanel = 128;

// The system t x = b, where t is `stored` or its transpose.
struct System {
  Array stored;
  bool is_stored_lower;
  bool is_transposed;
  bool has_unit_diagonal;

  bool is_lower() const { return is_stored_lower != is_transposed; }
  Array Oriented(Array x) const { return is_transposed ? x.Transposed() : x; }
  Array Coefficients(Interval rows, Interval columns) const {
    return is_transposed ? Part(stored, columns, rows).Transposed() : Part(stored, rows, columns);
  }
};

// The row or block for a step of substitution.
Array Turn(Array step, int64_t count, bool lower) {
  return lower ? step : step.LikeBits(count - 1) - step;
}

// Each step solves one row and takes it out of the rest, in the order of the reference BLAS.
Array Substitute(Array t, bool lower, Array b) {
  const int64_t size = t.dims()[kRows];
  return t.scope().For(size, {b}, [&](Array step, const Arrays& now) {
    const Array j = Turn(step, size, lower);
    const Array column = t.At(kColumns, j);
    const Array solved = now[0].At(kRows, j) / column.At(kRows, j);
    const Array is_open = lower ? Positions(b, kRows) > j : Positions(b, kRows) < j;
    return Arrays{Where(is_open, now[0] - (column * solved), now[0]).With(kRows, j, solved)};
  })[0];
}

// t x for a triangular t. A matrix product would spread a NaN through the zeros of t, to rows that
// do not depend on it.
Array TriangleTimes(Array t, bool lower, Array x) {
  const int64_t batch = x.dims()[0];
  const int64_t size = x.dims()[kRows];
  const Array is_used = (~InTriangle(t, !lower)).Reshape({1, size, size, 1});
  const Array terms =
      t.Reshape({batch, size, size, 1}) * x.Reshape({batch, 1, size, x.dims()[kColumns]});
  return ZeroUnless(is_used, terms).Sum({2}).Reshape(x.dims());
}

// NaN in place of the pivots whose quotients might underflow unnoticed.
Array Moderate(Array pivots) {
  const Array size = pivots.Abs();
  const double limit = size.element() == ir::ElementType::kF32 ? 0x1p32 : 0x1p256;
  return Where((size > size.Like(1 / limit)) & (size < size.Like(limit)), pivots,
               size.Like(std::numeric_limits<double>::quiet_NaN()));
}

// Row by row, on columns scaled to a unit diagonal. Other orders are as accurate, but this one
// rounds as XLA does, and StableHLO's test data holds XLA's results.
Array Inverse(Array t, bool lower) {
  const int64_t size = t.dims()[kRows];
  const Array diagonal = Moderate(Diagonal(t));
  const Array scaled = (t / diagonal).Transposed();
  const Array inverse = t.scope().For(size, {Identity(t)}, [&](Array step, const Arrays& now) {
    const Array j = Turn(step, size, lower);
    const Array is_solved = lower ? Positions(t, kRows) < j : Positions(t, kRows) > j;
    const Array taken = ZeroUnless(is_solved, scaled.At(kColumns, j) * now[0]).Sum({kRows});
    return Arrays{now[0].With(kRows, j, now[0].At(kRows, j) - taken)};
  })[0];
  return inverse / diagonal.Transposed();
}

// An inverse can leave the range of floats where the solution does not. Substitution then gives
// the elements that were lost.
Array SolveByInverse(Array t, Array inverse, bool lower, Array b) {
  const Array x = TriangleTimes(inverse, lower, b);
  const auto is_lost = [&] { return ~IsFinite(x); };
  return x.scope().If(
      is_lost().Any({0, kRows, kColumns}),
      [&] { return Where(is_lost(), Substitute(t, lower, b), x); }, x);
}

// The blocks on the diagonal of each matrix, one above the other.
Array DiagonalBlocks(Array t, int64_t block_size) {
  const int64_t batch = t.dims()[0];
  const int64_t count = t.dims()[kRows] / block_size;
  if (count == 1) return t;
  const Array grid = t.Reshape({batch, count, block_size, count, block_size});
  const ir::Type index = {ir::ElementType::kI64, {1, count, 1, count, 1}};
  const Array is_diagonal = Equal(t.scope().Iota(index, 1), t.scope().Iota(index, 3));
  return ZeroUnless(is_diagonal, grid).Sum({3}).Reshape({batch, count * block_size, block_size});
}

Array SolvePanel(const System& system, Interval panel, Array b) {
  Scope& scope = b.scope();
  const bool lower = system.is_lower();
  const int64_t count = CeilDiv(panel.size(), kMaxBlockSize);
  const int64_t block_size = CeilDiv(panel.size(), count);
  const int64_t padding = (count * block_size) - panel.size();

  Array stored = Extended(Part(system.stored, panel, panel), padding, padding);
  const Array row = Positions(stored, kRows);
  const Array is_given = row < row.LikeBits(system.has_unit_diagonal ? 0 : panel.size());
  stored = Where(InTriangle(stored, system.is_stored_lower) | (OnDiagonal(stored) & is_given),
                 stored, Identity(stored));

  // Inverting a block costs as much as solving for that many right sides. With more of them, it
  // pays: all blocks are inverted side by side, and each then takes one pass over its rows.
  const Array stacked = DiagonalBlocks(stored, block_size);
  const Array apart = stacked.Reshape({b.dims()[0] * count, block_size, block_size});
  const auto restacked = [&](Array each) { return system.Oriented(each).Reshape(stacked.dims()); };
  const Array blocks = restacked(apart);
  std::optional<Array> inverses;
  if (b.dims()[kColumns] >= block_size)
    inverses = restacked(Inverse(apart, system.is_stored_lower));
  const auto solve_block = [&](const auto& block_of, Array rest) {
    return inverses ? SolveByInverse(block_of(blocks), block_of(*inverses), lower, rest)
                    : Substitute(block_of(blocks), lower, rest);
  };
  if (count == 1) return solve_block(std::identity(), b);

  // Rows that are still open hold zeros, and so add nothing to the product.
  const Array size = row.LikeBits(block_size);
  const Array is_in_block = Equal(row / size, Positions(stored, kColumns) / size);
  const Array t = system.Oriented(ZeroUnless(~is_in_block, stored));
  b = Extended(b, padding, 0);
  const Array x = scope.For(count, {scope.Full(b.type(), 0)}, [&](Array step, const Arrays& now) {
    const Array first = Turn(step, count, lower) * size;
    const auto block_of = [&](Array array) { return array.At(kRows, first, block_size); };
    const Array rest = block_of(b) - MatMul(block_of(t), now[0]);
    return Arrays{now[0].With(kRows, first, solve_block(block_of, rest))};
  })[0];
  return x.Slice(kRows, 0, panel.size());
}

// Solves one half of the panels, takes it out of the other half, and solves that. `b` holds the
// rows of these panels.
Array Solve(const System& system, std::span<const Interval> panels, Array b) {
  if (panels.size() == 1) return SolvePanel(system, panels[0], b);
  auto first = panels.first(panels.size() / 2);
  auto second = panels.subspan(first.size());
  if (!system.is_lower()) std::swap(first, second);
  const auto extent = [](std::span<const Interval> half) {
    return Interval{half.front().begin, half.back().end};
  };
  const auto rows_of = [&](std::span<const Interval> half) {
    return b.Slice(kRows, half.front().begin - panels[0].begin, half.back().end - panels[0].begin);
  };
  const Array x = Solve(system, first, rows_of(first));
  const Array coupling = system.Coefficients(extent(second), extent(first));
  const Array y = Solve(system, second, rows_of(second) - MatMul(coupling, x));
  return Concatenate(system.is_lower() ? Arrays{x, y} : Arrays{y, x}, kRows);
}

}  // namespace

ir::Values TriangularSolve(Site& site) {
  site.Expect(2, 1);
  Scope scope(site);
  const ir::Type& type = site.operands[1]->type;
  const bool left_side = Flag(site, "left_side");
  RequireMatrices(type, /*square=*/false);
  const int64_t size = left_side ? Rows(type) : Columns(type);
  RequireType("a", site.operands[0]->type,
              type.WithDims(ir::Join(Batch(type), ir::Ints{size, size})));
  const auto transpose = site.Get<syntax::Text>("transpose_a");
  if (transpose != "NO_TRANSPOSE" && transpose != "TRANSPOSE" && transpose != "ADJOINT") {
    Refuse("transpose_a is ", Excerpt(transpose));
  }
  if (type.elements() == 0) return {site.operands[1]};

  // x a = b is the transpose of a^T x^T = b^T.
  const Array a = Stack(scope.Operand(0));
  const System system = {.stored = transpose == "ADJOINT" ? a.Conjugate() : a,
                         .is_stored_lower = Flag(site, "lower"),
                         .is_transposed = (transpose != "NO_TRANSPOSE") == left_side,
                         .has_unit_diagonal = Flag(site, "unit_diagonal")};
  const Array b = Stack(scope.Operand(1));
  const Array x = Solve(system, Panels(size, kUnknownsInPanel), left_side ? b : b.Transposed());
  return {Unstack(left_side ? x : x.Transposed(), type)};
}

}  // namespace keel::import::expand
