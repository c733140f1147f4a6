// A = V diag(values) V^H for a scaled Hermitian A, with one matrix in each lane of a CPU's vector.
//
// Householder's reflectors make the matrix tridiagonal, and QR steps with an explicit shift make
// that diagonal. Each lane deflates at its own pace, and rotates by the identity outside its block.
// That takes a third of the time of Jacobi's iteration or less, but can lose the digits of a graded
// matrix's small values.
#pragma once

#include "batchla/algorithms/jacobi/lane.hpp"
#include "batchla/math/tridiagonal.hpp"

namespace batchla::lane {

template <class T, class Order>
class TridiagonalQr {
  using Real = RealOf<T>;
  using Mask = MaskOf<T>;
  using Square = Matrix<T, Order, Order>;

 public:
  // It reads a's lower triangle, and works in the upper. v is the identity, or has no rows.
  BATCHLA_INLINE TridiagonalQr(Square& a, Square& v) : a_(a), v_(v), n_(a.rows) {}

  // Makes the lower triangle diagonal in the wanted lanes, and returns those where that converged.
  // The other lanes stay as they were.
  BATCHLA_INLINE Mask run(Mask wanted) {
    if (!any(wanted)) return wanted;
    for (int j = 0; j < n_; ++j) {
      diagonal_[j] = select(wanted, real_part(a_(j, j)), Real(0));
      for (int i = j + 1; i < n_; ++i) a_(j, i) = select(wanted, a_(i, j), T(0));
    }
    for (int k = 0; k + 1 < n_; ++k) reduce(k);
    for (int k = n_ - 2; k >= 0 && v_.rows; --k) accumulate(k);
    // A negative zero would make the shift depend on how many steps the other lanes take.
    for (int j = 0; j < n_; ++j) diagonal_[j] = diagonal_[j] + Real(0);
    const Mask done = wanted && !iterate();
    for (int j = 0; j < n_; ++j) {
      a_(j, j) = select(done, T(diagonal_[j]), a_(j, j));
      for (int i = j + 1; i < n_; ++i) a_(i, j) = select(done, T(0), a_(i, j));
    }
    if (any(!done)) v_.each([&](T& x, int i, int j) { x = select(done, x, T(Real(i == j))); });
    clear_signs_of_zeros(v_);
    return done;
  }

 private:
  // Row k holds column k, and then its reflector u. With p = tau A u and w = p - (tau p^H u / 2) u,
  // the corner loses u w^H + w u^H.
  BATCHLA_INLINE void reduce(int k) {
    T* const u = &a_(k, 0);
    const auto each = [&](auto visit) {
      for (int i = k + 2; i < n_; ++i) visit(u[i]);
    };
    const Reflector<T> h(u[k + 1], each, Alone());
    beside_[k] = h.head, tau_[k] = h.tau;
    u[k + 1] = T(1);
    for (int i = k + 2; i < n_; ++i) u[i] = h.tail(u[i]);

    T w[Order::kMax], form = T(0);
    for (int j = n_ - 1; j > k; --j) {
      const T* const column = &a_(j, 0);
      const T known = u[j];
      T sum = known * diagonal_[j];
      for (int i = j + 1; i < n_; ++i) {
        sum = plus_inner(sum, column[i], u[i]);
        w[i] = plus_product(w[i], column[i], known);
      }
      w[j] = sum;
    }
    for (int i = k + 1; i < n_; ++i) w[i] = w[i] * h.tau, form = plus_inner(form, w[i], u[i]);
    const T half = form * h.tau * Real(0.5);
    for (int i = k + 1; i < n_; ++i) w[i] = minus_product(w[i], half, u[i]);
    for (int j = k + 1; j < n_; ++j) {
      T* const column = &a_(j, 0);
      const T of_u = conjugate(w[j]), of_w = conjugate(u[j]);
      diagonal_[j] = minus_product(diagonal_[j], Real(2), real_part(u[j] * of_u));
      for (int i = j + 1; i < n_; ++i) {
        column[i] = minus_product(minus_product(column[i], u[i], of_u), w[i], of_w);
      }
    }
  }

  BATCHLA_INLINE void accumulate(int k) {
    const T* const u = &a_(k, 0);
    for (int j = k + 1; j < n_; ++j) {
      T sum = v_(k + 1, j);
      for (int i = k + 2; i < n_; ++i) sum = plus_inner(sum, u[i], v_(i, j));
      sum = sum * tau_[k];
      for (int i = k + 1; i < n_; ++i) v_(i, j) = minus_product(v_(i, j), u[i], sum);
    }
  }

  // A lane's last block that is not yet diagonal has the rows from `first` to `last`.
  struct Block {
    Real first = 0, last = 0, shift;
  };

  // Returns the lanes that ran out of steps.
  BATCHLA_INLINE Mask iterate() {
    for (int steps = 0, bottom = n_ - 1;; ++steps) {
      const Block block = deflate(bottom);
      while (bottom > 0 && !any(block.last > Real(bottom - 1))) --bottom;
      if (bottom <= 0 || steps == max_qr_steps(n_)) return block.last > Real(0);
      take_step(block, bottom);
    }
  }

  // No lane has a block past the row `bottom`.
  BATCHLA_INLINE Block deflate(int bottom) {
    Block block;
    Real row = 0, start = 0, above = 0, between = 1, below = 0;
    for (int i = 0; i < bottom; ++i) {
      const Mask coupled = are_coupled(diagonal_[i], beside_[i], diagonal_[i + 1]);
      const auto take = [&](Real& x, Real y) { x = select(coupled, y, x); };
      row = row + Real(1);
      take(block.first, start), take(block.last, row);
      take(above, diagonal_[i]), take(between, beside_[i]), take(below, diagonal_[i + 1]);
      start = select(coupled, start, row);
      beside_[i] = select(coupled, beside_[i], Real(0));
    }
    block.shift = wilkinson_shift(above, between, below);
    return block;
  }

  // Each rotation moves a share of a diagonal element to the one above.
  BATCHLA_INLINE void take_step(const Block& block, int bottom) {
    Real pivot = diagonal_[0] - block.shift, cosine = 1, sine = 0, moved = 0, row = 0;
    Mask inside = row > row;
    for (int i = 0; i < bottom; ++i, row = row + Real(1)) {
      const Mask was_inside = inside;
      inside = block.last > row && !(block.first > row);
      const Real right = select(inside, beside_[i], Real(0));
      const Real below = diagonal_[i + 1] - block.shift;
      const Real square = plus_square(select(inside, right * right, Real(1)), pivot);
      const Real inverse = reciprocal_root(square);
      const Real next = minus_product(pivot * below, cosine, right * right) * inverse;
      const Real sum = multiply_add(cosine, pivot, below), given = moved;
      if (i > 0) {
        const Real length = select(inside, square * inverse, pivot);
        beside_[i - 1] = select(was_inside, sine * length, beside_[i - 1]);
      }
      cosine = select(inside, pivot * inverse, Real(1)), sine = right * inverse;
      moved = sine * sine * sum;
      diagonal_[i] = diagonal_[i] + (moved - given);
      pivot = select(inside, next, below);
      for (int k = 0; k < v_.rows; ++k) {
        const T x = v_(k, i), y = v_(k, i + 1);
        v_(k, i) = plus_multiple(y * sine, x, cosine);
        v_(k, i + 1) = plus_multiple(y * cosine, x, -sine);
      }
    }
    beside_[bottom - 1] = select(inside, sine * pivot, beside_[bottom - 1]);
    diagonal_[bottom] = diagonal_[bottom] - moved;
  }

  Square &a_, &v_;
  const int n_;
  Real diagonal_[Order::kMax], beside_[Order::kMax];
  T tau_[Order::kMax];
};

}  // namespace batchla::lane
