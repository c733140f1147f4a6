// Solves from a triangle, or from stored LU or Cholesky factors, of any size, for at most `S.width`
// right-hand sides.
//
// A block reads each triangle once, a band of rows at a time, and checks it on the way. All of its
// warps subtract the known part of the solution from the band, and one solves the band's corner.
// Cooperating blocks take the bands cyclically. Each learns the whole solution, as it is found.
#pragma once

#include "batchla/algorithms/substitution/layout.hpp"
#include "batchla/math/divisor.hpp"
#include "batchla/simt/access.cuh"
#include "batchla/simt/cooperative.cuh"
#include "batchla/simt/group.cuh"
#include "batchla/simt/subgroups.cuh"

namespace batchla::block {

template <class T, gpu::Spec S>
class FewRhs {
  static constexpr int kBand = gpu::kWarp, kWidth = S.width, kOwnRows = kBand / S.warps;
  static constexpr int kDepth = sizeof(T) * kWidth > 16 ? 2 : 4;  // Times kOwnRows loads in flight.
  static constexpr bool kCooperates = S.flags & kCooperative;
  static constexpr gpu::FewRhsLayout kLayout{S};

 public:
  BATCHLA_INLINE FewRhs(gpu::Group<S> group, const Call& call) : group_(group), call_(call) {}

  BATCHLA_INLINE void run() {
    const bool transposed = call_.flags & kTranspose, unit = call_.flags & kUnitDiagonal;
    const auto b = call_.matrix<T>(kB, blockIdx.x), x = call_.matrix<T>(kX, blockIdx.x);
    const int cols = call_.operands[kX].cols;
    each_row([&](int i) {
      for (int c = 0; c < kWidth; ++c) rhs(i, c) = c < cols ? b(i, c) : T(0);
    });
    const bool valid = !S.lu() || fetch_pivots();
    if (S.lu() && valid && !transposed) exchange(false);
#pragma unroll 1
    for (int pass = 0; pass < (S.flags & kTriangular ? 1 : 2); ++pass) {
      const bool adjoint = S.flags & kHermitian && pass;
      first_channel_ = pass * kWidth * n_;
      substitute(pass || call_.flags & kUpper, transposed || adjoint,
                 adjoint != bool(call_.flags & kConjugate), S.lu() ? transposed == pass : unit);
    }
    if (S.lu() && valid && transposed) exchange(true);

    // The worst finding has the highest mark.
    const int own = probe_.all_finite() || call_.has(kPrior) ? n_ - first_zero_ : n_ + 1;
    const int mark = blocks_.largest(subgroups_.template largest<S.threads()>(own));
    if (blocks_.rank() > 0) return;
    const int found = mark > n_ ? kNotFinite : mark > 0 ? n_ - mark + 1 : 0;
    const int prior = call_.prior(blockIdx.x), info = !valid ? kBadPivots : prior ? prior : found;
    if (threadIdx.x == 0) call_.report(blockIdx.x, info);
    const bool good = info == 0 || call_.flags & kPanel;
    each_row([&](int i) {
      for (int c = 0; c < cols; ++c) x(i, c) = good ? rhs(i, c) : not_a_number<T>();
    });
  }

 private:
  // An upper triangle is a lower one when both of its indices run backwards.
  struct Triangle {
    Strided<T> a;
    int start, direction;
    bool conjugated;

    BATCHLA_INLINE int row(int i) const { return start + direction * i; }
    BATCHLA_INLINE T as_read(T x) const { return conjugate_if(conjugated, x); }
  };

  template <class Visit>
  BATCHLA_INLINE void each_row(Visit visit) const {
    for (int i = threadIdx.x; i < n_; i += S.threads()) visit(i);
    __syncthreads();
  }

  BATCHLA_INLINE T& rhs(int i, int c) const {
    return group_.template shared<T>(kLayout.rhs)[c * n_ + i];
  }

  BATCHLA_INLINE int& pivot(int k) const { return reinterpret_cast<int*>(&rhs(0, kWidth))[k]; }

  BATCHLA_INLINE T& corner(int i, int j) const {
    return group_.template shared<T>(kLayout.corner)[i * (kBand + 1) + j];
  }

  BATCHLA_INLINE T& partial(int part, int c, int i) const {
    return group_.template shared<T>(kLayout.partial)[(part * kWidth + c) * kBand + i];
  }

  BATCHLA_INLINE bool fetch_pivots() const {
    const auto pivots = call_.matrix<int>(kPivots, blockIdx.x);
    bool valid = true;
    each_row([&](int k) { valid &= unsigned(pivot(k) = pivots(k)) < n_; });
    return __syncthreads_and(valid);
  }

  BATCHLA_INLINE void exchange(bool backwards) const {
    for (int step = 0; step < n_ && threadIdx.x < kWidth; ++step) {
      const int k = backwards ? n_ - 1 - step : step;
      swap_if(true, rhs(k, threadIdx.x), rhs(pivot(k), threadIdx.x));
    }
    __syncthreads();
  }

  BATCHLA_INLINE void substitute(bool upper, bool transposed, bool conjugated, bool unit) {
    Triangle t{call_.matrix<T>(kA, blockIdx.x), upper ? n_ - 1 : 0, upper ? -1 : 1, conjugated};
    swap_if(transposed, t.a.row_stride, t.a.col_stride);
    t.a = {reinterpret_cast<char*>(&t.a(t.start, t.start)), t.direction * t.a.row_stride,
           t.direction * t.a.col_stride};
    const bool by_column = llabs(t.a.row_stride) < llabs(t.a.col_stride);
    const int step = blocks_.size() * kBand;
    known_ = 0;
#pragma unroll 1
    for (int top = blocks_.rank() * kBand; top < n_; top += step) {
      fetch_corner(t, top, by_column, unit);
      by_column ? gather<true>(t, top) : gather<false>(t, top);
      if constexpr (!kCooperates) prefetch_band(t, top + step, by_column);
      group_.finish_copies();
      if (gpu::uniform(group_.warp()) == 0) solve_corner(t, top, unit);
      known_ = top + kBand;
      __syncthreads();
    }
    learn(t, n_, false);
  }

  BATCHLA_INLINE void fetch_corner(const Triangle& t, int top, bool by_column, bool unit) const {
    int i = group_.warp() * kOwnRows, j = group_.lane(), down = 1, across = 0;
    swap_if(by_column, i, j), swap_if(by_column, down, across);
    const int64 stride = by_column ? t.a.col_stride : t.a.row_stride;
    Strided<T> from = t.a.from(top + i, top + j);
    BATCHLA_UNROLL
    for (int r = 0; r < kOwnRows; ++r, i += down, j += across, from.data += stride) {
      gpu::start_copy(corner(i, j), from(), top + i < n_ && j + unit <= i);
    }
  }

  // Gets the solution's rows up to `end` from the other blocks.
  BATCHLA_INLINE void learn(const Triangle& t, int end, bool urgent) {
    if (!kCooperates || end <= known_) return;
    for (int i = known_ + threadIdx.x; i < end; i += S.threads()) {
      for (int c = 0; c < kWidth; ++c) {
        rhs(t.row(i), c) = blocks_.template receive<T>(first_channel_ + c * n_ + i, urgent);
      }
    }
    known_ = end;
    __syncthreads();
  }

  // Memory would otherwise be idle while one warp solves the corner.
  BATCHLA_INLINE void prefetch_band(const Triangle& t, int top, bool by_column) const {
    constexpr int kLine = 128 / sizeof(T);
    const int lines = top < n_ ? (top + kBand) * (kBand / kLine) : 0;
#pragma unroll 1
    for (unsigned e = threadIdx.x; e < lines; e += S.threads()) {
      const int i = by_column ? e * kLine % kBand : e % kBand;
      const int j = by_column ? e * kLine / kBand : e / kBand * kLine;
      if (top + i < n_ && j <= top + i) gpu::prefetch(&t.a(top + i, j));
    }
  }

  BATCHLA_INLINE void subtract(const Triangle& t, T entry, int j, T (&sums)[kWidth]) {
    probe_.show(entry);
    BATCHLA_UNROLL
    for (int c = 0; c < kWidth; ++c) {
      sums[c] = minus_product(sums[c], t.as_read(entry), rhs(t.row(j), c));
    }
  }

  // Takes what is known from the band's rows. Rows past the last repeat it. Both ways of reading
  // add the same terms in the same order, so strides change no bit.
  template <bool ByColumn>
  BATCHLA_INLINE void gather(const Triangle& t, int top) {
    static_assert(kOwnRows == 4);
    const auto row = [&](int r) { return ByColumn ? group_.lane() : group_.warp() * kOwnRows + r; };
    const auto col = [&](int r) { return ByColumn ? group_.warp() + r * S.warps : group_.lane(); };
    Strided<T> next[kOwnRows];
    BATCHLA_UNROLL
    for (int r = 0; r < kOwnRows; ++r) next[r] = t.a.from(smaller(top + row(r), n_ - 1), col(r));
    T sums[kOwnRows][kWidth] = {};
#pragma unroll 1
    for (int left = 0; left < top; left += kDepth * kBand) {
      T entries[kDepth][kOwnRows];
      each_load(top - left, [&](int d, int r) {
        entries[d][r] = next[r]();
        next[r] = next[r].from(0, kBand);
      });
      const int end = left + kDepth * kBand;
      learn(t, smaller(end, top), end >= top);
      each_load(top - left, [&](int d, int r) {
        subtract(t, entries[d][r], left + d * kBand + col(r), sums[r]);
      });
    }
    BATCHLA_UNROLL
    for (int c = 0; c < kWidth; ++c) {
      if constexpr (ByColumn) {
        partial(group_.warp(), c, row(0)) = (sums[0][c] + sums[2][c]) + (sums[1][c] + sums[3][c]);
      } else {
        BATCHLA_UNROLL
        for (int r = 0; r < kOwnRows; ++r) {
          T sum = sums[r][c] + group_.from_partner(sums[r][c], 2 * S.warps);
          sum = sum + group_.from_partner(sum, S.warps);
          if (group_.lane() < S.warps) partial(group_.lane(), c, row(r)) = sum;
        }
      }
    }
  }

  template <class Visit>
  static BATCHLA_INLINE void each_load(int remaining, Visit visit) {
    BATCHLA_UNROLL
    for (int d = 0; d < kDepth; ++d) {
      if (d > 0 && d * kBand >= remaining) break;
      BATCHLA_UNROLL
      for (int r = 0; r < kOwnRows; ++r) visit(d, r);
    }
  }

  // A lane to a row, as in team.cuh.
  BATCHLA_INLINE void solve_corner(const Triangle& t, int top, bool unit) {
    const int i = group_.lane(), count = smaller(kBand, n_ - top);
    const bool live = i < count;
    T y[kWidth];
    BATCHLA_UNROLL
    for (int c = 0; c < kWidth; ++c) {
      y[c] = live ? rhs(t.row(top + i), c) : T(0);
      BATCHLA_UNROLL
      for (int part = 0; part < S.warps; ++part) y[c] = y[c] + partial(part, c, i);
    }
    const T own = live && !unit ? t.as_read(corner(i, i)) : T(1);
    const Divisor<T> diagonal = pivot_divisor(own);
    probe_.show(own);
    if (is_zero(own)) first_zero_ = smaller(first_zero_, t.row(top + i));
#pragma unroll 8
    for (int j = 0; j < count; ++j) {
      const bool pending = live && i > j;
      const T entry = pending ? t.as_read(corner(i, j)) : T(0);
      probe_.show(entry);
      BATCHLA_UNROLL
      for (int c = 0; c < kWidth; ++c) {
        const T known = group_.broadcast(unit ? y[c] : diagonal.estimate(y[c]), j);
        if (pending) y[c] = minus_product(y[c], entry, known);
      }
    }
    BATCHLA_UNROLL
    for (int c = 0; c < kWidth; ++c) {
      const T x = unit ? y[c] : diagonal(y[c]);
      if (live && kCooperates) blocks_.send(first_channel_ + c * n_ + top + i, x);
      if (live) rhs(t.row(top + i), c) = x;
    }
  }

  const gpu::Group<S> group_;
  const Call& call_;
  const int n_ = call_.operands[kA].rows;
  gpu::Subgroups<S> subgroups_{group_, kLayout.reductions};
  const gpu::CooperatingBlocks<S> blocks_{group_, call_};
  FiniteProbe<RealOf<T>> probe_;
  int first_zero_ = n_, first_channel_, known_;
};

}  // namespace batchla::block
