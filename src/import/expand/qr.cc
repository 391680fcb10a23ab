// QR by Householder reflections, in panels of columns. A panel's reflections reach the rest of the
// matrix together, as matrix products.

#include <algorithm>
#include <vector>

#include "import/expand/expansions.h"
#include "import/expand/matrices.h"

namespace keel::import::expand {
namespace {

constexpr int64_t kReflectorsInPanel = 32;
// Up to here a matrix stays in the nearest caches, and single reflections are as fast.
constexpr int64_t kMaxElementsOfOnePanel = 128 * 128;

std::vector<Interval> ReflectorPanels(const ir::Type& type, int64_t count) {
  return Panels(count,
                Rows(type) * Columns(type) <= kMaxElementsOfOnePanel ? count : kReflectorsInPanel);
}

// (I - tau v v^H) x
Array Reflect(Array x, Array v, Array tau) { return x - (v * (tau * MatMul(v.Adjoint(), x))); }

// The reflector of column j: what is stored below the diagonal, under a 1.
Array Reflector(Array stored, Array j) {
  const Array row = Positions(stored, kRows);
  return Where(row > j, stored, Equal(row, j).As(stored.element()));
}

// The product of a panel's reflections is I - v t v^H, with an upper triangular t.
class BlockReflection {
 public:
  BlockReflection(Array panel, Array taus)
      : v_(Reflector(panel, Positions(panel, kColumns))), t_(Triangle(v_, taus)) {}

  Array Times(Array x) const { return With(t_, x); }
  Array AdjointTimes(Array x) const { return With(t_.Adjoint(), x); }

 private:
  static Array Triangle(Array v, Array taus) {
    Scope& scope = v.scope();
    const Array overlaps = MatMul(v.Adjoint(), v);
    const Array zeros = scope.Full(overlaps.type(), 0);
    return scope.For(v.dims()[kColumns], {zeros}, [&](Array j, const Arrays& now) {
      const Array unit = Equal(Positions(zeros, kRows), j).As(v.element());
      const Array column = unit - MatMul(now[0], overlaps.At(kColumns, j));
      return Arrays{now[0].With(kColumns, j, column * taus.At(kColumns, j))};
    })[0];
  }

  Array With(Array t, Array x) const { return x - MatMul(v_, MatMul(t, MatMul(v_.Adjoint(), x))); }

  Array v_;
  Array t_;
};

// Reduces the first `count` columns. Returns the matrix as LAPACK packs it, and a row of taus.
Arrays FactorPanel(Array input, int64_t count) {
  Scope& scope = input.scope();
  const Array no_taus = scope.Full(input.type().WithDims({input.dims()[0], 1, count}), 0);
  return scope.For(count, {input, no_taus}, [&](Array j, const Arrays& now) {
    const Array a = now[0];
    const Array row = Positions(a, kRows);
    const Array column = a.At(kColumns, j);
    const Array alpha = column.At(kRows, j);
    const Array tail = ZeroUnless(row > j, column);
    const Array is_reduced = ~(~IsZero(tail)).Any({kRows}) & Equal(alpha, alpha.Real());
    const Array norm = Norm(ZeroUnless(~(row < j), column), {kRows});
    const Array beta = Where(is_reduced, alpha, Where(alpha.Real() < norm.Like(0), norm, -norm));
    const Array tau = ZeroUnless(~is_reduced, (beta - alpha) / beta);
    const Array below = ZeroUnless(~is_reduced & (row > j), tail / (alpha - beta));
    const Array v = Reflector(below, j);
    const Array reflected = Where(Positions(a, kColumns) > j, Reflect(a, v, tau.Conjugate()), a);
    const Array stored = Where(row > j, below, Where(row < j, column, beta));
    return Arrays{reflected.With(kColumns, j, stored), now[1].With(kColumns, j, tau)};
  });
}

}  // namespace

ir::Values Qr(Site& site) {
  site.Expect(1, 2);
  Scope scope(site);
  const ir::Type& type = site.operands[0]->type;
  RequireMatrices(type, /*square=*/false);
  const int64_t count = std::min(Rows(type), Columns(type));
  const ir::Type tau_type = Vectors(type, count);
  if (type.elements() == 0) return {site.operands[0], scope.Full(tau_type, 0).value()};
  Array a = Stack(scope.Operand(0));
  const std::vector<Interval> panels = ReflectorPanels(type, count);
  Arrays taus;
  for (const Interval panel : panels) {
    const Interval rows = {panel.begin, Rows(type)};
    const Interval columns = {panel.begin, panels.size() == 1 ? Columns(type) : panel.end};
    const Arrays done = FactorPanel(Part(a, rows, columns), panel.size());
    taus.push_back(done[1]);
    a = WithPart(a, panel.begin, panel.begin, done[0]);
    if (columns.end == Columns(type)) break;
    const Array rest = Part(a, rows, {columns.end, Columns(type)});
    a = WithPart(a, panel.begin, panel.end, BlockReflection(done[0], done[1]).AdjointTimes(rest));
  }
  return {Unstack(a, type), Unstack(Concatenate(taus, kColumns), tau_type)};
}

ir::Values HouseholderProduct(Site& site) {
  site.Expect(2, 1);
  Scope scope(site);
  const ir::Type& type = site.operands[0]->type;
  const ir::Type& tau_type = site.operands[1]->type;
  RequireMatrices(type, /*square=*/false);
  const int64_t count = tau_type.rank() == 0 ? 0 : tau_type.dims.back();
  RequireType("taus", tau_type, Vectors(type, count));
  if (count > std::min(Rows(type), Columns(type))) {
    Refuse(type.ToString(), " cannot hold ", count, " reflectors");
  }
  if (type.elements() == 0) return {site.operands[0]};
  const Array a = Stack(scope.Operand(0));
  if (count == 0) return {Unstack(Identity(a), type)};
  const Array taus = scope.Operand(1).Widened().Reshape({a.dims()[0], 1, count});
  const std::vector<Interval> panels = ReflectorPanels(type, count);
  Array q = Identity(a);
  if (panels.size() == 1) {
    q = scope.For(count, {q}, [&](Array step, const Arrays& now) {
      const Array j = step.LikeBits(count - 1) - step;
      return Arrays{Reflect(now[0], Reflector(a.At(kColumns, j), j), taus.At(kColumns, j))};
    })[0];
    return {Unstack(q, type)};
  }
  // From the last panel to the first, so that the columns before a panel are still the identity's.
  for (size_t i = panels.size(); i-- > 0;) {
    const Interval panel = panels[i];
    const Interval rows = {panel.begin, Rows(type)};
    const BlockReflection reflection(Part(a, rows, panel),
                                     taus.Slice(kColumns, panel.begin, panel.end));
    const Array rest = Part(q, rows, {panel.begin, Columns(type)});
    q = WithPart(q, panel.begin, panel.begin, reflection.Times(rest));
  }
  return {Unstack(q, type)};
}

}  // namespace keel::import::expand
