// Banded solves with an item in each lane of a block's first warp.
//
// The rows come through shared memory in chunks, in the order of the caller's strides. U never goes
// to global memory: the way down keeps only the front at each chunk's start, and the way up makes
// each chunk's part of U again. While one chunk is worked on, the other warps move the next.
#pragma once

#include "batchla/algorithms/band/front.hpp"
#include "batchla/algorithms/band/layout.hpp"
#include "batchla/algorithms/band/lines.hpp"
#include "batchla/simt/group.cuh"

namespace batchla::band {

using gpu::kWarp;
using gpu::Spec;

// If the call has kPrior, that is an int for each item, and only those that are not 0 are solved.
template <class T, Spec S>
class Sweep {
  static constexpr gpu::SweepLayout kLayout{S};
  static constexpr int kWidth = S.cols, kChunk = S.width, kSolution = kWidth + 2;
  static constexpr int kRowsAtOnce = kWidth <= 4 ? 4 : 1;
  static constexpr bool kOverlaps = S.rolled > 1;
  static constexpr int kMovers = (S.warps - kOverlaps) * kWarp;

 public:
  BATCHLA_INLINE Sweep(gpu::Group<S> group, const Call& call) : group_(group), system_(call) {}

  BATCHLA_INLINE void run() {
    const int64 own = int64(blockIdx.x) * kWarp + group_.lane();
    const int64 item = smaller(own, system_.items() - 1);
    const int* const chosen = reinterpret_cast<int*>(system_.call.operands[kPrior].data);
    const bool is_wanted = own == item && (!chosen || chosen[item]);
    wanted_ = group_.ballot(is_wanted);
    if (wanted_ == 0) return;
#pragma unroll 1
    for (int j = group_.warp(); j <= kSolution; j += S.warps) {
      starts(j)[group_.lane()] = system_.start(system_.line(j, S.rows, kWidth), item);
    }
    group_.sync();

    const bool works = gpu::uniform(group_.warp()) == 0, moves = !kOverlaps || !works;
    const int last = kOverlaps ? (system_.n - 1) / kChunk : 0;
    const auto chunk_of = [&](int visit) { return last - larger(visit - last, last - visit); };
    if (moves) fetch(0, 0);
#pragma unroll 1
    for (int visit = 0; visit <= 2 * last; ++visit) {
      group_.finish_copies();
      if (works) {
        work_on(chunk_of(visit), visit, last, [&](int info) {
          if (is_wanted) system_.report(item, info);
        });
      } else if constexpr (kOverlaps) {
        if (visit < 2 * last) fetch(chunk_of(visit + 1), visit + 1);
        if (visit > last) store(chunk_of(visit - 1)), group_.sync_anywhere();
      }
    }
    group_.sync();
    if (moves) store(0);
  }

 private:
  BATCHLA_INLINE char** starts(int j) const {
    return group_.template shared<char*>(kLayout.starts) + j * kWarp;
  }

  BATCHLA_INLINE T& held(int visit, int j, int item, int row) const {
    const int line = j == kSolution ? kLayout.solution : visit % 2 * kLayout.lines + j;
    return group_.template shared<T>(
        kLayout.buffers)[line * kLayout.line_elements + item * (kChunk | 1) + row];
  }

  template <class Report>
  BATCHLA_INLINE void work_on(int chunk, int visit, int last, Report report) {
    const int first = chunk * kChunk, count = smaller(kChunk, system_.n - first);
    const auto row = [&](int i) {
      return [this, visit, i](int j) -> T& { return held(visit, j, group_.lane(), i); };
    };
    if constexpr (kOverlaps) {
      T* const saved = reinterpret_cast<T*>(system_.call.operands[kWork].data) + group_.lane() +
                       blockIdx.x * gpu::checkpoint_elements(S, system_.n);
      const auto checkpoint = [&](int i, int j) -> T& {
        return saved[((int64(chunk) * S.rows + i) * (kWidth + 1) + j) * kWarp];
      };
      if (visit < last) {
        front_.each_held([&](T x, int i, int j) { checkpoint(i, j) = x; });
#pragma unroll kRowsAtOnce
        for (int i = 0; i < kChunk; ++i) front_.template eliminate<false>(first + i, row(i));
        return;
      }
      if (visit > last) front_.each_held([&](T& x, int i, int j) { x = checkpoint(i, j); });
    }
#pragma unroll kRowsAtOnce
    for (int i = 0; i < count; ++i) front_.eliminate(first + i, row(i));
    if (visit == last) report(front_.finish(system_.n));
    if (visit > last) group_.sync_anywhere();  // The last chunk's X has been stored.
#pragma unroll kRowsAtOnce
    for (int i = count - 1; i >= 0; --i) row(i)(kSolution) = front_.substitute(row(i));
  }

  // Calls `copy(here, there, whether that exists, its item)`, with neighbours in memory together.
  template <class Copy>
  BATCHLA_INLINE void pair_up(int j, int chunk, int visit, Copy copy) const {
    const Line line = system_.line(j, S.rows, kWidth);
    const auto one = [&](int item, int i) {
      const int row = chunk * kChunk + i;
      copy(held(visit, j, item, i), reinterpret_cast<T*>(starts(j)[item] + row * line.stride),
           line.has(row), item);
    };
    const unsigned mover = group_.thread() - kOverlaps * kWarp;
    const int64 spacing = starts(j)[1] - starts(j)[0];
    if (spacing != 0 && llabs(spacing) < llabs(line.stride)) {
#pragma unroll 4
      for (int i = mover / kWarp; i < kChunk; i += kMovers / kWarp) one(group_.lane(), i);
    } else if constexpr (kMovers % kChunk == 0) {
#pragma unroll 4
      for (int item = mover / kChunk; item < kWarp; item += kMovers / kChunk)
        one(item, mover % kChunk);
    } else {
#pragma unroll 4
      for (unsigned e = mover; e < kWarp * kChunk; e += kMovers) one(e / kChunk, e % kChunk);
    }
  }

  // A chunk's lines are too short for memory to be fast at, so the next chunks' come to the cache.
  BATCHLA_INLINE void fetch(int chunk, int visit) const {
#pragma unroll 1
    for (int j = 0; j < kSolution; ++j) {
      pair_up(j, chunk, visit, [](T& here, const T* there, bool exists, int) {
        intrinsics::start_copy_or_clear<kOverlaps>(here, there, exists);
      });
    }
  }

  BATCHLA_INLINE void store(int chunk) const {
    pair_up(kSolution, chunk, 0, [&](T here, T* there, bool exists, int item) {
      if (exists && wanted_ >> item & 1) *there = here;
    });
  }

  const gpu::Group<S> group_;
  const System system_;
  Front<T, lane::Fixed<S.rows>, lane::Fixed<kWidth>> front_{{}, {}};
  unsigned wanted_;
};

}  // namespace batchla::band
