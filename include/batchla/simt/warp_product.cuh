// A product of `Rows` x `Cols` whose sums one warp holds in its registers.
//
// The lanes load the factors straight into fragments, a *step* of eight terms at a time. Both the
// terms of a step and the columns may go to the fragments in any order, so each lane takes
// neighbours, and loads them together.
#pragma once

#include "batchla/simt/fragment.cuh"

namespace batchla::gpu {

constexpr int kStepTerms = 8;

// Neighbours in a row, which move in accesses of up to 16 bytes.
template <class T, int N>
struct alignas(smaller<int>(N * sizeof(T), kAlignment)) Run {
  T values[N];

  BATCHLA_INLINE T& operator[](int i) { return values[i]; }
  BATCHLA_INLINE T operator[](int i) const { return values[i]; }
};

template <class T, Spec S, int Rows, int Cols>
class WarpProduct {
  using Sum = SumOf<S>;
  static constexpr int kDown = Rows / 16, kAcross = Cols / 8;

 public:
  static constexpr int kRun = smaller<int>(kAlignment / sizeof(T), kAcross);

  BATCHLA_INLINE explicit WarpProduct(int lane) : lane_(lane) {}

  // Adds an even, positive number of steps, of which step s starts at the term `start(s)`.
  // `left(i, k)` gives two elements of a row and `right(k, j)` gives `kRun`. The left factor is
  // loaded early, and `before(s)` comes between that and the use of the right one, for even s.
  template <class Start, class Left, class Right, class Before>
  BATCHLA_INLINE void add(int steps, Start start, Left left, Right right, Before before) {
    constexpr int kAhead = sizeof(T) * kDown <= 8 || kRegisters > 128 || Cols < Rows ? 2 : 1;
    Run<T, 2> ahead[kAhead][2 * kDown];
    const auto load = [&](int d, int step) {
      BATCHLA_UNROLL
      for (int r = 0; r < 2 * kDown; ++r) ahead[d][r] = left(8 * r + quad(), start(step) + pair());
    };
    BATCHLA_UNROLL
    for (int d = 0; d < kAhead; ++d) load(d, d);
#pragma unroll 1
    for (int step = 0; step < steps; step += 2) {
      before(step);
      BATCHLA_UNROLL
      for (int d = 0; d < 2; ++d) {
        Fragment<Sum> rows[kDown], columns[kAcross];
        BATCHLA_UNROLL
        for (int e = 0; e < 4 * kDown; ++e) {
          rows[e / 4].set(e % 4, cast<Sum>(ahead[d % kAhead][e / 4 * 2 + e % 2][e % 4 / 2]));
        }
        // Under a condition, the loads would go to spare registers, and be waited for at once.
        load(d % kAhead, smaller(step + d + kAhead, steps - 1));
        BATCHLA_UNROLL
        for (int e = 0; e < 2 * kAcross / kRun; ++e) {
          const Run<T, kRun> run = right(start(step + d) + pair() + e % 2, column(e / 2, quad()));
          BATCHLA_UNROLL
          for (int v = 0; v < kRun; ++v) columns[e / 2 * kRun + v].set(e % 2, cast<Sum>(run[v]));
        }
        add_step(rows, columns);
      }
    }
  }

  template <class Start, class Left, class Right>
  BATCHLA_INLINE void add(int steps, Start start, Left left, Right right) {
    add(steps, start, left, right, [](int) {});
  }

  // Calls `visit(i, j, run)` for the lane's sums.
  template <class Visit>
  BATCHLA_INLINE void each(Visit visit) const {
    BATCHLA_UNROLL
    for (int r = 0; r < 2 * kDown; ++r) {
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
  static constexpr int kRegisters = kRegisterFile / (S.threads() * larger(S.blocks, 1));

  // The lanes form eight *quads*, in each of which a lane has two of a step's terms.
  BATCHLA_INLINE int quad() const { return lane_ / 4; }
  BATCHLA_INLINE int pair() const { return lane_ % 4 * 2; }

  // Where the run starts that gives one column to each of `kRun` fragments.
  static BATCHLA_INLINE int column(int fragments, int within) {
    return (8 * fragments + within) * kRun;
  }

  BATCHLA_INLINE void add_step(const Fragment<Sum>* rows, const Fragment<Sum>* columns) {
    if constexpr (S.flags & kTensorCores) {
      BATCHLA_UNROLL
      for (int e = 0; e < kDown * kAcross; ++e) {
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
