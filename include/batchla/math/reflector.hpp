// Householder reflectors, with LAPACK's signs, for columns of any scale.
#pragma once

#include "batchla/math/divisor.hpp"
#include "batchla/math/root.hpp"

namespace batchla {

// For a column that is shared with no other thread.
struct Alone {
  template <class Real>
  static BATCHLA_INLINE Real largest(Real x) {
    return x;
  }

  template <class Real>
  static BATCHLA_INLINE Real total(Real x) {
    return x;
  }
};

// H = I - tau v v^H, where v starts with 1. Its adjoint turns a column into (head, 0, ..., 0), with
// a real head.
template <class T>
class Reflector {
  using Real = RealOf<T>;

 public:
  T tau;
  Real head;

  struct Column {
    T first;
    Real largest_below;
  };

  // `each(visit)` visits this thread's elements below `first`. `threads` combines what the threads
  // that share the column found, and its `largest` needs to be right only in the binade.
  template <class Each, class Threads>
  BATCHLA_INLINE Reflector(T first, Each each, Threads&& threads)
      : Reflector(Column{first, threads.largest(largest_of(each))}, [&](Real scale) {
          Real squares = 0;
          each([&](T x) { squares = plus_square(squares, x * scale); });
          return threads.total(squares);
        }) {}

  // `squares_at(scale)` sums the squares of the elements below the first, each times that scale.
  template <class Squares>
  BATCHLA_INLINE Reflector(Column column, Squares squares_at) {
    const auto [first, below] = column;
    const Binade<Real> size = binade(maximum(below, largest_part(first)));
    scale_ = size.scale;
    const T alpha = first * scale_;
    const Real squares = plus_square(squares_at(scale_), alpha);

    const auto identity = is_zero(below) && is_zero(first - T(real_part(first)));
    const Root<Real> norm(select(identity, Real(1), squares));
    const Real sign = sign_of(real_part(alpha));
    const T pivot = alpha + T(sign * norm.value);
    tau = select(identity, T(0), norm.divide(pivot * sign));
    head = select(identity, real_part(first), -sign * norm.value * size.unit);
    inverse_ = Divisor<T>(pivot).finite(T(1));
  }

  // The element of v that stands for x.
  BATCHLA_INLINE T tail(T x) const { return tail_of_scaled(x * scale_); }
  BATCHLA_INLINE T tail_of_scaled(T x) const { return x * inverse_; }

 private:
  template <class Each>
  static BATCHLA_INLINE Real largest_of(Each each) {
    Real largest = 0;
    each([&](T x) { largest = maximum(largest, largest_part(x)); });
    return largest;
  }

  Real scale_;
  T inverse_;
};

// The 2-norm of a vector of any scale. The arguments are as for a reflector.
template <class T, class Each, class Threads>
BATCHLA_INLINE RealOf<T> length_of(Each each, Threads&& threads) {
  return magnitude(Reflector<T>(T(0), each, threads).head);
}

}  // namespace batchla
