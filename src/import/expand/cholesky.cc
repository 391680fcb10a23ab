// Cholesky's factorization, from left to right in panels of columns.

#include <cmath>

#include "import/expand/expansions.h"
#include "import/expand/matrices.h"

namespace keel::import::expand {
namespace {

constexpr int64_t kPivotsInPanel = 64;

// Factors the square at the top of `a`, and solves for the rows below it. The panel is given and
// returned transposed, so that each step reads and writes whole rows.
Array EliminatePanel(Array a) {
  Scope& scope = a.scope();
  const int64_t width = a.dims()[kRows];
  return scope.For(width, {scope.Full(a.type(), 0)}, [&](Array j, const Arrays& now) {
    const Array rest = a.At(kRows, j) - MatMul(now[0].At(kColumns, j).Adjoint(), now[0]);
    const Array pivot = Sqrt(rest.At(kColumns, j).Real());
    const Array place = Positions(a, kColumns);
    return Arrays{
        now[0].With(kRows, j, Where(place > j, rest / pivot, ZeroUnless(Equal(place, j), pivot)))};
  })[0];
}

// Of the upper triangle of `a`: the upper triangular u with u^H u = a.
Array UpperFactor(Array a) {
  const int64_t size = a.dims()[kRows];
  Array u = a.scope().Full(a.type(), 0);
  for (const Interval panel : Panels(size, kPivotsInPanel)) {
    const Interval done = {0, panel.begin};
    const Interval open = {panel.begin, size};
    Array rest = Part(a, panel, open);
    if (done.size() > 0) rest = rest - MatMul(Part(u, done, panel).Adjoint(), Part(u, done, open));
    u = WithPart(u, panel.begin, panel.begin, EliminatePanel(rest));
  }
  return u;
}

}  // namespace

// A matrix that is not positive definite gives NaNs.
ir::Values Cholesky(Site& site) {
  site.Expect(1, 1);
  Scope scope(site);
  const ir::Type& type = site.operands[0]->type;
  RequireMatrices(type, /*square=*/true);
  if (type.elements() == 0) return site.operands;
  const bool lower = Flag(site, "lower");
  // The transpose of a = l l^H is u^H u with u = l^T.
  const Array a = Stack(scope.Operand(0));
  const Array u = UpperFactor(lower ? a.Transposed() : a);
  const Array pivots = Diagonal(u).Real();
  const Array failed = (~(pivots > pivots.Like(0))).Any({kColumns});
  return {Unstack(Where(failed, u.Like(NAN), lower ? u.Transposed() : u), type)};
}

}  // namespace keel::import::expand
