// The algebra with its matrices in scratch memory, of any size. See algebra.hpp.
//
// Trips to memory take most of its time, so it copies no square to make it a factor. Both then have
// one *buffer*, until the square is written and moves to another.
#pragma once

#include "batchla/algorithms/polynomial/algebra.hpp"

namespace batchla::polynomial {

// The scratch memory has this many rows of n elements: the lines, and a buffer for each factor,
// each square and one product.
BATCHLA_INLINE constexpr int scratch_rows(int routine, int n) {
  return kLines +
         n * (routine == kPolar || routine == kNearestRotation ? 5 : 5 * parts_of(routine) + 1);
}

// `Workers` are the threads. They have the loops, `sync`, `multiply`, and `leads` for one.
template <class T, int Routine, class Workers>
class InMemory {
  using Real = RealOf<T>;
  static constexpr int kParts = parts_of(Routine);

 public:
  using Element = T;

  struct Square {
    T* values;
    unsigned buffer;  // As a set with one bit.
    BATCHLA_INLINE T& operator[](At at) const { return values[at.offset]; }
  };

  BATCHLA_INLINE InMemory(Workers& workers, const Call& call, int64 index, T* scratch)
      : workers_(workers), call_(call), index_(index), scratch_(scratch) {}

  BATCHLA_INLINE int order() const { return n_; }
  BATCHLA_INLINE void reserve(Square& x) { x = unused(), squares_ |= x.buffer; }

  BATCHLA_INLINE void report(int info) const {
    if (workers_.leads()) call_.report(index_, info);
  }

  BATCHLA_INLINE void load(Square& x, int slot) {
    const Strided<T> source = call_.matrix<T>(slot, index_);
    fill(x, [source](At at) { return source(at.i, at.j); });
  }

  template <class Entry>
  BATCHLA_INLINE void store(int slot, Entry entry) const {
    const Strided<T> result = call_.matrix<T>(slot, index_);
    workers_.copy(entry, [result](At at, T x) { result(at.i, at.j) = x; });
  }

  template <class Visit>
  BATCHLA_INLINE void each(Visit visit) const {
    workers_.each(visit);
  }

  template <class Visit>
  BATCHLA_INLINE void each_diagonal(Visit visit) const {
    workers_.each_diagonal(visit);
  }

  template <class Entry>
  BATCHLA_INLINE void fill(Square& x, Entry entry) {
    const Square to = x.buffer & of_factors() ? unused() : x;
    write(to, entry), move(x, to);
  }

  template <class Term>
  BATCHLA_INLINE Real sum(Term term) const {
    return workers_.sum(term);
  }

  template <class Term>
  BATCHLA_INLINE Real largest(Term term) const {
    return workers_.largest(term);
  }

  template <class Writes>
  BATCHLA_INLINE void share(Writes writes) const {
    workers_.sync(), writes(), workers_.sync();
  }

  template <bool Adjoint = false, class Entry>
  BATCHLA_INLINE void set_left(int part, Entry entry) {
    set_factor(part, entry);
    is_adjoint_ = Adjoint;
  }

  template <class Entry>
  BATCHLA_INLINE void set_right(int part, Entry entry) {
    set_factor(kParts + part, entry);
  }

  BATCHLA_INLINE T right(int i, int j) const { return factors_[kParts].values[i * n_ + j]; }
  BATCHLA_INLINE T& line(int which, int i) const { return scratch_[which * n_ + i]; }
  static BATCHLA_INLINE bool needs(bool mask) { return mask; }

  template <class Start>
  BATCHLA_INLINE void set_product(Square& x, Start start, bool wanted, int left_part = 0,
                                  int right_part = 0) {
    if (!wanted) return fill(x, start);
    multiply(x, left_part, right_part, [&](At at, T sum) { return start(at) + sum; });
  }

  template <class Start>
  BATCHLA_INLINE void set_gram(Square& x, Start start, bool wanted) {
    factors_[0] = factors_[kParts], is_adjoint_ = true;
    set_product(x, start, wanted);
  }

  BATCHLA_INLINE void add_multiple_of_product(Square& x, Real factor, Square&, bool wanted) {
    if (!wanted) return;
    multiply(x, 0, 0, [&](At at, T sum) { return plus_multiple(x[at], sum, factor); });
  }

 private:
  BATCHLA_INLINE unsigned of_factors() const {
    unsigned buffers = 0;
    BATCHLA_UNROLL
    for (const Square& factor : factors_) buffers |= factor.buffer;
    return buffers;
  }

  BATCHLA_INLINE Square unused() const {
    Square x{scratch_ + kLines * n_, 1};
    BATCHLA_KEEP_ROLLED
    while (x.buffer & (squares_ | of_factors())) x.values += int64(n_) * n_, x.buffer *= 2;
    return x;
  }

  BATCHLA_INLINE void move(Square& x, Square to) {
    squares_ = (squares_ & ~x.buffer) | to.buffer, x = to;
  }

  template <class Entry>
  BATCHLA_INLINE void write(Square to, Entry entry) const {
    workers_.copy(entry, [to](At at, T value) { to[at] = value; });
  }

  BATCHLA_INLINE void set_factor(int which, Entries<Square> entry) { factors_[which] = entry.x; }

  template <class Entry>
  BATCHLA_INLINE void set_factor(int which, Entry entry) {
    factors_[which] = {}, factors_[which] = unused();
    write(factors_[which], entry);
  }

  // x[at] = finish(at, the product's element)
  template <class Finish>
  BATCHLA_INLINE void multiply(Square& x, int left_part, int right_part, Finish finish) {
    const Square to = unused();
    workers_.multiply(to.values, factors_[left_part].values, is_adjoint_,
                      factors_[kParts + right_part].values, finish);
    move(x, to);
  }

  Workers& workers_;
  const Call& call_;
  const int64 index_;
  T* const scratch_;
  const int n_ = call_.operands[kA].rows;
  Square factors_[2 * kParts] = {};
  unsigned squares_ = 0;  // The set of their buffers.
  bool is_adjoint_ = false;
};

}  // namespace batchla::polynomial
