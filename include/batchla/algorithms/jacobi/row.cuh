// A thread's part of a row in one-sided Jacobi. A subgroup shares the row's `S.cols` elements, and
// its `S.width` right-hand sides, which are rotated with it but are no part of its length.
#pragma once

#include "batchla/algorithms/jacobi/layout.hpp"
#include "batchla/math/reflector.hpp"
#include "batchla/math/rotation.hpp"
#include "batchla/simt/subgroups.cuh"

namespace batchla::team {

template <class T, gpu::Spec S>
struct Row {
  using Real = RealOf<T>;
  using Subgroups = gpu::Subgroups<S>;
  static constexpr int kOwn = ceil_div(S.cols, S.splits), kAll = kOwn + ceil_div(S.width, S.splits);
  static constexpr int kPieceSize = gpu::kAlignment / sizeof(T),
                       kPieces = ceil_div(kAll, kPieceSize);

  struct alignas(gpu::kAlignment) Piece {
    T values[kPieceSize];
  };

  Piece pieces[kPieces];

  BATCHLA_INLINE T& operator[](int r) { return pieces[r / kPieceSize].values[r % kPieceSize]; }

  // In memory, a group's threads have their first pieces side by side, then their second.
  static BATCHLA_INLINE Row collect(const Piece* from) {
    Row row;
    BATCHLA_UNROLL
    for (int p = 0; p < kPieces; ++p) row.pieces[p] = from[p * S.group_threads()];
    return row;
  }

  BATCHLA_INLINE void post(Piece* to) const {
    BATCHLA_UNROLL
    for (int p = 0; p < kPieces; ++p) to[p * S.group_threads()] = pieces[p];
  }

  // Calls `visit(element, its column, whether it is of a right-hand side)`, up to these counts of
  // both.
  template <class Visit>
  BATCHLA_INLINE void each(const Subgroups& subgroups, int cols, int nrhs, Visit visit) {
    BATCHLA_UNROLL
    for (int r = 0; r < kAll; ++r) {
      const int j = (r < kOwn ? r : r - kOwn) * S.splits + subgroups.member();
      if (j < (r < kOwn ? cols : nrhs)) visit((*this)[r], j, r >= kOwn);
    }
  }

  BATCHLA_INLINE Real length(Subgroups& subgroups) {
    const auto each_own = [&](auto visit) {
      BATCHLA_UNROLL
      for (int r = 0; r < kOwn; ++r) visit((*this)[r]);
    };
    return length_of<T>(each_own, subgroups);
  }

  // That makes this row and the other orthogonal.
  BATCHLA_INLINE Rotation<T> rotation_with(Row& other, Subgroups& subgroups) {
    Real xx = 0, yy = 0;
    T xy = T(0);
    BATCHLA_UNROLL
    for (int r = 0; r < kOwn; ++r) {
      xx = plus_square(xx, (*this)[r]);
      yy = plus_square(yy, other[r]);
      xy = plus_inner(xy, (*this)[r], other[r]);
    }
    return Rotation<T>::of_vectors(subgroups.total(xx), subgroups.total(yy), subgroups.total(xy),
                                   S.cols, true);
  }

  BATCHLA_INLINE void rotate_with(Row& other, const Rotation<T>& rotation) {
    BATCHLA_UNROLL
    for (int r = 0; r < kAll; ++r) rotation.apply((*this)[r], other[r]);
  }
};

}  // namespace batchla::team
