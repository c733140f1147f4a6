// How a team's threads share the rows of an eigenproblem, and what they hold of them in registers.
#pragma once

#include "batchla/algorithms/eigh/layout.hpp"
#include "batchla/simt/norm_scan.cuh"
#include "batchla/simt/run.cuh"

namespace batchla::team {

// A thread has one row, or one column, of each *layer*. They are counted from the matrix's end, so
// that whole layers fall idle as the corner that is left shrinks.
template <Spec S>
struct Layers {
  static constexpr int kMembers = Group<S>::kMembers, kCount = ceil_div(S.cols, kMembers);

  // From which on so many layers hold all rows.
  static BATCHLA_INLINE constexpr int first_row(int layers) {
    return larger(S.cols - layers * kMembers, 0);
  }

  // Calls `visit(layer, the thread's row)`, which is negative if it has none there.
  template <int Count = kCount, class Visit>
  static BATCHLA_INLINE void each(Group<S> group, Visit visit) {
    BATCHLA_UNROLL
    for (int r = 0; r < Count; ++r) visit(r, S.cols - 1 - r * kMembers - group.member());
  }

  template <class Visit>
  static BATCHLA_INLINE void each_present(Group<S> group, Visit visit) {
    each(group, [&](int r, int i) {
      if ((r + 1) * kMembers <= S.cols || i >= 0) visit(r, i);
    });
  }
};

// Calls `load(i, held)` and `store(i, held)` for each i up to `end`. Several loads come before
// their stores, which the compiler would have to keep in order.
template <class Held, int Depth, class Load, class Store>
BATCHLA_INLINE void in_batches(int first, int end, Load load, Store store) {
#pragma unroll 1
  for (; first + Depth <= end; first += Depth) {
    Held held[Depth];
    BATCHLA_UNROLL
    for (int d = 0; d < Depth; ++d) load(first + d, held[d]);
    BATCHLA_UNROLL
    for (int d = 0; d < Depth; ++d) store(first + d, held[d]);
  }
  if constexpr (Depth > 1) in_batches<Held, larger(Depth / 4, 1)>(first, end, load, store);
}

// Registers have no addresses, so a loop over them is unrolled. This one calls `visit(p)` for the
// places before `End`, in runs of `Run`, and skips each run for which `wanted(first, end)` fails.
template <int End, int Run, bool Backwards = false, class Wanted, class Visit>
BATCHLA_INLINE void each_place(Wanted wanted, Visit visit) {
  constexpr int kRuns = ceil_div(End, Run);
  BATCHLA_UNROLL
  for (int run = 0; run < kRuns; ++run) {
    const int first = (Backwards ? kRuns - 1 - run : run) * Run, end = smaller(first + Run, End);
    if (!wanted(first, end)) continue;
    BATCHLA_UNROLL
    for (int d = 0; d < Run; ++d) {
      if (first + d < end) visit(Backwards ? end - 1 - d : first + d);
    }
  }
}

// One of a team's lines, from a byte on. See `EighLayout`.
template <class T, Spec S>
class Line {
  static constexpr gpu::EighLayout kLayout{S};
  static constexpr int kPiece = larger<int>(gpu::kAlignment / sizeof(T), 1);

  using Piece = gpu::Run<T, kPiece>;

 public:
  BATCHLA_INLINE Line(Group<S> group, int start)
      : bytes_(group.template shared<char>(kLayout.lines + start) +
               group.team() * kLayout.team_stride) {}

  BATCHLA_INLINE T& operator[](int i) const { return reinterpret_cast<T*>(bytes_)[i]; }

  // For a place that the compiler knows. Its neighbours then share one load.
  BATCHLA_INLINE T at(int p) const {
    return reinterpret_cast<const Piece*>(bytes_)[p / kPiece].values[p % kPiece];
  }

 private:
  char* bytes_;
};

}  // namespace batchla::team
