// Brings the left factor of a warp's product from scratch memory, a few steps before it is needed.
//
// It passes through shared memory. Loads to registers would save that, but the compiler moves them
// down to their first use.
#pragma once

#include "batchla/algorithms/strip/workspace.cuh"

namespace batchla::tiled {

// Where a step lies in a view: the first of a tile's rows, and the first of eight columns.
struct Step {
  int top, left;
};

// Goes along a tile's rows from the column `left` to before `end`, and then along another tile's.
struct StepsAlongTiles {
  Step next;
  int left, end, rows_apart;

  BATCHLA_INLINE Step take() {
    const Step step = next;
    next.left += kStepTerms;
    if (next.left == end) next = {next.top + rows_apart, left};
    return step;
  }
};

// A step of a view in shared memory, as *segments* of eight neighbours in the factors.
template <class T, Spec S, class AnyView>
struct Stage {
  Run<T, kStepTerms>* segments;

  // The warp starts the copies.
  BATCHLA_INLINE void fetch(const AnyView& from, Step step, unsigned lane) const {
    constexpr int kPieces = kStepTerms / kPiece<T>;
    const int within = lane % kPieces * kPiece<T>;
    BATCHLA_UNROLL
    for (int first = 0; first < S.cols; first += kWarp / kPieces) {
      const unsigned q = first + lane / kPieces, i = q - q % kStepTerms, k = q % kStepTerms;
      const T& source = AnyView::kTransposed
                            ? from.factors.in_panel(step.top + i, from.order(step.left + k), within)
                            : from.factors.in_panel(step.left, from.order(step.top + q), within);
      intrinsics::start_wide_copy(&segments[AnyView::kTransposed ? i + slot_of(k) : q][within],
                                  &source);
    }
  }

  BATCHLA_INLINE T operator()(unsigned i, unsigned k) const {
    const T x = AnyView::kTransposed ? segments[i - i % kStepTerms + slot_of(k)][i % kStepTerms]
                                     : segments[i][k];
    return conjugate_if(AnyView::kConjugated, x);
  }

  // As the left factor of a product.
  BATCHLA_INLINE auto pairs() const {
    return [*this](int i, int k) {
      if constexpr (AnyView::kTransposed) return Run<T, 2>{(*this)(i, k), (*this)(i, k + 1)};
      const Run<T, 2> x = reinterpret_cast<const Run<T, 2>&>(segments[i][k]);
      return Run<T, 2>{conjugate_if(AnyView::kConjugated, x[0]),
                       conjugate_if(AnyView::kConjugated, x[1])};
    };
  }

 private:
  // The even terms come first, so that a fragment's elements lie in different banks.
  static BATCHLA_INLINE unsigned slot_of(unsigned k) { return k / 2 + k % 2 * 4; }
};

// `where(s)` gives step s, and is called once for each, in order. The warp's stages are its own
// until the last step is taken.
template <class T, Spec S, class AnyView, class Where>
class Stream {
 public:
  BATCHLA_INLINE Stream(const Workspace<T, S>& work, AnyView from, int steps, Where where)
      : stages_(work.stages(work.warp())),
        from_(from),
        where_(where),
        steps_(steps),
        lane_(work.lane()) {
    __syncwarp();
    BATCHLA_UNROLL
    for (int s = 0; s < gpu::kStages - 1; ++s) fetch(s);
  }

  // Calls `use(stage)` for step s. The steps must be taken in order.
  template <class Use>
  BATCHLA_INLINE void take(int s, Use use) const {
    intrinsics::wait_for_groups<gpu::kStages - 2>();
    __syncwarp();
    use(stage(s));
    fetch(s + gpu::kStages - 1);
  }

 private:
  BATCHLA_INLINE Stage<T, S, AnyView> stage(unsigned s) const {
    return {reinterpret_cast<Run<T, kStepTerms>*>(stages_) + s % gpu::kStages * S.cols};
  }

  BATCHLA_INLINE void fetch(int s) const {
    if (s < steps_) stage(s).fetch(from_, where_(s), lane_);
    intrinsics::end_group();
  }

  T* const stages_;
  const AnyView from_;
  const Where where_;
  const int steps_, lane_;
};

template <class T, Spec S, class AnyView, class Where>
BATCHLA_INLINE Stream<T, S, AnyView, Where> stream_of(const Workspace<T, S>& work, AnyView from,
                                                      int steps, Where where) {
  return {work, from, steps, where};
}

}  // namespace batchla::tiled
