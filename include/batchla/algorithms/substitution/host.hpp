// Solves from a triangle or a Cholesky factor, for few right-hand sides, with one matrix at a time
// in a CPU's vectors.
//
// A triangle that lies by rows is read where it is, a few rows at a time. Its own system takes
// their inner products with the solution, and its transpose's subtracts their multiples. One
// that lies by neither rows nor columns is copied first.
#pragma once

#include "batchla/cpu/limits.hpp"
#include "batchla/cpu/rows.hpp"
#include "batchla/cpu/transpose.hpp"
#include "batchla/math/divisor.hpp"
#include "batchla/passes/pass.hpp"

namespace batchla::cpu {

template <class T>
__attribute__((noinline)) int info_of_triangle(const Call& call, int64 index) {
  const MatrixPart<T> p{call, index, {}, {}};
  const auto a = p.entries();
  FiniteProbe<RealOf<T>> probe;
  p.each(kA, [&](int64 i, int64 j) { probe.show(a(i, j)); });
  if (!probe.all_finite() && !call.has(kPrior)) return kNotFinite;
  for (int k = 0; k < call.operands[kA].rows; ++k) {
    if (is_zero(a(k, k))) return k + 1;
  }
  return 0;
}

template <class T>
class RowSubstitution {
  using Real = RealOf<T>;
  using Parts = Pack<Real>;
  static constexpr int kRows = 4, kItems = sizeof(Parts) / sizeof(T);

 public:
  // The call's kWork has `row_substitution_bytes`.
  explicit RowSubstitution(const Call& call) : call_(call) {}

  // Any fault in a triangle leaves a solution that is not finite. So only then is it looked for.
  void run(int64 index) {
    const MatrixPart<T> p{call_, index, {}, {}};
    const int cols = call_.operands[kB].cols, flags = call_.flags;
    T* const solutions = reinterpret_cast<T*>(call_.operands[kWork].data);
    const bool is_turned = take_triangle(p.at(kA), solutions + n_ * cols);
    const Strided<T> b = p.at(kB);
    FiniteProbe<Real> probe;
    for (int j = 0; j < cols; ++j) {
      // A system with a conjugate matrix is the conjugate of one without.
      T* const x = solutions + j * n_;
      for (int i = 0; i < n_; ++i) x[i] = conjugate_if(flags & kConjugate, b(i, j));
      is_turned ? solve<true>(x) : solve<false>(x);
      if (flags & kHermitian) {
        for (int i = 0; i < n_; ++i) x[i] = conjugate(x[i]);
        is_turned ? solve<false>(x) : solve<true>(x);
      }
      for (int i = 0; i < n_; ++i) probe.show(x[i]);
    }
    const int prior = call_.prior(index);
    const int info = prior || probe.all_finite() ? prior : info_of_triangle<T>(call_, index);
    const bool flips = bool(flags & kConjugate) != bool(flags & kHermitian);
    p.fill(kX, [&](int64 i, int64 j) {
      return info ? not_a_number<T>() : conjugate_if(flips, solutions[j * n_ + i]);
    });
    call_.report(index, info);
  }

 private:
  // Returns whether the rows that it then has are the triangle's columns.
  bool take_triangle(Strided<T> a, T* room) {
    const bool is_turned = a.col_stride != sizeof(T) && !copies_triangle(call_.operands[kA]);
    is_upper_ = bool(call_.flags & kUpper) != is_turned, a_ = is_turned ? a.transposed() : a;
    if (!copies_triangle(call_.operands[kA])) return is_turned;
    a_ = {reinterpret_cast<char*>(room), int64(n_ * sizeof(T)), sizeof(T)};
    for (int i = 0; i < n_; ++i) {
      for (int j = is_upper_ ? i : 0; j < (is_upper_ ? n_ : i + 1); ++j) a_(i, j) = a(i, j);
    }
    return false;
  }

  // The block of rows that is not whole is the one with the fewest elements.
  template <bool Transposed>
  void solve(T* x) const {
    const bool backwards = is_upper_ != Transposed;
    const int blocks = ceil_div(n_, kRows), origin = is_upper_ ? 0 : n_ - blocks * kRows;
    for (int step = 0; step < blocks; ++step) {
      const int start = origin + (backwards ? blocks - 1 - step : step) * kRows;
      const int top = larger(start, 0), end = smaller(start + kRows, n_);
      const int first = is_upper_ ? end : 0, last = is_upper_ ? n_ : top;
      if (!Transposed && first < last) subtract_inner_products(x, top, first, last, backwards);
      solve_corner<Transposed>(x, backwards ? end - 1 : top, backwards ? -1 : 1, end - top);
      if (Transposed && first < last) subtract_multiples(x, top, first, last, backwards);
    }
  }

  // For up to `kRows` unknowns, which stay in registers.
  template <bool Transposed>
  BATCHLA_INLINE void solve_corner(T* x, int first, int step, int count) const {
    T known[kRows];
#pragma GCC unroll 4
    for (int d = 0; d < kRows; ++d) {
      if (d == count) return;
      const int i = first + d * step;
      T sum = x[i];
      for (int e = 0; e < d; ++e) {
        const int k = first + e * step;
        sum = minus_product(sum, Transposed ? a_(k, i) : a_(i, k), known[e]);
      }
      x[i] = known[d] =
          call_.flags & kUnitDiagonal ? sum : Divisor<T>(nan_if_infinite(a_(i, i)))(sum);
    }
  }

  // Calls `visit(column, how many numbers, each row's)`, and prefetches the rows that come next.
  template <class Visit>
  BATCHLA_INLINE void each_piece(int top, int first, int last, bool backwards, Visit visit) const {
    const int64 ahead = (backwards ? -2 : 2) * kRows * a_.row_stride;
    const auto take = [&](int j, int items) {
      const int count = items * sizeof(T) / sizeof(Real);
      Parts rows[kRows];
      for (int r = 0; r < kRows; ++r) {
        const char* const from = a_.from(top + r).data + j * sizeof(T);
        rows[r] = load_first<Real>(from, count), __builtin_prefetch(from + ahead);
      }
      visit(j, count, rows);
    };
    for (; first + kItems <= last; first += kItems) take(first, kItems);
    if (first < last) take(first, last - first);
  }

  // Of complex numbers that lie as pairs, i times each.
  static BATCHLA_INLINE Parts turned(Parts x) {
    Parts signs;
    for (int lane = 0; lane < Parts::kLanes; ++lane) set_lane(signs, lane, Real(lane % 2 ? 1 : -1));
    return Parts(exchange_neighbours(x.values)) * signs;
  }

  // With c the conjugate of x, a x has the parts a . c and a . i c, as real vectors.
  void subtract_inner_products(T* x, int top, int first, int last, bool backwards) const {
    Parts real[kRows] = {}, imaginary[kRows] = {};
    each_piece(top, first, last, backwards, [&](int j, int count, const Parts* rows) {
      Parts known = load_first<Real>(x + j, count), swapped;
      if constexpr (Traits<T>::kComplex)
        swapped = Parts(exchange_neighbours(known.values)), known = -turned(swapped);
      for (int r = 0; r < kRows; ++r) {
        real[r] = multiply_add(rows[r], known, real[r]);
        if constexpr (Traits<T>::kComplex)
          imaginary[r] = multiply_add(rows[r], swapped, imaginary[r]);
      }
    });
    for (int r = 0; r < kRows; ++r) {
      T sum = over_lanes(real[r], std::plus());
      if constexpr (Traits<T>::kComplex) sum.im = over_lanes(imaginary[r], std::plus());
      x[top + r] = x[top + r] - sum;
    }
  }

  void subtract_multiples(T* x, int top, int first, int last, bool backwards) const {
    T known[kRows];
    for (int r = 0; r < kRows; ++r) known[r] = x[top + r];
    each_piece(top, first, last, backwards, [&](int j, int count, const Parts* rows) {
      Parts y = load_first<Real>(x + j, count);
      for (int r = 0; r < kRows; ++r) {
        y = minus_product(y, rows[r], Parts(real_part(known[r])));
        if constexpr (Traits<T>::kComplex)
          y = minus_product(y, turned(rows[r]), Parts(known[r].im));
      }
      store_first(x + j, y, count);
    });
  }

  const Call& call_;
  const int n_ = call_.operands[kA].rows;
  Strided<T> a_;
  bool is_upper_;
};

}  // namespace batchla::cpu
