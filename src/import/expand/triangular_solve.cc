// Solves triangular systems by blocks, so that most of the arithmetic is matrix products.

#include <span>
#include <utility>

#include "base/arithmetic.h"
#include "import/expand/expansions.h"
#include "import/expand/matrices.h"

namespace keel::import::expand {
namespace {

// Rows within a block are substituted one by one, which is slower than a matrix product.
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

// Each step solves one row from those before it. A matrix product would spread a NaN through the
// zeros of t, to rows that do not depend on it.
Array Substitute(Array t, bool lower, Array b) {
  const int64_t size = t.dims()[kRows];
  return t.scope().For(size, {b}, [&](Array step, const Arrays& now) {
    const Array j = Turn(step, size, lower);
    const Array factors = t.At(kRows, j).Transposed();
    const Array is_solved = lower ? Positions(b, kRows) < j : Positions(b, kRows) > j;
    const Array taken = ZeroUnless(is_solved, factors * now[0]).Sum({kRows});
    return Arrays{now[0].With(kRows, j, (now[0].At(kRows, j) - taken) / factors.At(kRows, j))};
  })[0];
}

// The blocks on the diagonal of each matrix, one above the other.
Array DiagonalBlocks(Array t, int64_t block_size) {
  const int64_t batch = t.dims()[0];
  const int64_t count = t.dims()[kRows] / block_size;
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

  if (count == 1) return Substitute(system.Oriented(stored), lower, b);

  const Array stacked = DiagonalBlocks(stored, block_size);
  const Array apart = stacked.Reshape({b.dims()[0] * count, block_size, block_size});
  const Array blocks = system.Oriented(apart).Reshape(stacked.dims());

  // Rows that are still open hold zeros, and so add nothing to the product.
  const Array size = row.LikeBits(block_size);
  const Array is_in_block = Equal(row / size, Positions(stored, kColumns) / size);
  const Array t = system.Oriented(ZeroUnless(~is_in_block, stored));
  b = Extended(b, padding, 0);
  const Array x = scope.For(count, {scope.Full(b.type(), 0)}, [&](Array step, const Arrays& now) {
    const Array first = Turn(step, count, lower) * size;
    const auto block_of = [&](Array array) { return array.At(kRows, first, block_size); };
    const Array rest = block_of(b) - MatMul(block_of(t), now[0]);
    return Arrays{now[0].With(kRows, first, Substitute(block_of(blocks), lower, rest))};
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
