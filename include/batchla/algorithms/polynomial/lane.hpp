// The algebra with one matrix in each lane. See algebra.hpp.
#pragma once

#include "batchla/algorithms/polynomial/run.hpp"
#include "batchla/math/matrix.hpp"

namespace batchla::lane {

using polynomial::At;

template <class T, int Parts, class Operands, class Order>
class Algebra : public polynomial::ProductsInPlace<Algebra<T, Parts, Operands, Order>> {
  using Real = RealOf<T>;
  using Mask = MaskOf<T>;

 public:
  using Element = T;

  struct Square : Matrix<T, Order, Order> {
    BATCHLA_INLINE T& operator[](At at) { return this->values[at.offset]; }
    BATCHLA_INLINE const T& operator[](At at) const { return this->values[at.offset]; }
  };

  BATCHLA_INLINE Algebra(const Operands& operands, Order n) : operands_(operands), n_(n) {}

  BATCHLA_INLINE int order() const { return n_; }
  BATCHLA_INLINE void reserve(Square& x) const { x.rows = x.cols = n_; }
  BATCHLA_INLINE void report(IndexOf<T> info) const { operands_.report(info); }

  BATCHLA_INLINE void load(Square& x, int slot) const {
    const auto source = operands_.values(slot);
    if constexpr (kOnDevice) {
      fill(x, [&](At at) { return source.template load<T>(at.i, at.j); });
    } else {
      source.load_all(x);
    }
  }

  template <class Entry>
  BATCHLA_INLINE void store(int slot, Entry entry) {
    const auto result = operands_.values(slot);
    if constexpr (kOnDevice) {
      each([&](At at) { result.store(entry(at), at.i, at.j); });
    } else {
      reserve(left_[0]), fill(left_[0], entry);
      result.store_rows(left_[0], n_);
    }
  }

  template <class Visit>
  BATCHLA_INLINE void each(Visit visit) const {
    BATCHLA_UNROLL
    for (int i = 0; i < n_; ++i) {
      BATCHLA_UNROLL
      for (int j = 0; j < n_; ++j) visit(place(i, j));
    }
  }

  template <class Visit>
  BATCHLA_INLINE void each_diagonal(Visit visit) const {
    BATCHLA_UNROLL
    for (int i = 0; i < n_; ++i) visit(place(i, i));
  }

  template <class Entry>
  BATCHLA_INLINE void fill(Square& x, Entry entry) const {
    each([&](At at) { x[at] = entry(at); });
  }

  template <class Term>
  BATCHLA_INLINE Real sum(Term term) const {
    return fold(term, [](Real x, Real y) { return x + y; });
  }

  template <class Term>
  BATCHLA_INLINE Real largest(Term term) const {
    return fold(term, [](Real x, Real y) { return maximum(x, y); });
  }

  template <class Writes>
  static BATCHLA_INLINE void share(Writes writes) {
    writes();
  }

  template <bool Adjoint = false, class Entry>
  BATCHLA_INLINE void set_left(int part, Entry entry) {
    if constexpr (!Adjoint) return fill(left_[part], entry);
    each([&](At at) { left_[part][place(at.j, at.i)] = conjugate(entry(at)); });
  }

  template <class Entry>
  BATCHLA_INLINE void set_right(int part, Entry entry) {
    fill(right_[part], entry);
  }

  BATCHLA_INLINE T right(int i, int j) const { return right_[0][place(i, j)]; }
  BATCHLA_INLINE T& line(int which, int i) { return lines_[which][i]; }
  static BATCHLA_INLINE bool needs(Mask mask) { return any(mask); }

  BATCHLA_INLINE void add_product(Square& x, Mask wanted, int left_part, int right_part) const {
    add_sums<false>(
        x, wanted, [&](int i, int k) { return left_[left_part][place(i, k)]; }, right_[right_part]);
  }

  BATCHLA_INLINE void add_gram(Square& x, Mask wanted) const {
    add_sums<true>(x, wanted, [&](int i, int k) { return conjugate(right(k, i)); }, right_[0]);
    each([&](At at) {
      if (at.i < at.j) x[at] = conjugate(x[place(at.j, at.i)]);
      if (at.diagonal) x[at] = real_part(x[at]);
    });
  }

 private:
  BATCHLA_INLINE At place(int i, int j) const { return {i * n_.stride() + j, i, j, i == j}; }

  // A CPU has registers for the sums of a few rows and columns. With `Lower`, those that lie above
  // the diagonal are left out, or on a GPU dropped by the compiler.
  template <bool Lower, class Left>
  BATCHLA_INLINE void add_sums(Square& x, Mask wanted, Left left, const Square& right) const {
    constexpr int kRows = kOnDevice ? 1 : Traits<T>::kComplex ? 2 : 3;
    constexpr int kCols = kOnDevice ? Order::kMax : smaller(Order::kMax, 4);
    if (!any(wanted)) return;
    BATCHLA_UNROLL
    for (int top = 0; top < n_; top += kRows) {
      for (int first = 0; first < n_ && !(Lower && first >= top + kRows); first += kCols) {
        const auto row = [&](int r) { return smaller(top + r, n_ - 1); };
        const auto col = [&](int c) { return smaller(first + c, n_ - 1); };
        Matrix<T, Fixed<kRows>, Fixed<kCols>> sums;
        sums.each([&](T& sum, int r, int c) { sum = x[place(row(r), col(c))]; });
        BATCHLA_UNROLL
        for (int k = 0; k < n_; ++k) {
          sums.each([&](T& sum, int r, int c) {
            sum = plus_product(sum, left(row(r), k), right[place(k, col(c))]);
          });
        }
        sums.each([&](T sum, int r, int c) {
          T& old = x[place(row(r), col(c))];
          old = select(wanted, sum, old);
        });
      }
    }
  }

  // Row by row, so that a CPU has several chains to work on.
  template <class Term, class Combine>
  BATCHLA_INLINE Real fold(Term term, Combine combine) const {
    Real total = 0;
    BATCHLA_UNROLL
    for (int i = 0; i < n_; ++i) {
      Real own = term(place(i, 0));
      BATCHLA_UNROLL
      for (int j = 1; j < n_; ++j) own = combine(own, term(place(i, j)));
      total = combine(total, own);
    }
    return total;
  }

  const Operands& operands_;
  const Order n_;
  Square left_[Parts], right_[Parts];
  T lines_[polynomial::kLines][Order::kMax] = {};
};

// `operands` reads and writes one matrix in each lane.
template <class T, int Routine, class Operands, class Order>
BATCHLA_INLINE void run_polynomial(const Operands& operands, Order n) {
  Algebra<T, parts_of(Routine), Operands, Order> algebra(operands, n);
  polynomial::run<Routine>(algebra);
}

}  // namespace batchla::lane
