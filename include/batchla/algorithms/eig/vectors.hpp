// Turns Z into eigenvectors of unit length, from a Schur form in H.
//
// A member finds one vector of H by back substitution, and Z is multiplied by those. As in LAPACK,
// two real columns hold the real and imaginary parts of a pair's first vector.
#pragma once

#include "batchla/algorithms/eig/similarity.hpp"

namespace batchla::eig {

template <class Work>
class Vectors {
  using T = typename Work::T;
  using Real = RealOf<T>;
  using C = Complex<Real>;
  using Mask = MaskOf<T>;
  static constexpr bool kReal = Work::kReal;

 public:
  BATCHLA_INLINE explicit Vectors(const Work& work) : w_(work) {}

  BATCHLA_INLINE void find() const {
    w_.each(0, w_.n, [&](int j) { substitute(j); });
    w_.team.sync();
    w_.each(0, w_.n, [&](int i) {
      BATCHLA_KEEP_ROLLED
      for (int j = w_.n - 1; j >= 0; --j) {
        w_.z(i, j) = w_.plus_dot(
            T(0), 0, j + 1, [&](int k) { return w_.z(i, k); }, [&](int k) { return x(k, j); });
      }
    });
    w_.team.sync();
  }

  BATCHLA_INLINE void normalize() const {
    w_.each(0, w_.n, [&](int j) {
      Real largest = 0, squares = 0;
      for (int i = 0; i < w_.n; ++i) largest = maximum(largest, largest_part(element(i, j)));
      const Real scale = binade(largest).scale;
      for (int i = 0; i < w_.n; ++i) squares = plus_square(squares, element(i, j) * scale);
      free_row(j) = T(scale * reciprocal_root(squares));
    });
    w_.team.sync();
    w_.each_element([&](int i, int j) { w_.z(i, j) = w_.z(i, j) * real_part(free_row(j)); });
    w_.team.sync();
  }

  // Whether no element of A V - V diag(values times `unit`) is above the limit.
  template <class Entry>
  BATCHLA_INLINE Mask have_residuals_within(Real limit, Entry a, Real unit) const {
    Mask fails = Real(0) > Real(0);
    BATCHLA_KEEP_ROLLED
    for (int i = 0; i < w_.n; ++i) {
      w_.each(0, w_.n, [&](int k) { free_row(k) = a(i, k); });
      w_.team.sync();
      w_.each(0, w_.n, [&](int j) {
        T sum = w_.plus_dot(
            T(0), 0, w_.n, [&](int k) { return free_row(k); }, [&](int k) { return w_.z(k, j); });
        if constexpr (kReal) {
          const C value = w_.value(j) * unit, y = element(i, j);
          sum = sum - select(is_second(j), (conjugate(value) * y).im, (value * y).re);
        } else {
          sum = minus_product(sum, w_.value(j) * unit, w_.z(i, j));
        }
        const Real size = magnitude(sum);
        fails = fails || !(limit > size || is_zero(size));
      });
      w_.team.sync();
    }
    return !w_.any_member(fails);
  }

  // Calls `visit(element, i, j)`. As in LAPACK, each vector's largest element is real.
  template <class Visit>
  BATCHLA_INLINE void each(Visit visit) const {
    using Index = IndexOf<T>;
    w_.each(0, w_.n, [&](int j) {
      C peak = C(1);
      Real most = 0;
      Index place = 0;
      for (int i = 0; i < w_.n; ++i) {
        const C y = element(i, j);
        const Real square = plus_square(Real(0), y);
        const Mask wins = square > most;
        peak = select(wins, y, peak), place = select(wins, Index(i), place);
        most = select(wins, square, most);
      }
      const Root<Real> length(plus_square(Real(0), peak));
      const C phase = length.divide(conjugate(peak));
      BATCHLA_KEEP_ROLLED
      for (int i = 0; i < w_.n; ++i) {
        const C y = select(place == Index(i), C(length.value), element(i, j) * phase);
        visit(kReal ? select(is_second(j), conjugate(y), y) : y, i, j);
      }
    });
  }

 private:
  // The vectors of H lie transposed below its subdiagonal. The last of those rows is free after.
  BATCHLA_INLINE T& x(int i, int j) const { return w_.h(j + 2, i); }
  BATCHLA_INLINE T& free_row(int j) const { return x(j, w_.n - 1); }

  BATCHLA_INLINE Mask is_first(int j) const { return w_.imaginary(j) > Real(0); }
  BATCHLA_INLINE Mask is_second(int j) const { return Real(0) > w_.imaginary(j); }

  // Both columns of a pair give its first vector.
  BATCHLA_INLINE C element(int i, int j) const {
    if constexpr (kReal) {
      const T own = w_.z(i, j);
      return select(is_second(j), C(w_.z(i, larger(j - 1, 0)), own),
                    C(own, load_if(is_first(j), w_.z(i, smaller(j + 1, w_.n - 1)))));
    } else {
      return w_.z(i, j);
    }
  }

  // Solves (H - value) x = 0 for the x that ends at row j. A pair's second member finds both parts.
  // A pivot is kept from being tiny, and x is scaled down as it grows, so nothing can overflow.
  BATCHLA_INLINE void substitute(int j) const {
    const Real floor = Work::kSingle ? 0x1p-70 : 0x1p-700,
               ceiling = Work::kSingle ? 0x1p20 : 0x1p100;
    const Mask never = Real(0) > Real(0);
    const Mask is_pair = kReal ? is_second(j) : never, is_own = !(kReal ? is_first(j) : never);
    if (!any(is_own)) return;
    const C value = kReal ? conjugate(w_.value(j)) : w_.value(j);
    const Real least_pivot = maximum(Real(2 * kRoundoff<T>) * magnitude(value), floor);

    const auto known = [&](int k) {
      if constexpr (kReal) {
        return select(is_pair, C(load_if(is_pair, x(k, j - 1)), x(k, j)), C(x(k, j)));
      } else {
        return x(k, j);
      }
    };
    const auto keep = [&](int k, C y) {
      if constexpr (kReal) {
        store_if(is_pair, x(k, j - 1), y.re),
            store_if(is_own, x(k, j), select(is_pair, y.im, y.re));
      } else {
        x(k, j) = y;
      }
    };
    const auto minus_term = [](C sum, T factor, C y) {
      if constexpr (kReal) {
        return plus_multiple(sum, y, -factor);
      } else {
        return minus_product(sum, y, factor);
      }
    };
    C last = select(is_pair, C(Real(0), Real(1)), C(1)), latest = last;
    const auto remainder = [&](int row, int first) {
      C sum = minus_term(C(0), w_.h(row, j), last);
      for (int k = first; k < j; ++k) sum = minus_term(sum, w_.h(row, k), known(k));
      return sum;
    };

    // pivot x(i) + next x(i + 1) = rest. A block's lower row leaves one for its upper row.
    struct Equation {
      C pivot, next, rest;
    };
    Equation held{C(Real(0), -value.im), C(w_.h(larger(j - 1, 0), j)), C(0)};
    BATCHLA_KEEP_ROLLED
    for (int i = j - 1; i >= 0; --i) {
      const C diagonal = C(w_.h(i, i)) - value;
      C pivot = diagonal, rest = remainder(i, i + 1);
      if constexpr (kReal) {
        const Mask is_upper = is_first(i), is_lower = is_second(i);
        pivot = select(is_upper, held.pivot, pivot);
        rest = select(is_upper, minus_product(held.rest, held.next, latest), rest);
        if (any(is_lower)) {
          Equation other{C(w_.h(i, i - 1)), diagonal, rest};
          held = {diagonal, C(w_.h(i - 1, i)), remainder(i - 1, i + 1)};
          const Mask swaps = magnitude(other.pivot) > magnitude(held.pivot);
          swap_if(swaps, held.pivot, other.pivot), swap_if(swaps, held.next, other.next);
          swap_if(swaps, held.rest, other.rest);
          const C multiplier = pivot_divisor(held.pivot).finite(other.pivot);
          pivot = select(is_lower, minus_product(other.next, multiplier, held.next), pivot);
          rest = select(is_lower, minus_product(other.rest, multiplier, held.rest), rest);
        }
      }
      pivot = select(least_pivot > magnitude(pivot), C(least_pivot), pivot);
      latest = Divisor<C>(pivot).finite(rest);
      const Mask is_large = largest_part(latest) > ceiling;
      if (any(is_large)) {
        const Real scale = select(is_large, binade(latest).scale, Real(1));
        latest = latest * scale, last = last * scale, held.rest = held.rest * scale;
        BATCHLA_KEEP_ROLLED
        for (int k = i + 1; k < j; ++k) keep(k, known(k) * scale);
      }
      keep(i, latest);
    }
    store_if(is_own, x(j, j), T(last.re + last.im));
  }

  const Work& w_;
};

}  // namespace batchla::eig
