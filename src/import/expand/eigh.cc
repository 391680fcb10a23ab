// Eigenvalues and eigenvectors of Hermitian matrices, by Jacobi's method.

#include <limits>
#include <utility>
#include <vector>

#include "import/expand/expansions.h"
#include "import/expand/matrices.h"

namespace keel::import::expand {
namespace {

using ir::OpKind;

// One round of Jacobi's method. It rotates column i with column half + i, and then moves every
// column but the first one seat on, so that all pairs have met after size - 1 rounds.
class JacobiRound {
 public:
  explicit JacobiRound(Array a) : half_(a.dims()[kRows] / 2), versine_(a), sine_(a) {
    const Array top = a.Slice(kRows, 0, half_);
    const Array coupling = Diagonal(Right(top));
    const Array gap =
        (Diagonal(Right(a.Slice(kRows, half_, 2 * half_))) - Diagonal(Left(top))).Real();
    const Array size = coupling.Abs();
    const Array one = size.Like(1);
    const Array ratio = gap / (size + size);
    const Array steepness = ratio.Abs() + Sqrt(one + (ratio * ratio));
    const Array tangent =
        ZeroUnless(~IsZero(size), Where(gap < gap.Like(0), -one, one) / steepness);
    const Array cosine = (one + (tangent * tangent)).Apply(OpKind::kRsqrt);
    const Array sine = tangent * cosine;
    versine_ = sine * sine / (one + cosine);
    sine_ = ZeroUnless(~IsZero(tangent), coupling.Apply(OpKind::kSign) * sine);
  }

  Array OnColumns(Array x) const {
    const Array left = Left(x) - ((versine_ * Left(x)) + (sine_.Conjugate() * Right(x)));
    const Array right = Right(x) + ((sine_ * Left(x)) - (versine_ * Right(x)));
    if (half_ == 1) return Concatenate({left, right}, kColumns);
    return Concatenate({left.Slice(kColumns, 0, 1), right.Slice(kColumns, 0, 1),
                        left.Slice(kColumns, 1, half_ - 1), right.Slice(kColumns, 1, half_),
                        left.Slice(kColumns, half_ - 1, half_)},
                       kColumns);
  }

 private:
  Array Left(Array x) const { return x.Slice(kColumns, 0, half_); }
  Array Right(Array x) const { return x.Slice(kColumns, half_, 2 * half_); }

  int64_t half_;
  // 1 - cosine. The cosine of a small angle rounds to 1, and would stretch the columns each time.
  Array versine_;
  Array sine_;
};

// Returns the eigenvectors, for an even size.
Array Diagonalize(Array a) {
  constexpr int kMaxSweeps = 40;  // Convergence is quadratic: ten are usually enough.
  Scope& scope = a.scope();
  const int64_t size = a.dims()[kRows];
  const double epsilon = ir::PartType(a.element()) == ir::ElementType::kF64
                             ? std::numeric_limits<double>::epsilon()
                             : std::numeric_limits<float>::epsilon();
  const Array norm = Norm(a, {kRows, kColumns});
  const Array tolerance = norm * norm.Like(epsilon);
  const auto is_unfinished = [&](const Arrays& now) {
    const Array rest = Norm(ZeroUnless(~OnDiagonal(a), now[0]), {kRows, kColumns});
    return (rest > tolerance).Any({0}).Reshape({}) & (now[2] < now[2].Like(kMaxSweeps));
  };
  const auto rotate = [](Array /*round*/, const Arrays& now) {
    const JacobiRound round(now[0]);
    return Arrays{round.OnColumns(round.OnColumns(now[0]).Adjoint()), round.OnColumns(now[1])};
  };
  const auto sweep = [&](const Arrays& now) {
    const Arrays next = scope.For(size - 1, {now[0], now[1]}, rotate);
    // Rounding leaves a part that is not Hermitian. No rotation shrinks it below the tolerance.
    const Array half = next[0] * norm.Like(0.5);
    return Arrays{half + half.Adjoint(), next[1], now[2] + now[2].Like(1)};
  };
  return scope.While({a, Identity(a), scope.Full({ir::ElementType::kI32, {}}, 0)}, is_unfinished,
                     sweep)[1];
}

// One step of the Newton-Schulz iteration takes out what thousands of rotations have rounded.
Array Orthonormalized(Array v) {
  return v + MatMul(v, (Identity(v) - MatMul(v.Adjoint(), v)) * v.Like(0.5));
}

// Puts the columns of `x` in the ascending order of a row of keys.
Array SortColumns(Array keys, Array x) {
  std::vector<ir::Block> regions(1);
  ir::Block& less = regions[0];
  for (const Array& array : {keys, keys, x, x}) less.AddArgument({array.element(), {}});
  const ir::Values sides = ir::ArgumentsOf(less);
  less.results = {ir::Builder(less).Compare(ir::Direction::kLt, sides[0], sides[1])};
  const ir::Values operands = {keys.Stretch(x.dims()).value(), x.value()};
  return x.scope().Wrap(x.scope().builder().Add(OpKind::kSort, operands, ir::TypesOf(operands),
                                                {{ir::attr::kDimension, kColumns}},
                                                std::move(regions))[1]);
}

}  // namespace

// The configuration is "lower,sort,max_iterations,tolerance". Keel always sorts, and iterates to
// the precision of the type.
ir::Values Eigh(Site& site) {
  site.Expect(1, 2);
  Scope scope(site);
  const ir::Type& type = site.operands[0]->type;
  RequireMatrices(type, /*square=*/true);
  const int64_t size = Rows(type);
  const ir::Type value_type = Vectors(type, size).WithElement(ir::PartType(type.element));
  const bool lower = !site.Get<syntax::Text>("backend_config").starts_with('0');
  if (type.elements() == 0) return {site.operands[0], scope.Full(value_type, 0).value()};
  Array a = lower ? Stack(scope.Operand(0)) : Stack(scope.Operand(0)).Adjoint();
  a = Where(OnDiagonal(a), a.Real(),
            Where(Positions(a, kRows) > Positions(a, kColumns), a, a.Adjoint()));
  // A row and a column of zeros take part in no rotation.
  const int64_t odd = size % 2;
  const Array rotations = Diagonalize(Extended(a, odd, odd));
  // 0 for a finite matrix, and otherwise NaN.
  const Array poison = (a * a.Like(0)).Sum({kRows, kColumns}).Real();
  const Array vectors = Orthonormalized(Part(rotations, {0, size}, {0, size})) + poison;
  // Rayleigh quotients, whose error is the square of the vectors'.
  const Array values = (vectors.Conjugate() * MatMul(a, vectors)).Sum({kRows}).Real();
  return {Unstack(SortColumns(values, vectors), type),
          Unstack(SortColumns(values, values), value_type)};
}

}  // namespace keel::import::expand
