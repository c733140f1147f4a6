// A product of `Rows` x `Cols` whose sums one warp holds in its registers.
//
// The lanes load the factors straight into fragments, a *step* of eight terms at a time. Both the
// terms of a step and the columns may go to the fragments in any order, so each lane takes
// neighbours, and loads them together.
#pragma once

#include "batchla/simt/fragment.cuh"
#include "batchla/simt/run.cuh"

namespace batchla::gpu {

constexpr int kStepTerms = 8;

template <class T, Spec S, int Rows, int Cols>
class WarpProduct {
  using Sum = SumOf<S>;
  static constexpr int kDown = Rows / 16, kAcross = Cols / 8;

 public:
  static constexpr int kRun = smaller<int>(kPiece<T>, kAcross);

  BATCHLA_INLINE explicit WarpProduct(int lane) : lane_(lane) {}

  // The lanes form eight *quads*, in each of which a lane has two of a step's terms.
  BATCHLA_INLINE int quad() const { return lane_ / 4 % 8; }
  BATCHLA_INLINE int pair() const { return lane_ % 4 * 2; }

  // The column that comes at this place of the fragments, counted through all of them.
  static BATCHLA_INLINE int column_at(unsigned place) {
    return column(place / 8 / kRun, place % 8) + place / 8 % kRun;
  }

  // Adds a step to the rows from `first` to `end` at least. `left(i, k)` gives two elements of a
  // row, and `right(k, j)` gives `kRun`. They count terms from the step's first.
  template <class Left, class Right>
  BATCHLA_INLINE void add(Left left, Right right, int first = 0, int end = Rows) {
    Fragment<Sum> columns[kAcross];
    BATCHLA_UNROLL
    for (int e = 0; e < 2 * kAcross / kRun; ++e) {
      const Run<T, kRun> run = right(pair() + e % 2, column(e / 2, quad()));
      BATCHLA_UNROLL
      for (int v = 0; v < kRun; ++v) columns[e / 2 * kRun + v].set(e % 2, cast<Sum>(run[v]));
    }
    add_step(left, columns, first / 16, ceil_div(end, 16));
  }

  // The same, where `right(place, k)` gives two terms of the column at that place.
  template <class Left, class Right>
  BATCHLA_INLINE void add_by_columns(Left left, Right right) {
    Fragment<Sum> columns[kAcross];
    BATCHLA_UNROLL
    for (int c = 0; c < kAcross; ++c) {
      const Run<T, 2> terms = right(8 * c + quad(), pair());
      columns[c].set(0, cast<Sum>(terms[0])), columns[c].set(1, cast<Sum>(terms[1]));
    }
    add_step(left, columns, 0, kDown);
  }

  // Calls `visit(i, j, run)` for the lane's sums in some rows, whose bounds are multiples of 8.
  template <class Visit>
  BATCHLA_INLINE void each(Visit visit, int first = 0, int end = Rows) const {
    BATCHLA_UNROLL
    for (int r = 0; r < 2 * kDown; ++r) {
      if (8 * r < first || 8 * r >= end) continue;
      BATCHLA_UNROLL
      for (int e = 0; e < 2 * kAcross / kRun; ++e) {
        Run<T, kRun> run;
        BATCHLA_UNROLL
        for (int v = 0; v < kRun; ++v) {
          run[v] = cast<T>(sums_[r / 2][e / 2 * kRun + v][r % 2 * 2 + e % 2]);
        }
        visit(8 * r + quad(), column(e / 2, pair() + e % 2), run);
      }
    }
  }

 private:
  // Where the run starts that gives one column to each of `kRun` fragments.
  static BATCHLA_INLINE int column(int fragments, int within) {
    return (8 * fragments + within) * kRun;
  }

  template <class Left>
  BATCHLA_INLINE void add_step(Left left, const Fragment<Sum>* columns, int first, int end) {
    Fragment<Sum> rows[kDown];
    BATCHLA_UNROLL
    for (int r = 0; r < 2 * kDown; ++r) {
      const Run<T, 2> terms = left(8 * r + quad(), pair());
      rows[r / 2].set(r % 2, cast<Sum>(terms[0])), rows[r / 2].set(r % 2 + 2, cast<Sum>(terms[1]));
    }
    if constexpr (S.flags & kTensorCores) {
      BATCHLA_UNROLL
      for (int e = 0; e < kDown * kAcross; ++e) {
        if (e % kDown < first || e % kDown >= end) continue;
        sums_[e % kDown][e / kDown].add_product(rows[e % kDown], columns[e / kDown]);
      }
    } else {
#pragma unroll 1
      for (int from = 0; from < 4; ++from) {
        add_term(rows, columns, from, 0), add_term(rows, columns, from, 1);
      }
    }
  }

  // The term that one lane of each quad holds, as the first or second of its two.
  BATCHLA_INLINE void add_term(const Fragment<Sum>* rows, const Fragment<Sum>* columns, int from,
                               int which) {
    Sum down[2 * kDown];
    BATCHLA_UNROLL
    for (int r = 0; r < 2 * kDown; ++r) {
      down[r] = Group<S>::broadcast(rows[r / 2][2 * which + r % 2], 4 * quad() + from);
    }
    BATCHLA_UNROLL
    for (int c = 0; c < 2 * kAcross; ++c) {
      const Sum across = Group<S>::broadcast(columns[c / 2][which], 4 * (pair() + c % 2) + from);
      BATCHLA_UNROLL
      for (int r = 0; r < 2 * kDown; ++r) {
        Fragment<Sum>& sum = sums_[r / 2][c / 2];
        sum.set(r % 2 * 2 + c % 2, plus_product(sum[r % 2 * 2 + c % 2], down[r], across));
      }
    }
  }

  const unsigned lane_;
  Fragment<Sum> sums_[kDown][kAcross] = {};
};

}  // namespace batchla::gpu
