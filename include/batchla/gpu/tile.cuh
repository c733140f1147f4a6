// A group's matrices in shared memory, and coalesced copies between there and any strides.
#pragma once

#include "../triangle.hpp"
#include "group.cuh"

namespace batchla::gpu {

// An asynchronous copy takes no register, so a thread can have all of its loads in flight.
template <class T>
BATCHLA_INLINE void start_copy(T& to, const T& from) {
#if __CUDA_ARCH__ >= 800
  const unsigned address = __cvta_generic_to_shared(&to);
  asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"(address), "l"(&from),
               "n"(sizeof(T))
               : "memory");
#else
  to = from;
#endif
}

// Starts to bring x's line to the L2 cache.
BATCHLA_INLINE void prefetch(const void* x) { asm volatile("prefetch.global.L2 [%0];" ::"l"(x)); }

// The compiler may widen a plain load over neighbours that other threads are writing. That changes
// no result, but compute-sanitizer reports it as a race.
template <class T>
BATCHLA_INLINE T read_alone(const T& x) {
  if constexpr (sizeof(T) == 4) {
    return bit_cast<T, int>(reinterpret_cast<const volatile int&>(x));
  } else if constexpr (sizeof(T) == 8) {
    return bit_cast<T, int64>(reinterpret_cast<const volatile int64&>(x));
  } else {
    return x;
  }
}

template <Spec S>
BATCHLA_INLINE void finish_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
  Group<S>::sync();
}

// `Flags` may name a triangle, and then the tile holds only that. With `Whole`, this is instead a
// view of the top of a tile with that many rows, which holds all of its elements.
template <class T, Spec S, int Rows, int Cols, int Flags = 0, int Whole = 0>
class Tile {
  using G = Group<S>;
  static constexpr bool kPacked = reads_triangle(Flags) && !Whole;
  static constexpr bool kPadded = S.flags & kPanel;
  static constexpr unsigned kSize = Rows * Cols;
  static constexpr unsigned kRowStride = S.row_stride(Cols),
                            kStride = S.matrix_stride(Whole ? Whole : Rows, Cols, kPacked);

 public:
  BATCHLA_INLINE explicit Tile(int offset) : values_(G::template shared<T>(offset)) {}

  // An element of this thread's own matrix.
  BATCHLA_INLINE T& operator()(int i, int j = 0) const {
    return values_[G::team() * int(kStride) + offset_of(i, j)];
  }

  // This thread's own matrix, if the tile holds all of it.
  BATCHLA_INLINE Strided<T> strided() const {
    return {reinterpret_cast<char*>(&(*this)(0)), kRowStride * sizeof(T), sizeof(T)};
  }

  // Starts to read the operand's columns from `first_col` on. See `finish_copies`. Saying that they
  // cannot be all of its columns leaves code out, which saves compile time.
  template <bool MayBeAll = true>
  BATCHLA_INLINE void fetch(const Call& call, int slot, int first_col = 0) const {
    pair_up<MayBeAll>(call, slot, first_col, [](T& near, T& far, bool held) {
      if (held) start_copy(near, far);
    });
  }

  // Outside a triangle go zeros, or NaN if the triangle's first element is NaN.
  BATCHLA_INLINE void store(const Call& call, int slot, int first_col = 0) const {
    pair_up<true>(call, slot, first_col,
                  [](T& near, T& far, bool held) { far = held ? near : near - near; });
  }

 private:
  // Any 32 triangular numbers from a multiple of 32 on fall in different banks.
  static BATCHLA_INLINE int offset_of(int i, int j) {
    if constexpr (!kPacked) return i * int(kRowStride) + j;
    return Flags & kUpper ? (j * (j + 1) >> 1) + i : (i * (i + 1) >> 1) + j;
  }

  // The group's e-th element, counted along rows or along columns.
  template <bool ByColumn>
  struct Place {
    unsigned matrix, i, j;

    BATCHLA_INLINE explicit Place(unsigned e) : matrix(S.group_matrices() == 1 ? 0 : e / kSize) {
      const unsigned within = e - matrix * kSize;
      i = ByColumn ? within % Rows : within / Cols;
      j = ByColumn ? within / Rows : within % Cols;
    }

    BATCHLA_INLINE bool held() const { return in_triangle(Flags, i, j); }
    BATCHLA_INLINE unsigned offset() const {
      return matrix * kStride + (held() ? offset_of(i, j) : 0);
    }
  };

  // Calls `copy(element here, element of the operand, whether it is held)`, in the order of the
  // operand's memory.
  template <bool MayBeAll, class Copy>
  BATCHLA_INLINE void pair_up(const Call& call, int slot, int first_col, Copy copy) const {
    const Operand& x = call.operands[slot];
    const unsigned live = G::live(call);
    const bool by_column =
        !kPadded && Rows > 1 && Cols > 1 && llabs(x.row_stride) < llabs(x.col_stride);
    const bool packed = MayBeAll && !kPadded && live == S.group_matrices() && call.ndim == 1 &&
                        x.cols == Cols && x.batch_stride[0] == kSize * sizeof(T) &&
                        (Rows == 1 || x.row_stride == (by_column ? 1 : Cols) * sizeof(T)) &&
                        (Cols == 1 || x.col_stride == (by_column ? Rows : 1) * sizeof(T));
    if (!packed) return pair_up_strided(call, slot, first_col, live, by_column, copy);
    T* const far = reinterpret_cast<T*>(x.data) + G::first_matrix() * kSize + G::thread();
    if (by_column) return pair_up_packed<true>(far, copy);
    pair_up_packed<false>(far, copy);
  }

  // The fewest matrices that the threads cover in whole rounds, or else all of the group's.
  static BATCHLA_INLINE constexpr unsigned period(unsigned matrices = 1) {
    const bool whole = matrices * kSize % S.group_threads() == 0;
    return whole || matrices == S.group_matrices() ? matrices : period(2 * matrices);
  }

  // A thread's places repeat with the period, so it works each one out only once.
  template <bool ByColumn, class Copy>
  BATCHLA_INLINE void pair_up_packed(T* far, Copy copy) const {
    constexpr int kThreads = S.group_threads(), kPeriod = period(), kElements = kPeriod * kSize;
    constexpr int kRounds = kElements / kThreads, kRepeats = S.group_matrices() / kPeriod;
    constexpr int kUnroll = kRounds * kRepeats <= 16 ? 16 : ceil_div(8, kRepeats);
    const auto round = [&](int start) {
      const Place<ByColumn> place(start + G::thread());
      T* const near = values_ + place.offset();
      BATCHLA_UNROLL
      for (int i = 0; i < kRepeats; ++i) {
        copy(near[i * kPeriod * kStride], far[start + i * kElements], place.held());
      }
    };
#pragma unroll kUnroll
    for (int r = 0; r < kRounds; ++r) round(r * kThreads);
    if (kRounds * kThreads + G::thread() < kElements) round(kRounds * kThreads);
  }

  // Finding a matrix may take divisions, so each team finds its own and tells the others.
  template <class Copy>
  BATCHLA_INLINE void pair_up_strided(const Call& call, int slot, int first_col, unsigned live,
                                      bool by_column, Copy copy) const {
    const int64 index = G::first_matrix() + smaller<unsigned>(G::team(), live - 1);
    Strided<T> far = call.matrix<T>(slot, index);
    const int64 own = reinterpret_cast<int64>(&far(0, first_col));
    const unsigned rows = call.operands[slot].rows, cols = call.operands[slot].cols - first_col;
#pragma unroll 2
    for (unsigned start = 0; start < live * kSize; start += S.group_threads()) {
      const unsigned e = start + G::thread();
      Place<false> place(e);
      if (by_column) place.i = Place<true>(e).i, place.j = Place<true>(e).j;
      far.data = reinterpret_cast<char*>(
          S.lanes == kWarp ? own : __shfl_sync(kAllLanes, own, place.matrix * S.lanes));
      if (e < live * kSize && place.j < cols && (!kPadded || place.i < rows)) {
        copy(values_[place.offset()], far(place.i, place.j), place.held());
      } else if constexpr (kPadded) {
        if (e < live * kSize && place.held()) values_[place.offset()] = T(0);
      }
    }
  }

  T* values_;
};

// The tiles through which a kernel meets its operands.
template <class T, Spec S>
struct Tiles {
  Tile<T, S, S.rows, S.cols, S.flags> matrix{Layout(S).matrix};
  Tile<int, S, larger(S.pivots(), 1), 1> pivots{Layout(S).pivots};
  Tile<T, S, S.steps(), 1> tau{Layout(S).tau};
  Tile<T, S, S.rows, larger(S.width, 1)> rhs{Layout(S).rhs};

  Tile<T, S, S.flags & kComplete ? S.rows : S.steps(), S.cols, kTriangular | kUpper, S.rows> r{
      Layout(S).matrix};
  Tile<T, S, S.routine == kSolve ? S.cols : S.rows, larger(S.width, 1), 0, S.rows> result{
      Layout(S).rhs};
};

}  // namespace batchla::gpu
