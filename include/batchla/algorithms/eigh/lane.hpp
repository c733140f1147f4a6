// A = V diag(values) V^H for a Hermitian A, by cyclic two-sided Jacobi.
//
// Each lane has one matrix, of any scale, of which only the lower triangle is read. A lane that has
// converged is rotated by the identity until its neighbours have.
#pragma once

#include "batchla/algorithms/jacobi/lane.hpp"
#include "batchla/math/triangle.hpp"

namespace batchla::lane {

// Only the lower triangle is kept.
template <class T, class Order>
BATCHLA_INLINE void rotate_both_sides(Matrix<T, Order, Order>& a, int p, int q,
                                      const Rotation<T>& by) {
  const auto entry = [&](int i, int j, bool below) { return below ? a(i, j) : conjugate(a(j, i)); };
  const auto set = [&](int i, int j, bool below, T x) {
    below ? a(i, j) = x : a(j, i) = conjugate(x);
  };
  const auto rotate_rows = [&](int first, int end, bool below_p, bool below_q) {
    BATCHLA_UNROLL
    for (int i = kOnDevice ? 0 : first; i < (kOnDevice ? int(a.rows) : end); ++i) {
      if (i < first || i >= end) continue;  // A GPU unrolls only loops whose bounds are fixed.
      T x = entry(i, p, below_p), y = entry(i, q, below_q);
      by.apply(x, y);
      set(i, p, below_p, x), set(i, q, below_q, y);
    }
  };
  rotate_rows(0, p, false, false);
  rotate_rows(p + 1, q, true, false);
  rotate_rows(q + 1, a.rows, true, true);
  a(p, p) = real_part(a(p, p)) - by.shift;
  a(q, q) = real_part(a(q, q)) + by.shift;
  a(q, p) = select(by.rotates, T(0), a(q, p));
}

// `operands` reads and writes one matrix in each lane.
template <class T, class Operands, class Order, class Start = FromIdentity>
BATCHLA_INLINE void eigh(const Operands& operands, int flags, Order n, Start start = {}) {
  using Real = RealOf<T>;
  Matrix<T, Order, Order> a(n, n), v(n.or_none(flags & kVectors), n);
  load_matrix(operands.values(kA), a, flags);
  a.each([&](T& x, int i, int j) { x = entry_of<T>(flags, i, j, [&] { return x; }); });
  const NormScan<T> scan(a);
  const Scaling<Real> scaling(scan.largest, n);
  a.each([&](T& x, int, int) { x = scaling.apply(x); });
  v.each([](T& x, int i, int j) { x = T(Real(i == j)); });

  const auto plan = [&](int p, int q, MaskOf<T> active) {
    return Rotation<T>(real_part(a(p, p)), real_part(a(q, q)), conjugate(a(q, p)), kRoundoff<T>,
                       active && largest_part(a(q, p)) > Real(Scaling<Real>::kFloor));
  };
  const auto apply = [&](int p, int q, const Rotation<T>& rotation) {
    rotate_both_sides(a, p, q, rotation);
    rotate_columns(v, p, q, rotation);
  };
  const auto unfinished = sweep_until_done(n, start(a, v, scan.finite), plan, apply);
  clear_signs_of_zeros(v);

  Matrix<Real, Order> negated(n);
  negated.each([&](Real& x, int k, int) { x = -real_part(a(k, k)); });
  sort_columns(negated, v);

  const auto info = scan.info(unfinished);
  operands.report(info);
  const auto values = operands.reals(kValues);
  negated.each(
      [&](Real x, int k, int) { values.store(nan_if_failed(info, scaling.undo(Real(0) - x)), k); });
  if (!(flags & kVectors)) return;
  v.each([&](T& x, int, int) { x = nan_if_failed(info, x); });
  store_matrix(operands.values(kX), v);
}

}  // namespace batchla::lane
