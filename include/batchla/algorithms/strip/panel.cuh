// Eight columns of a strip, in the registers of a block whose threads each have a few of its rows.
//
// A strip is factored a *panel* at a time, from its diagonal tile down. After each, the threads
// update their rows in the strip's later columns.
#pragma once

#include "batchla/algorithms/strip/workspace.cuh"

namespace batchla::tiled {

template <class T, Spec S>
class Panel {
 public:
  static constexpr int kRows = ceil_div(S.rows, S.threads()), kWarpRows = kRows * kWarp;
  using Row = Run<T, kPanelWidth>;

  const int lane;
  Row x[kRows];

  // The strip's diagonal tile starts at row `first`.
  BATCHLA_INLINE Panel(const Workspace<T, S>& work, int first)
      : lane(work.lane()), work_(work), first_(first) {}

  BATCHLA_INLINE int first_row() const { return first_ + work_.warp() * kWarpRows; }
  BATCHLA_INLINE int row(int r) const { return first_row() + r * kWarp + lane; }
  BATCHLA_INLINE bool is_at_work() const { return S.warps == 1 || first_row() < work_.rows(); }
  BATCHLA_INLINE int warps_at_work() const {
    return ceil_div<unsigned>(work_.rows() - first_, kWarpRows);
  }

  // Any earlier, and the next strip would only push factors out of the cache.
  BATCHLA_INLINE int prefetching_column() const {
    return first_ + S.cols < work_.n() ? larger(S.cols / 2, work_.margin_in(first_))
                                       : work_.margin_in(first_);
  }

  // Rows past the strip's end are zero.
  BATCHLA_INLINE void load(int col) {
    each([&](int r, int i) { x[r] = i < work_.rows() ? at(i, col) : Row{}; });
  }

  BATCHLA_INLINE void store(int col) const {
    each([&](int r, int i) {
      if (i < work_.rows()) at(i, col) = x[r];
    });
  }

  // Calls `visit(r, the strip's row)`.
  template <class Visit>
  BATCHLA_INLINE void each(Visit visit) const {
    BATCHLA_UNROLL
    for (int r = 0; r < kRows; ++r) visit(r, row(r));
  }

  // In the columns after the panel's, each row that is `wanted(r)` loses x times the rows `top`.
  template <class Wanted>
  BATCHLA_INLINE void update_after(int col, Rows<T, S> top, Wanted wanted) const {
    constexpr int kRun = larger<int>(gpu::kAlignment / sizeof(T), kRows > 2 ? 1 : 32 / sizeof(T));
    if (!is_at_work()) return;
#pragma unroll 1
    for (int j = col + kPanelWidth; j < S.cols; j += kRun) {
      Run<T, kRun> y[kRows] = {};
      each([&](int r, int i) {
        if (wanted(r)) y[r] = work_.strip().template run<kRun>(i, j);
      });
      BATCHLA_UNROLL
      for (int k = 0; k < kPanelWidth; ++k) {
        const Run<T, kRun> above = top.template run<kRun>(k, j);
        each([&](int r, int) {
          BATCHLA_UNROLL
          for (int v = 0; v < kRun; ++v) y[r][v] = minus_product(y[r][v], x[r][k], above[v]);
        });
      }
      each([&](int r, int i) {
        if (wanted(r)) work_.strip().template run<kRun>(i, j) = y[r];
      });
    }
  }

  // A warp that is not at work only joins the barriers of so many steps.
  BATCHLA_INLINE void wait_for(int steps) const {
#pragma unroll 1
    for (int k = 0; k < steps; ++k) work_.group.sync_anywhere();
  }

  // What a warp tells the others in a step. With two sets of them, one barrier a step is enough.
  template <class Message>
  BATCHLA_INLINE Message& message(int step, int from) const {
    constexpr int kBytes = gpu::kMessageItems * sizeof(T);
    static_assert(sizeof(Message) <= kBytes);
    constexpr int kFirst = Workspace<T, S>::kLayout.messages;
    return *work_.group.template shared<Message>(kFirst +
                                                 (step % 2 * (S.warps + S.qr()) + from) * kBytes);
  }

 private:
  BATCHLA_INLINE Row& at(int i, int col) const {
    return work_.strip().template run<kPanelWidth>(i, col);
  }

  const Workspace<T, S>& work_;
  const int first_;
};

}  // namespace batchla::tiled
