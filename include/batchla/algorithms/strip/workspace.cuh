// What a block of the tile tier has for one matrix, and the ways in and out of it.
//
// All of the tier's algorithms are left-looking. A *strip* of `S.cols` columns comes to shared
// memory, takes the updates from all the factors before it, is factored, and joins them in scratch
// memory. Right-hand sides pass through the strip in the same way. A strip is a stack of square
// *tiles*, and a warp makes one tile of a product at a time.
//
// The padding to whole tiles goes before the matrix as far as it can, as a *margin* of whole
// panels. So the strip with fewer columns is the first, which takes no updates, and whose missing
// steps all later strips can skip. Rows, columns and steps are counted from before the margin.
#pragma once

#include "batchla/algorithms/strip/walk.cuh"
#include "batchla/math/triangle.hpp"

namespace batchla::tiled {

template <class T, Spec S>
class Workspace {
 public:
  static constexpr gpu::StripLayout kLayout{S};
  static constexpr int kTile = S.cols, kTileSteps = kTile / kStepTerms;

  const Group<S> group;
  const Call& call;
  const int64 index;
  const int margin = S.family == kEighFamily ? 0 : margin_of(call.operands[kA]);

  BATCHLA_INLINE Workspace(Group<S> group, const Call& call, int64 index)
      : group(group), call(call), index(index) {}

  BATCHLA_INLINE int m() const { return margin + call.operands[kA].rows; }
  BATCHLA_INLINE int n() const { return margin + call.operands[kA].cols; }
  BATCHLA_INLINE int steps() const { return smaller(m(), n()); }
  BATCHLA_INLINE int tiles() const { return ceil_div<unsigned>(call.operands[kA].rows, kTile); }
  BATCHLA_INLINE int rows() const { return tiles() * kTile; }

  // How many of the first columns of the strip at `left` are margin.
  BATCHLA_INLINE int margin_in(int left) const { return left == 0 ? margin : 0; }

  // The first warps have the most to do. So that they do not all meet on one of an SM's
  // schedulers, each block starts counting at another.
  BATCHLA_INLINE int warp() const { return warp_; }
  BATCHLA_INLINE int lane() const { return intrinsics::lane_anew(); }
  BATCHLA_INLINE int thread() const { return warp() * kWarp + lane(); }

  template <class Visit>
  BATCHLA_INLINE void deal(int end, Visit visit) const {
#pragma unroll 1
    for (int i = thread(); i < end; i += S.threads()) visit(i);
  }

  template <class Visit>
  BATCHLA_INLINE void deal_steps(Visit visit) const {
    deal(steps() - margin, [&](int k) { visit(margin + k); });
  }

  // Element 0 of a vector, or (0, 0) of a matrix, is the first after the margin.
  template <class V = T>
  BATCHLA_INLINE Strided<V> at(int slot) const {
    return call.matrix<V>(slot, index);
  }

  // Right-hand sides and their solutions have no margin before their columns.
  BATCHLA_INLINE Window<T> window(int slot) const {
    const int left = reads_b(S.task) && (slot == kB || slot == kX) ? 0 : margin;
    const Operand& operand = call.operands[slot];
    return {at(slot).from(-margin, -left), margin, int(margin + operand.rows), left,
            int(left + (slot == kB ? call.operands[kX] : operand).cols)};
  }

  BATCHLA_INLINE Rows<T, S> strip() const { return {group.template shared<T>(kLayout.strip)}; }
  BATCHLA_INLINE Rows<T, S> corner() const { return {group.template shared<T>(kLayout.corner)}; }

  BATCHLA_INLINE T* stages(int warp) const {
    return group.template shared<T>(kLayout.stages + warp * kLayout.warp_bytes);
  }

  // The family's own values for each row.
  template <class V>
  BATCHLA_INLINE V* row_values(int which = 0) const {
    return reinterpret_cast<V*>(&strip()(rows(), 0)) + which * rows();
  }

  BATCHLA_INLINE Factors<T> factors() const {
    const Operand& work = call.operands[kWork];
    return {reinterpret_cast<T*>(work.data + blockIdx.x * work.row_stride),
            unsigned(gpu::factor_rows(S, call.operands[kA].rows))};
  }

  // Fills the strip's rows from `first` on with the matrix's columns from `left` on. Row i goes to
  // `place(i)`. This is a barrier too.
  template <class Place = SameRow>
  BATCHLA_INLINE void load_matrix(int left, int first = 0, Place place = {}) {
    const int end = end_of_read(left);
    start_load<kTile>(window(kA).from_column(left), first, end, place);
    intrinsics::wait_for_copies();
    __syncwarp();
#pragma unroll 1
    for (int i = first + thread(); i < end; i += S.threads()) {
      if (reads_triangle(S.flags) && (S.flags & kConjugate || unsigned(i - left) < kTile)) {
        change_row(place(i), [&](int j, T x) {
          return entry_of<T>(S.flags, i, left + j, [&] { return x; });
        });
      }
      const Run<T, kTile> row = strip().template run<kTile>(place(i), 0);
      FiniteProbe<RealOf<T>> probes[4];
      BATCHLA_UNROLL
      for (int j = 0; j < kTile; ++j) probes[j % 4].show(row[j]);
      BATCHLA_UNROLL
      for (const auto& probe : probes) finite_ &= probe.all_finite();
    }
    group.sync();
  }

  // The same for `S.width` right-hand sides, or columns of the identity.
  template <class Place>
  BATCHLA_INLINE void load_rhs(int left, Place place) const {
    if constexpr (reads_b(S.task)) {
      start_load<S.width>(window(kB).from_column(left), 0, rows(), place);
      if (S.width == kTile) prefetch(at(kB), left + kTile, call.operands[kX].cols);
    } else {
      deal(rows(), [&](int i) {
        const Rows<T, S> row = strip().from(place(i));
        row.template run<kTile>(0, 0) = {};
        if (unsigned(i - left) < kTile) row(0, i - left) = T(1);
      });
    }
    group.finish_copies();
  }

  // Starts to bring the strip that this block loads after this one to the cache.
  BATCHLA_INLINE void prefetch_after(int left) const {
    const bool is_last = left + kTile >= n();
    const int64 next = index + (is_last ? gridDim.x : 0);
    if (next >= call.count) return;
    prefetch<S.flags>(call.matrix<T>(kA, next), is_last ? 0 : left + kTile - margin, n() - margin);
  }

  // Adds the strip's rows from `first` on to the factors, where row i goes to `place(i)`. Those
  // before `cold_end` are not needed again soon.
  template <class Place = SameRow>
  BATCHLA_INLINE void keep(int left, int first, int cold_end, Place place = {}) const {
    constexpr int kRun = kPiece<T>, kRuns = kPanelWidth / kRun;
    const unsigned own = thread(), col = own % kRuns * kRun;
#pragma unroll 2
    for (int i = first + own / kRuns; i < end_of_read(left); i += S.threads() / kRuns) {
      const int row = place(i);
      BATCHLA_UNROLL
      for (int j = 0; j < kTile; j += kPanelWidth) {
        auto& to = reinterpret_cast<Run<T, kRun>&>(factors().in_panel(left + j, row, col));
        const Run<T, kRun> x = strip().template run<kRun>(i, j + col);
        i < cold_end ? intrinsics::store<true>(&to, x) : void(to = x);
      }
    }
  }

  // Takes the matrix as its own factors.
  template <class Place = SameRow>
  BATCHLA_INLINE void keep_matrix(Place place = {}) {
#pragma unroll 1
    for (int left = 0; left < n(); left += kTile) {
      const int first = reads_triangle(S.flags) && !(S.flags & kUpper) ? left : 0;
      load_matrix(left, first);
      prefetch_after(left);
      keep(left, first, 0, place);
      group.sync();
    }
  }

  BATCHLA_INLINE void note_failure(int step) { failure_ = smaller(failure_, step); }

  template <class Pivot>
  BATCHLA_INLINE void note_zeros(Pivot pivot) {
    deal_steps([&](int k) {
      if (is_zero(pivot(k))) note_failure(k);
    });
  }

  // From all that the threads have loaded and noted. Stored factors may come with their own info.
  BATCHLA_INLINE int info() const {
    const bool known = S.flags & kFactored && call.has(kPrior);
    const int prior = known ? call.prior(index) : 0;
    const int first = -maximum(known || finite_ ? -failure_ : 1);
    return prior ? prior : first < 0 ? kNotFinite : first < kNoFailure ? first - margin + 1 : 0;
  }

  // Over the block, and a barrier too.
  BATCHLA_INLINE int maximum(int x) const {
    x = group.maximum(x);
    if constexpr (S.warps > 1) {
      int* const of_warps = group.template shared<int>(kLayout.reductions);
      if (lane() == 0) of_warps[warp()] = x;
      group.sync();
      x = group.maximum(of_warps[smaller(lane(), S.warps - 1)]);
    }
    group.sync();
    return x;
  }

 private:
  static constexpr int kNoFailure = 1 << 30;

  static BATCHLA_INLINE int margin_of(const Operand& a) {
    const auto padding = [](unsigned extent) { return -extent % larger(kTile, 1); };
    return smaller(padding(a.rows), padding(a.cols)) / kPanelWidth * kPanelWidth;
  }

  // An upper triangle has nothing below its diagonal tile.
  BATCHLA_INLINE int end_of_read(int left) const {
    return reads_triangle(S.flags) && S.flags & kUpper ? left + kTile : rows();
  }

  // With zeros outside the window. A warp copies the rows that `deal` gives to its lanes.
  template <int Cols, class Place>
  BATCHLA_INLINE void start_load(const Window<T>& w, int first, int end, Place place) const {
    walk<Cols>(w, first + warp() * kWarp, end, S.threads(), lane(), [&](auto batch) {
      T* to[batch.kSize];
      batch.each([&](int e, int i, int j) {
        to[e] = &strip()(place(kTile == kWarp || i < end ? i : 0), j);
      });
      batch.each_in(w, [&](int e, auto* from, bool exists) {
        if (kTile < kWarp && batch.top + e * batch.kDown >= end) return;
        if constexpr (sizeof(*from) == gpu::kAlignment) {
          intrinsics::start_wide_copy(to[e], from, exists);
        } else {
          intrinsics::start_copy_or_clear(*to[e], from->values, exists);
        }
      });
    });
  }

  template <class Change>
  BATCHLA_INLINE void change_row(int i, Change change) const {
    Run<T, kTile> row = strip().template run<kTile>(i, 0);
    BATCHLA_UNROLL
    for (int j = 0; j < kTile; ++j) row[j] = change(j, row[j]);
    strip().template run<kTile>(i, 0) = row;
  }

  // A strip of an operand with so many columns. A slanting walk meets every line, in either layout.
  template <int Flags = 0>
  BATCHLA_INLINE void prefetch(Strided<T> x, int left, int cols) const {
    constexpr int kLine = smaller<int>(128 / sizeof(T), kTile);
    const bool is_upper = reads_triangle(Flags) && Flags & kUpper;
    const int top = reads_triangle(Flags) && !is_upper ? left : 0;
    const int end = smaller(m() - margin, is_upper ? left + kTile : m());
    deal(left < cols ? end - top : 0, [&](unsigned i) {
      BATCHLA_UNROLL
      for (int first = 0; first < kTile; first += kLine) {
        intrinsics::prefetch(&x(top + i, smaller<int>(left + first + i % kLine, cols - 1)));
      }
    });
  }

  const int warp_ =
      S.warps == 1 ? 0 : gpu::uniform((group.warp() + (scrambled(blockIdx.x, 1) >> 16)) % S.warps);
  bool finite_ = true;
  int failure_ = kNoFailure;
};

}  // namespace batchla::tiled
