// The algorithms in this folder are made of products and elementwise steps on square matrices. Each
// is written once, for an *algebra*, which knows where a matrix is held and which threads share it.
//
//   Square                       a matrix, whose elements are `x[at]` once it is `reserve`d
//   load(x, slot), store(slot, entry), report(info)
//   fill(x, entry)               x[at] = entry(at), which may read any square at that place
//   each(visit), each_diagonal(visit)
//                                which may write a square only if it is no factor
//   sum(term), largest(term)     over all places. Every thread gets the same bits.
//   share(writes)                calls `writes`, which alone may set the factors and the lines
//   set_left<Adjoint>(part, entry), set_right(part, entry)
//   right(i, j), line(which, i)  what was shared, for any thread to read
//   set_product(x, start, wanted, left_part, right_part)
//                                x[at] = start(at), plus the factors' product where it is wanted
//   set_gram(x, start, wanted)   the same for right^H right. It may overwrite the factors.
//   add_multiple_of_product(x, factor, spare, wanted)
//                                adds the product only once its sums are whole, and spoils `spare`
//   needs(mask)                  whether any matrix that runs in step with this one needs a step
//
// A matrix's bits must not depend on its neighbours, so a step that only they need leaves it alone.
#pragma once

#include "batchla/math/divisor.hpp"
#include "batchla/math/root.hpp"

namespace batchla::polynomial {

constexpr int kLines = 3;

// A place in a matrix. Only the algebra knows what `offset` counts.
struct At {
  int offset, i, j;
  bool diagonal;
};

// Reads a square, wherever an `entry` is wanted.
template <class Square>
struct Entries {
  const Square& x;
  BATCHLA_INLINE auto operator()(At at) const { return x[at]; }
};

template <class Square>
BATCHLA_INLINE Entries<Square> entries(const Square& x) {
  return {x};
}

template <class T>
BATCHLA_INLINE auto zeros() {
  return [](At) { return T(0); };
}

// The products of an algebra that can only `add_product` or `add_gram` to a square in place.
template <class Algebra>
struct ProductsInPlace {
  template <class Square, class Start, class Mask>
  BATCHLA_INLINE void set_product(Square& x, Start start, Mask wanted, int left_part = 0,
                                  int right_part = 0) const {
    own().fill(x, start), own().add_product(x, wanted, left_part, right_part);
  }

  template <class Square, class Start, class Mask>
  BATCHLA_INLINE void set_gram(Square& x, Start start, Mask wanted) const {
    own().fill(x, start), own().add_gram(x, wanted);
  }

  template <class Square, class Real, class Mask>
  BATCHLA_INLINE void add_multiple_of_product(Square& x, Real factor, Square& spare,
                                              Mask wanted) const {
    set_product(spare, zeros<typename Algebra::Element>(), wanted);
    own().fill(x, [&](At at) { return plus_multiple(x[at], spare[at], factor); });
  }

 private:
  BATCHLA_INLINE const Algebra& own() const { return static_cast<const Algebra&>(*this); }
};

// The largest part of any element, and whether all are finite.
template <class Algebra>
struct NormScan {
  using Real = RealOf<typename Algebra::Element>;
  Real largest;
  MaskOf<Real> finite;

  BATCHLA_INLINE NormScan(Algebra& algebra, const typename Algebra::Square& a)
      : largest(algebra.largest([&](At at) { return largest_part(a[at]); })),
        finite(is_zero(algebra.sum([&](At at) { return magnitude(a[at] * Real(0)); }))) {}
};

// The square of Frobenius's norm.
template <class Algebra>
BATCHLA_INLINE auto squared_norm(Algebra& algebra, const typename Algebra::Square& x) {
  using Real = RealOf<typename Algebra::Element>;
  return algebra.sum([&](At at) { return plus_square(Real(0), x[at]); });
}

template <class Algebra>
BATCHLA_INLINE auto real_trace(Algebra& algebra, const typename Algebra::Square& x) {
  using Real = RealOf<typename Algebra::Element>;
  return algebra.sum([&](At at) { return at.diagonal ? real_part(x[at]) : Real(0); });
}

// Stores a result, or NaN. Adding zero clears the signs of zeros, which masked steps can change.
template <class Algebra, class Index, class Entry>
BATCHLA_INLINE void deliver(Algebra& algebra, int slot, Index info, Entry entry) {
  using T = typename Algebra::Element;
  algebra.store(slot,
                [&](At at) { return select(is_zero(info), entry(at) + T(0), not_a_number<T>()); });
}

}  // namespace batchla::polynomial
