// The algebra with a matrix in a team's registers. See algebra.hpp.
//
// A thread may have places past the matrix's end. They are worked on like the others, but no sum
// has a term from them.
#pragma once

#include "batchla/algorithms/polynomial/blocking.cuh"
#include "batchla/simt/subgroups.cuh"

namespace batchla::team {

using polynomial::At;

template <class T, gpu::Spec S>
class Algebra : public polynomial::ProductsInPlace<Algebra<T, S>> {
  using G = gpu::Group<S>;
  using Real = RealOf<T>;
  using Factor = gpu::SharedFactor<T, S>;
  static constexpr int kN = S.cols, kParts = parts_of(S.routine);
  static constexpr gpu::Blocking kB{S};
  static constexpr gpu::TeamAlgebraLayout kLayout{S};

 public:
  using Element = T;
  using Square = gpu::OwnBlock<T, S>;

  BATCHLA_INLINE Algebra(G group, const Call& call) : group_(group), call_(call) {}

  static BATCHLA_INLINE int order() { return kN; }
  static BATCHLA_INLINE void reserve(Square&) {}
  BATCHLA_INLINE void report(int info) const { position().report(info); }

  BATCHLA_INLINE void load(Square& x, int slot) const {
    const Strided<T> source = own_part(slot);
    fill(x, [&](At at) { return exists(at) ? element(source, at) : T(0); });
  }

  template <class Entry>
  BATCHLA_INLINE void store(int slot, Entry entry) const {
    if (!position().live) return;
    const Strided<T> result = own_part(slot);
    each([&](At at) {
      if (exists(at)) element(result, at) = entry(at);
    });
  }

  template <class Visit>
  BATCHLA_INLINE void each(Visit visit) const {
    Square::each(group_, visit);
  }

  template <class Visit>
  BATCHLA_INLINE void each_diagonal(Visit visit) const {
    if (!place(0, 0).diagonal) return;
    BATCHLA_UNROLL
    for (int r = 0; r < kB.own; ++r) visit(place(r, r));
  }

  template <class Entry>
  BATCHLA_INLINE void fill(Square& x, Entry entry) const {
    each([&](At at) { x[at] = entry(at); });
  }

  template <class Term>
  BATCHLA_INLINE Real sum(Term term) {
    Real own = 0;
    each([&](At at) { own += exists(at) ? term(at) : 0; });
    return subgroups_.template total<G::kMembers>(own);
  }

  template <class Term>
  BATCHLA_INLINE Real largest(Term term) {
    Real own = 0;
    each([&](At at) { own = maximum<Real>(own, exists(at) ? term(at) : 0); });
    return subgroups_.template largest<G::kMembers>(own);
  }

  template <class Writes>
  static BATCHLA_INLINE void share(Writes writes) {
    G::sync(), writes(), G::sync();
  }

  template <bool Adjoint = false, class Entry>
  BATCHLA_INLINE void set_left(int part, Entry entry) const {
    if constexpr (Adjoint) {
      write_rows(factor(part), [&](At at) { return conjugate(entry(at)); });
    } else {
      BATCHLA_UNROLL
      for (int c = 0; c < kB.own; ++c) {
        factor(part).write(place(0, c).j, Square::row_thread(group_),
                           [&](int r) { return entry(place(r, c)); });
      }
    }
  }

  template <class Entry>
  BATCHLA_INLINE void set_right(int part, Entry entry) const {
    write_rows(factor(kParts + part), entry);
  }

  BATCHLA_INLINE T right(int i, int j) const { return factor(kParts)(i, j); }

  BATCHLA_INLINE T& line(int which, int i) const {
    return memory()[2 * kParts * kLayout.factor + which * kB.extent() + i];
  }

  static BATCHLA_INLINE bool needs(bool mask) {
    return S.warps > 1 ? mask : __any_sync(gpu::kAllLanes, mask);
  }

  BATCHLA_INLINE void add_product(Square& x, bool wanted, int left_part, int right_part) const {
    if (wanted) x.template add_product<kN>(group_, factor(left_part), factor(kParts + right_part));
  }

  BATCHLA_INLINE void add_gram(Square& x, bool wanted) const {
    if (wanted) x.template add_product<kN, true>(group_, factor(kParts), factor(kParts));
    // Fused multiply-adds leave a complex product a roundoff from Hermitian. That would turn an
    // iterate the same way in each step, by more in all than the few roundoffs of a small matrix.
    if constexpr (Traits<T>::kComplex && kN <= 32) {
      share([&] { set_right(0, polynomial::entries(x)); });
      fill(x, [&](At at) { return hermitian_mean(x[at], right(at.j, at.i)); });
    }
  }

 private:
  BATCHLA_INLINE gpu::Position<S> position() const { return {group_, call_}; }
  BATCHLA_INLINE At place(int r, int c) const { return Square::place(group_, r, c); }

  static BATCHLA_INLINE bool exists(At at) {
    const auto holds = [](int own, int index) { return (own + 1) * kB.side <= kN || index < kN; };
    return holds(at.offset / kB.own, at.i) && holds(at.offset % kB.own, at.j);
  }

  // From the thread's first element on, so that all threads share the offsets of the others.
  BATCHLA_INLINE Strided<T> own_part(int slot) const {
    return position().template at<T>(slot).from(place(0, 0).i, place(0, 0).j);
  }

  static BATCHLA_INLINE T& element(Strided<T> own, At at) {
    return own(at.offset / kB.own * kB.side, at.offset % kB.own * kB.side);
  }

  BATCHLA_INLINE T* memory() const {
    constexpr int kBytes = kLayout.team_stride * sizeof(T);
    return reinterpret_cast<T*>(group_.template shared<char>(kLayout.teams) +
                                group_.team() * kBytes);
  }

  BATCHLA_INLINE Factor factor(int which) const {
    return Factor(memory() + which * kLayout.factor);
  }

  template <class Entry>
  BATCHLA_INLINE void write_rows(Factor to, Entry entry) const {
    BATCHLA_UNROLL
    for (int r = 0; r < kB.own; ++r) {
      to.write(place(r, 0).i, Square::col_thread(group_),
               [&](int c) { return entry(place(r, c)); });
    }
  }

  const G group_;
  const Call& call_;
  gpu::Subgroups<S> subgroups_{group_, kLayout.reductions};
};

}  // namespace batchla::team
