// Takes a Hessenberg matrix to Schur's form by implicit QR steps.
//
// A complex matrix has Wilkinson's shift, and a real one Francis's double shift. Each step chases a
// bulge down the lowest block that is still coupled. Each peer has its own block and count of
// steps, so its bits do not depend on the others.
#pragma once

#include "batchla/algorithms/eig/similarity.hpp"
#include "batchla/math/corner.hpp"

namespace batchla::eig {

template <class Work>
class QrIteration {
  using T = typename Work::T;
  using Real = RealOf<T>;
  using Index = IndexOf<T>;
  using Mask = MaskOf<T>;
  static constexpr bool kReal = Work::kReal;
  static constexpr int kBulge = kReal ? 3 : 2;  // The rows of a reflector.
  // These count the steps since a value was last found.
  static constexpr int kExceptional = 10, kPatience = 16, kMostSteps = 300;

 public:
  // The size is that of the matrix's largest element, which is near 1.
  BATCHLA_INLINE QrIteration(const Work& work, Real size) : w_(work), size_(size) {}

  // Returns whether it converged. A real matrix then has its imaginary parts in the spare row.
  BATCHLA_INLINE Mask run() {
    Mask converged = !(Real(0) > Real(0));
    BATCHLA_KEEP_ROLLED
    while (find_block()) {
      chase_bulge();
      age_ = age_ + Index(1), wait_ = select(is_zero(wait_), Index(kExceptional), wait_) - Index(1);
      const Mask gives_up = age_ > Index(kMostSteps) && last_ > Index(0);
      converged = converged && !gives_up, last_ = select(gives_up, Index(0), last_);
    }
    if constexpr (kReal) standardize();
    return converged;
  }

 private:
  BATCHLA_INLINE Mask couples(int k) const { return !is_zero(w_.h(k, k - 1)); }

  // Ahues and Tisseur's test keeps the digits of a graded matrix's small values. A block that
  // stalls need only be backward stable.
  BATCHLA_INLINE Mask is_negligible(int k) const {
    const Real epsilon = 2 * kRoundoff<T>, floor = kLeastNormal<T> / kRoundoff<T>;
    const T upper = w_.h(k - 1, k - 1), lower = w_.h(k, k);
    const Real below = magnitude(w_.h(k, k - 1)), above = magnitude(w_.h(k - 1, k));
    const Real beside = epsilon * (magnitude(upper) + magnitude(lower));
    const Mask stalls = age_ > Index(kPatience) && Index(k) > first_;
    return !(below > select(stalls, maximum(beside, epsilon * size_), floor)) ||
           !(below > beside ||
             below * above > epsilon * magnitude(lower) * magnitude(upper - lower));
  }

  // Deflates, and returns whether any peer has a block left. One that has none gets a `last_` of 0.
  BATCHLA_INLINE bool find_block() {
    const auto is_open = [&](int k) { return !(Index(k) > last_); };
    w_.each(top_ + 1, bottom_ + 1,
            [&](int k) { store_if(is_open(k) && is_negligible(k), w_.h(k, k - 1), T(0)); });
    w_.team.sync();
    const Index found = last_where<Index>(w_.team, kBulge - 1, bottom_ + 1, [&](int k) {
      return is_open(k) && couples(k) && couples(kReal ? k - 1 : k);
    });
    const Mask is_new = last_ > found;
    age_ = select(is_new, Index(0), age_), wait_ = select(is_new, Index(kExceptional), wait_);
    last_ = maximum(found, Index(0)), bottom_ = w_.team.highest(last_);
    if (bottom_ == 0) return w_.team.sync(), false;
    first_ =
        last_where<Index>(w_.team, 1, bottom_, [&](int k) { return is_open(k) && !couples(k); });
    first_ = maximum(first_, Index(0));
    top_ = -w_.team.highest(-select(is_zero(last_), Index(bottom_), first_));
    return true;
  }

  // Has `read(k, x)` fill x for each peer's own k, which lies from `low` to `high` if it matters.
  template <int Count, class Read>
  BATCHLA_INLINE void gather(Index own, int low, int high, T (&x)[Count], Read read) const {
    if constexpr (kIsSingle<Mask>) {
      read(larger(own, low), x);
    } else {
      read(low, x);
      for (int k = low + 1; k <= high; ++k) {
        T y[Count];
        read(k, y);
        for (int e = 0; e < Count; ++e) x[e] = select(own == Index(k), y[e], x[e]);
      }
    }
  }

  // An exceptional shift breaks the symmetries on which the usual ones stall. No two are alike.
  BATCHLA_INLINE Complex<Real> shift() const {
    T x[5];
    gather(last_, top_ + kBulge - 1, bottom_, x, [&](int k, T* y) {
      y[0] = w_.h(k - 1, k - 1), y[1] = w_.h(k - 1, k), y[2] = w_.h(k, k - 1), y[3] = w_.h(k, k);
      y[4] = kReal ? w_.h(k - 1, k - kBulge + 1) : T(0);
    });
    const Real reach = magnitude(x[2]) + magnitude(x[4]);
    const Complex<Real> turn(Real(0.75) - Real(age_) * Real(1.0 / 64), Real(0.66));
    return select(is_zero(wait_), Complex<Real>(x[3]) + turn * reach,
                  Corner<T>(x[0], x[1], x[2], x[3]).nearer());
  }

  // A multiple of the block's first column of H - shift, and if it is real times H - conj(shift).
  BATCHLA_INLINE void first_column(T (&column)[kBulge]) const {
    const Complex<Real> s = shift();
    T x[kReal ? 5 : 2];
    gather(first_, top_, bottom_ - kBulge + 1, x, [&](int k, T* y) {
      y[0] = w_.h(k, k), y[1] = w_.h(k + 1, k);
      if constexpr (kReal)
        y[2] = w_.h(k, k + 1), y[3] = w_.h(k + 1, k + 1), y[4] = w_.h(k + 2, k + 1);
    });
    if constexpr (kReal) {
      const Real offset = x[0] - s.re;
      const Real scale = binade(magnitude(offset) + s.im + magnitude(x[1])).scale;
      const Real below = x[1] * scale;
      column[0] =
          plus_product(plus_product(below * x[2], offset, offset * scale), s.im, s.im * scale);
      column[1] = below * (offset + (x[3] - s.re)), column[2] = below * x[4];
    } else {
      column[0] = x[0] - s, column[1] = x[1];
    }
  }

  BATCHLA_INLINE void chase_bulge() const {
    T start[kBulge];
    first_column(start);
    w_.team.sync();
    BATCHLA_KEEP_ROLLED
    for (int k = top_; k + kBulge - 1 <= bottom_; ++k) move_bulge<kBulge>(k, start);
    if constexpr (kReal) move_bulge<2>(bottom_ - 1, start);
  }

  // For a peer whose block does not have row k, the reflector is the identity.
  template <int Rows>
  BATCHLA_INLINE void move_bulge(int k, const T (&start)[kBulge]) const {
    const Mask inside = last_ > Index(k), starts = inside && first_ == Index(k);
    const Mask goes_on = inside && Index(k) > first_;
    T v[Rows];
    BATCHLA_UNROLL
    for (int r = 0; r < Rows; ++r) {
      v[r] = select(starts, start[r], load_if(goes_on, w_.h(k + r, larger(k - 1, 0))));
    }
    const auto each_below = [&](auto visit) {
      BATCHLA_UNROLL
      for (int r = 1; r < Rows; ++r) visit(v[r]);
    };
    const Reflector<T> reflector(with_plain_zeros(v[0]), each_below, Alone());
    BATCHLA_UNROLL
    for (int r = 1; r < Rows; ++r) v[r] = reflector.tail(v[r]);

    reflect<false>(v, conjugate(reflector.tau), k, w_.has_z ? w_.n : bottom_ + 1,
                   [&](int j) { return &w_.h(k, j); });
    w_.team.sync();
    if (k > 0 && w_.team.member() == 0) {
      BATCHLA_UNROLL
      for (int r = 0; r < Rows; ++r) {
        store_if(goes_on, w_.h(k + r, k - 1), r ? T(0) : T(reflector.head));
      }
    }
    const int end = smaller(k + Rows, bottom_) + 1;
    reflect<true>(v, reflector.tau, w_.has_z ? 0 : top_, end + w_.has_z * w_.n,
                  [&](int i) { return (w_.has_z ? w_.row_among(i, end) : &w_.h(i, 0)) + k; });
    w_.team.sync();
  }

  // Reflects short parts of rows, or of columns. `line(i)` points to where each starts.
  template <bool OfRows, int Length, class Line>
  BATCHLA_INLINE void reflect(const T (&v)[Length], T tau, int first, int end, Line line) const {
    const int step = OfRows ? 1 : w_.n | 1;
    w_.each(first, end, [&](int i) {
      T* const x = line(i);
      T held[Length], sum = held[0] = x[0];
      BATCHLA_UNROLL
      for (int r = 1; r < Length; ++r) {
        sum = plus_inner(sum, conjugate_if(OfRows, v[r]), held[r] = x[r * step]);
      }
      sum = sum * tau, x[0] = held[0] - sum;
      BATCHLA_UNROLL
      for (int r = 1; r < Length; ++r)
        x[r * step] = minus_product(held[r], conjugate_if(OfRows, v[r]), sum);
    });
  }

  // Splits each block of 2 x 2 whose values are real, and gives the others their standard form.
  BATCHLA_INLINE void standardize() const {
    w_.each(0, w_.n, [&](int j) { w_.spare(j) = T(0); });
    w_.team.sync();
    BATCHLA_KEEP_ROLLED
    for (int k = 1; k < w_.n; ++k) {
      const Mask is_block = couples(k);
      if (!w_.team.any_peer(is_block)) continue;
      T &a = w_.h(k - 1, k - 1), &b = w_.h(k - 1, k), &c = w_.h(k, k - 1), &d = w_.h(k, k);
      const StandardCorner<Real> m(Corner<T>(a, b, c, d));
      w_.team.sync();
      if (w_.team.member() == 0) {
        const Mask is_pair = is_block && !is_zero(m.b) && !is_zero(m.c);
        const Real imaginary = square_root(magnitude(m.b)) * square_root(magnitude(m.c));
        store_if(is_block, a, m.a), store_if(is_block, b, m.b), store_if(is_block, d, m.d);
        c = select(is_pair, m.c, Real(0));
        store_if(is_pair, w_.spare(k - 1), imaginary), store_if(is_pair, w_.spare(k), -imaginary);
      }
      const auto rotate = [&](T& x, T& y) {
        const T turned = plus_product(m.cosine * x, m.sine, y);
        store_if(is_block, y, minus_product(m.cosine * y, m.sine, x)),
            store_if(is_block, x, turned);
      };
      if (w_.has_z) {
        w_.each(k + 1, w_.n, [&](int j) { rotate(w_.h(k - 1, j), w_.h(k, j)); });
        w_.each_row(0, k - 1, [&](T* row) { rotate(row[k - 1], row[k]); });
      }
      w_.team.sync();
    }
  }

  const Work& w_;
  const Real size_;
  // The peer's own block, and the rows that all the peers' blocks span.
  Index first_ = 0, last_ = w_.n - 1;
  int top_ = 0, bottom_ = w_.n - 1;
  Index age_ = 0, wait_ = kExceptional;
};

}  // namespace batchla::eig
