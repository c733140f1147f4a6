// The algebra with its matrices in scratch memory, of any size. See algebra.hpp.
#pragma once

#include "batchla/algorithms/polynomial/algebra.hpp"

namespace batchla::polynomial {

// The scratch memory has this many rows of n elements: the lines, the factors, and the squares.
BATCHLA_INLINE constexpr int scratch_rows(int routine, int n) {
  return kLines +
         n * (routine == kPolar || routine == kNearestRotation ? 4 : 5 * parts_of(routine));
}

// `Workers` are the threads. They have the loops, `sync`, `add_product`, and `leads` for one.
template <class T, int Routine, class Workers>
class InMemory {
  using Real = RealOf<T>;
  static constexpr int kParts = parts_of(Routine);

 public:
  using Element = T;

  struct Square {
    T* values;
    BATCHLA_INLINE T& operator[](At at) const { return values[at.offset]; }
  };

  BATCHLA_INLINE InMemory(Workers& workers, const Call& call, int64 index, T* scratch)
      : workers_(workers), call_(call), index_(index), scratch_(scratch) {}

  BATCHLA_INLINE int order() const { return n_; }
  BATCHLA_INLINE void reserve(Square& x) { x = square(squares_++); }

  BATCHLA_INLINE void report(int info) const {
    if (workers_.leads()) call_.report(index_, info);
  }

  BATCHLA_INLINE void load(Square x, int slot) const {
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
  BATCHLA_INLINE void fill(Square x, Entry entry) const {
    workers_.copy(entry, [x](At at, T value) { x[at] = value; });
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
    fill(square(part), entry);
    is_adjoint_ = Adjoint;
  }

  template <class Entry>
  BATCHLA_INLINE void set_right(int part, Entry entry) const {
    fill(square(kParts + part), entry);
  }

  BATCHLA_INLINE T right(int i, int j) const { return square(kParts).values[i * n_ + j]; }
  BATCHLA_INLINE T& line(int which, int i) const { return scratch_[which * n_ + i]; }
  static BATCHLA_INLINE bool needs(bool mask) { return mask; }

  BATCHLA_INLINE void add_product(Square x, bool wanted, int left_part = 0,
                                  int right_part = 0) const {
    if (!wanted) return;
    const T *left = square(left_part).values, *right = square(kParts + right_part).values;
    workers_.add_product(x.values, left, is_adjoint_, right);
  }

  BATCHLA_INLINE void add_gram(Square x, bool wanted) const {
    if (wanted) workers_.add_product(x.values, square(kParts).values, true, square(kParts).values);
  }

 private:
  BATCHLA_INLINE Square square(int which) const {
    return {scratch_ + (kLines + int64(which) * n_) * n_};
  }

  Workers& workers_;
  const Call& call_;
  const int64 index_;
  T* const scratch_;
  const int n_ = call_.operands[kA].rows;
  int squares_ = 2 * kParts;
  bool is_adjoint_ = false;
};

}  // namespace batchla::polynomial
