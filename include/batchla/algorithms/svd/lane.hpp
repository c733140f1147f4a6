// A = U diag(values) V^H by one-sided Jacobi on A's columns. Each lane has one matrix, of any scale
// and rank, which is not wide.
#pragma once

#include "batchla/algorithms/jacobi/lane.hpp"
#include "batchla/algorithms/qr/lane.hpp"

namespace batchla::lane {

// Rotations turn A into A V = U S. Dividing by S would leave U wrong or incomplete wherever a value
// is tiny, so U is instead the Q of A V. If U goes to registers, its loop must be `Unrolled`.
template <class T, bool Unrolled = false, class Operands, class Rows, class Cols,
          class Start = FromIdentity>
BATCHLA_INLINE void svd(const Operands& operands, int flags, Rows m, Cols n, Start start = {}) {
  using Real = RealOf<T>;
  Qr<T, Rows, Cols> qr(m, n);
  Matrix<T, Cols, Cols> v(n.or_none(flags & kVectors), n);
  load_matrix(operands.values(kA), qr.a, 0);
  const NormScan<T> scan(qr.a);
  const Scaling<Real> scaling(scan.largest, m);
  qr.a.each([&](T& x, int, int) { x = scaling.apply(x); });
  v.each([](T& x, int i, int j) { x = T(Real(i == j)); });

  Matrix<Real, Cols> lengths(n);
  const auto info = scan.info(orthogonalize(qr.a, v, lengths, start(qr.a, v, scan.finite)));
  operands.report(info);
  const auto values = operands.reals(kValues);
  lengths.each([&](Real x, int k, int) { values.store(nan_if_failed(info, scaling.undo(x)), k); });
  if (!(flags & kVectors)) return;

  qr.factor(0);
  v.each([&](T& x, int, int j) {
    x = nan_if_failed(info, conjugate(x) * sign_of(real_part(qr.a(j, j))));
  });
  v.each([&](T& x, int i, int j) {
    if (i < j) swap_if(true, x, v(j, i));
  });
  store_matrix(operands.values(kVh), v);
  const auto u = operands.values(kX);
  const int count = flags & kComplete ? int(m) : int(n);
  const auto form_column = [&](int j) {
    Matrix<T, Rows> column(m);
    column.each([&](T& x, int i, int) { x = T(Real(i == j)); });
    qr.transform(column, j, kFormQ, 0);
    column.each([&](T x, int i, int) { u.store(nan_if_failed(info, x), i, j); });
  };
  if constexpr (!kOnDevice) {
    Matrix<T, Rows, Rows>& q = v;  // A third matrix would take too much of the stack.
    q.rows = m, q.cols = m.cut_to(count);
    qr.form_q(q);
    q.each([&](T& x, int, int) { x = nan_if_failed(info, x); });
    store_matrix(u, q);
  } else if constexpr (Unrolled) {
    BATCHLA_UNROLL
    for (int j = 0; j < larger(Rows::kMax, Cols::kMax); ++j) {
      if (j < count) form_column(j);
    }
  } else {
    BATCHLA_KEEP_ROLLED
    for (int j = 0; j < count; ++j) form_column(j);
  }
}

}  // namespace batchla::lane
