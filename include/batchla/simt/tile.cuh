// A group's matrices in shared memory, and coalesced copies between there and any strides.
#pragma once

#include "batchla/math/triangle.hpp"
#include "batchla/simt/access.cuh"
#include "batchla/simt/group.cuh"

namespace batchla::gpu {

// `Flags` may name a triangle, and then the tile holds only that. With `Whole`, this is instead a
// view of the top of a tile with that many rows, which holds all of its elements.
template <class T, Spec S, int Rows, int Cols, int Flags = 0, int Whole = 0>
class Tile {
  using G = Group<S>;
  static constexpr bool kPacked = reads_triangle(Flags) && !Whole;
  static constexpr bool kPadded = S.flags & (kPanel | kTiled);
  static constexpr unsigned kSize = Rows * Cols;
  static constexpr unsigned kRowStride = S.row_stride(Cols),
                            kStride = S.matrix_stride(Whole ? Whole : Rows, Cols, kPacked);

 public:
  BATCHLA_INLINE Tile(Group<S> group, int offset)
      : group_(group), values_(group.template shared<T>(offset)) {}

  // An element of this thread's own matrix.
  BATCHLA_INLINE T& operator()(int i, int j = 0) const {
    if constexpr (sizeof(T) < 16) return values_[group_.team() * int(kStride) + offset_of(i, j)];
    // One product in bytes. Where two tiles multiply the team by a stride and then by 16, the ptxas
    // of CUDA 12.9 to 13.2 uses that 16 for a later tile of 4-byte elements too.
    char* const own = reinterpret_cast<char*>(values_) + group_.team() * int(kStride * sizeof(T));
    return reinterpret_cast<T*>(own)[offset_of(i, j)];
  }

  // This thread's own matrix, if the tile holds all of it.
  BATCHLA_INLINE Strided<T> strided() const {
    return {reinterpret_cast<char*>(&(*this)(0)), kRowStride * sizeof(T), sizeof(T)};
  }

  // Deals the elements of a tile that holds only a triangle out to the team.
  template <class Visit>
  BATCHLA_INLINE void each_packed(Visit visit) const {
    static_assert(kPacked);
    constexpr int kCount = Rows * (Rows + 1) / 2;
    const T* const own = &(*this)(0) + group_.member();
#pragma unroll 16
    for (int e = 0; e < kCount / G::kMembers; ++e) visit(own[e * G::kMembers]);
    if (group_.member() < kCount % G::kMembers) visit(own[kCount / G::kMembers * G::kMembers]);
  }

  // Starts to read the operand from a column on, and in a padded tile from a row. See
  // `finish_copies`. Saying that this cannot be all columns leaves code out, which saves time.
  template <bool MayBeAll = true>
  BATCHLA_INLINE void fetch(const Call& call, int slot, int first_col = 0,
                            int first_row = 0) const {
    pair_up<MayBeAll>(call, slot, first_col, first_row, [](T* tile, int near, T& far, Role role) {
      start_copy(tile[near], far, role.exists && role.held);
    });
  }

  // Outside a triangle go zeros, or NaN if the triangle's first element is NaN.
  BATCHLA_INLINE void store(const Call& call, int slot, int first_col = 0,
                            int first_row = 0) const {
    pair_up<true>(call, slot, first_col, first_row, [](T* tile, int near, T& far, Role role) {
      if (!role.exists) return;
      const T x = tile[role.held ? near : 0];
      far = role.held ? x : x - x;
    });
  }

 private:
  // Any 32 triangular numbers from a multiple of 32 on fall in different banks.
  static BATCHLA_INLINE int offset_of(int i, int j) {
    if constexpr (!kPacked) return i * int(kRowStride) + j;
    return Flags & kUpper ? (j * (j + 1) >> 1) + i : (i * (i + 1) >> 1) + j;
  }

  // Whether an element is in the tile's triangle, and whether it is in the matrix at all.
  struct Role {
    bool held, exists = true;
  };

  // The e-th element of a run of matrices, or of one `Alone`, counted along rows or columns.
  template <bool ByColumn, bool Alone = S.group_matrices() == 1>
  struct Place {
    unsigned matrix, i, j;

    BATCHLA_INLINE explicit Place(unsigned e) : matrix(Alone ? 0 : e / kSize) {
      const unsigned within = e - matrix * kSize;
      i = ByColumn ? within % Rows : within / Cols;
      j = ByColumn ? within / Rows : within % Cols;
    }

    BATCHLA_INLINE bool held() const { return in_triangle(Flags, i, j); }
    BATCHLA_INLINE int offset() const { return offset_of(i, j); }
  };

  // Calls `copy(a matrix here, an offset in it, the operand's element, its role)`, in the order
  // of the operand's memory.
  template <bool MayBeAll, class Copy>
  BATCHLA_INLINE void pair_up(const Call& call, int slot, int first_col, int first_row,
                              Copy copy) const {
    const Operand& x = call.operands[slot];
    const unsigned live = group_.live(call);
    const bool by_column =
        !(S.flags & kPanel) && Rows > 1 && Cols > 1 && llabs(x.row_stride) < llabs(x.col_stride);
    // The bands of tall matrices are packed, but not evenly spaced.
    constexpr bool kAnySpacing = S.tier == kSlenderTier && S.group_matrices() == 1;
    const bool packed = MayBeAll && !kPadded && live == S.group_matrices() &&
                        (kAnySpacing || call.ndim == 1) && x.cols == Cols &&
                        (kAnySpacing || x.batch_stride[0] == kSize * sizeof(T)) &&
                        (Rows == 1 || x.row_stride == (by_column ? 1 : Cols) * sizeof(T)) &&
                        (Cols == 1 || x.col_stride == (by_column ? Rows : 1) * sizeof(T));
    if (!packed) return pair_up_strided(call, slot, first_col, first_row, live, by_column, copy);
    T* const far = kAnySpacing ? &call.matrix<T>(slot, group_.first_matrix())()
                               : reinterpret_cast<T*>(x.data) + group_.first_matrix() * kSize;
    if (by_column) return pair_up_packed<true>(far, copy);
    pair_up_packed<false>(far, copy);
  }

  // The fewest matrices that the threads cover with little waste, or else all of the group's.
  // Kernels that wait for memory allow none, which keeps their accesses aligned.
  static BATCHLA_INLINE constexpr unsigned period(unsigned matrices = 1) {
    const bool waits = S.flags & kFactored || S.lanes < (reads_triangle(Flags) ? 8 : 2);
    const bool long_enough = !waits && matrices * kSize > 3 * S.group_threads();
    const bool whole = long_enough || matrices * kSize % S.group_threads() == 0;
    return whole || matrices == S.group_matrices() ? matrices : period(2 * matrices);
  }

  template <bool ByColumn, class Copy>
  BATCHLA_INLINE void pair_up_packed(T* far, Copy copy) const {
    if constexpr (reads_triangle(Flags) && S.lanes == kWarp && Cols > kWarp) {
      pair_up_lines<ByColumn>(far, copy);
    } else {
      pair_up_flat<ByColumn>(far + group_.thread(), copy);
    }
  }

  // A warp takes a whole row or column, in which places differ only by constants.
  template <bool ByColumn, class Copy>
  BATCHLA_INLINE void pair_up_lines(T* far, Copy copy) const {
    constexpr int kLines = ByColumn ? Cols : Rows, kLength = ByColumn ? Rows : Cols;
    constexpr int kUnroll = ceil_div(8 * kWarp, kLength);
    far += group_.warp() * kLength + group_.lane();
#pragma unroll kUnroll
    for (int round = 0; round < ceil_div(kLines, S.warps); ++round, far += S.warps * kLength) {
      const int line = round * S.warps + group_.warp();
      BATCHLA_UNROLL
      for (int start = 0; start < kLength; start += kWarp) {
        const int along = start + group_.lane();
        const int i = ByColumn ? along : line, j = ByColumn ? line : along;
        const bool exists = (kLines % S.warps == 0 || line < kLines) && along < kLength;
        copy(values_, offset_of(i, j), far[start], Role{in_triangle(Flags, i, j), exists});
      }
    }
  }

  // A thread's places repeat with the period, so it works each one out only once.
  template <bool ByColumn, class Copy>
  BATCHLA_INLINE void pair_up_flat(T* far, Copy copy) const {
    constexpr int kThreads = S.group_threads(), kPeriod = period(), kElements = kPeriod * kSize;
    constexpr int kRounds = kElements / kThreads, kRepeats = S.group_matrices() / kPeriod;
    constexpr int kUnroll = kRounds * kRepeats <= 16 ? 16 : ceil_div(8, kRepeats);
    const auto round = [&](int start) {
      const Place<ByColumn, kPeriod == 1> place(start + group_.thread());
      T* const tile = values_ + place.matrix * kStride;
      BATCHLA_UNROLL
      for (int i = 0; i < kRepeats; ++i) {
        copy(tile + i * kPeriod * kStride, place.offset(), far[i * kElements], Role{place.held()});
      }
      far += kThreads;
    };
#pragma unroll kUnroll
    for (int r = 0; r < kRounds; ++r) round(r * kThreads);
    if (kRounds * kThreads + group_.thread() < kElements) round(kRounds * kThreads);
  }

  // Finding a matrix may take divisions, so each team finds its own and tells the others.
  template <class Copy>
  BATCHLA_INLINE void pair_up_strided(const Call& call, int slot, int first_col, int first_row,
                                      unsigned live, bool by_column, Copy copy) const {
    const int64 index = group_.first_matrix() + smaller<unsigned>(group_.team(), live - 1);
    Strided<T> far = call.matrix<T>(slot, index);
    const int64 own = reinterpret_cast<int64>(&far(first_row, first_col));
    const unsigned rows = call.operands[slot].rows - first_row,
                   cols = call.operands[slot].cols - first_col;
#pragma unroll 2
    for (unsigned start = 0; start < live * kSize; start += S.group_threads()) {
      const unsigned e = start + group_.thread();
      Place<false> place(e);
      if (by_column) place.i = Place<true>(e).i, place.j = Place<true>(e).j;
      far.data = reinterpret_cast<char*>(
          S.lanes == kWarp ? own : __shfl_sync(kAllLanes, own, place.matrix * S.lanes));
      T* const tile = values_ + place.matrix * kStride;
      if (e < live * kSize && place.j < cols && (!kPadded || place.i < rows)) {
        copy(tile, place.offset(), far(place.i, place.j), Role{place.held()});
      } else if constexpr (kPadded) {
        if (e < live * kSize && place.held()) tile[place.offset()] = T(0);
      }
    }
  }

  Group<S> group_;
  T* values_;
};

}  // namespace batchla::gpu
