// One-sided Jacobi on the rows of an upper triangular R of at most `S.cols` rows, with one matrix
// to a block or to several that cooperate. It computes what team.cuh does, and has the same
// members.
//
// The rows lie in scratch memory, in bands that have one row for each subgroup. The subgroups keep
// one band in their registers, while each later band visits shared memory and meets it. Cooperating
// blocks take the kept bands cyclically, each a step behind the one before. So their number changes
// no bit of the result.
#pragma once

#include "batchla/algorithms/jacobi/row.cuh"
#include "batchla/simt/norm_scan.cuh"

namespace batchla::block {

// The orthogonal rows are written to the result kX. Least squares has its solutions there, so its
// rows overwrite kInverse, which it no longer needs.
template <class T, gpu::Spec S>
class Jacobi {
  using Real = RealOf<T>;
  using Row = team::Row<T, S>;
  using Piece = typename Row::Piece;
  static constexpr int kBand = gpu::Subgroups<S>::kCount;
  static constexpr gpu::BlockJacobiLayout kLayout{S};

  const gpu::Group<S> group_;
  const Call& call_;

 public:
  const int n = call_.operands[kA].rows, nrhs = S.width ? call_.operands[kB].cols : 0;
  const Strided<T> matrix = call_.matrix<T>(S.width ? kInverse : kX, blockIdx.x);
  const Strided<T> rhs = call_.matrix<T>(kB, blockIdx.x);
  gpu::Subgroups<S> subgroups{group_, kLayout.reductions};

  BATCHLA_INLINE Jacobi(gpu::Group<S> group, const Call& call) : group_(group), call_(call) {}

  BATCHLA_INLINE Real& lengths(int k) const {
    return group_.template shared<Real>(kLayout.lengths)[k];
  }

  BATCHLA_INLINE team::NormScan<T, S> fetch() {
    team::NormScan<T, S> scan(group_, subgroups, n, [&](int i, int j) { return r_(j, i); });
    scan.largest = blocks_.largest(scan.largest);
    scan.finite = !blocks_.any(!scan.finite);
    return scan;
  }

  // Only the first block gets the results.
  BATCHLA_INLINE int run(const team::NormScan<T, S>& scan, bool) {
    const Scaling<Real> scaling(scan.largest, n);
#pragma unroll 1
    for (int band = blocks_.rank(); band < bands_; band += blocks_.size()) {
      const int i = band * kBand + subgroups.index();
      Row row{};
      row.each(subgroups, i < n ? n : 0, i < n ? nrhs : 0, [&](T& x, int j, bool is_rhs) {
        x = is_rhs ? rhs(i, j) : j >= i ? scaling.apply(r_(i, j)) : T(0);
      });
      row.post(stored(band));
    }
    bool active = blocks_.any(scan.finite);  // As a barrier.
#pragma unroll 1
    for (int sweeps = 0; sweeps < max_sweeps(n) && active; ++sweeps) {
      active = blocks_.any(__syncthreads_or(sweep(sweeps * bands_)));
    }
    const int info = scan.info(!active);
    if (blocks_.rank() == 0) sort(info == 0);
    return info;
  }

 private:
  // Each thread reads only what it, or its like in another block, wrote.
  BATCHLA_INLINE Piece* stored(int band) const {
    return &scratch_() + int64(band) * Row::kPieces * S.threads() + threadIdx.x;
  }

  BATCHLA_INLINE Piece* visitor(int subgroup) const {
    return group_.template shared<Piece>(kLayout.visitors) + subgroup * S.splits +
           subgroups.member();
  }

  // Returns whether a rotation was significant.
  BATCHLA_INLINE bool sweep(int first_token) {
    const int own = subgroups.index();
    bool significant = false;
#pragma unroll 1
    for (int band = blocks_.rank(); band < bands_; band += blocks_.size()) {
      const auto take = [&](int which) {
        if (band > 0) blocks_.await_token(which, first_token + band - 1);
        return Row::collect(stored(which));
      };
      Row kept = take(band);
      // Within a band, the two subgroups of a pair make the same rotation, and each keeps its own
      // row.
#pragma unroll 1
      for (int round = 1; round < kBand; ++round) {
        kept.post(visitor(own));
        __syncthreads();
        Row first = Row::collect(visitor(smaller(own, own ^ round)));
        kept = Row::collect(visitor(larger(own, own ^ round)));
        __syncthreads();
        significant |= meet(first, kept);
        if (own < (own ^ round)) kept = first;
      }
#pragma unroll 1
      for (int later = band + 1; later < bands_; ++later) {
        take(later).post(visitor(own));
#pragma unroll 1
        for (int round = 0; round < kBand; ++round) {
          Row other = Row::collect(visitor(own ^ round));
          significant |= meet(kept, other);
          other.post(visitor(own ^ round));
          __syncthreads();
        }
        Row::collect(visitor(own)).post(stored(later));
        blocks_.pass_token(later, first_token + band);
      }
      kept.post(stored(band));
    }
    return significant;
  }

  BATCHLA_INLINE bool meet(Row& first, Row& second) {
    const Rotation<T> rotation = first.rotation_with(second, subgroups);
    if (rotation.rotates) first.rotate_with(second, rotation);
    return rotation.significant;
  }

  BATCHLA_INLINE void sort(bool good) {
    Real* const sizes = &lengths(S.cols);
#pragma unroll 1
    for (int band = 0; band < bands_; ++band) {
      const int i = band * kBand + subgroups.index();
      const Real size = Row::collect(stored(band)).length(subgroups);
      if (i < n && subgroups.member() == 0) sizes[i] = good ? size : 0;
    }
    __syncthreads();
#pragma unroll 1
    for (int i = subgroups.index(); i < n; i += kBand) {
      const int place = place_among(n, i, [&](int k) { return sizes[k]; });
      if (subgroups.member() == 0) lengths(place) = good ? sizes[i] : not_a_number<Real>();
      if (S.routine == kOrthogonalize && !(S.flags & kVectors)) continue;
      Row::collect(stored(i / kBand)).each(subgroups, n, nrhs, [&](T x, int j, bool is_rhs) {
        (is_rhs ? rhs : matrix)(place, j) = good ? x : not_a_number<T>();
      });
    }
    __syncthreads();
  }

  const Strided<T> r_ = call_.matrix<T>(kA, blockIdx.x);
  const Strided<Piece> scratch_ = call_.matrix<Piece>(kWork, blockIdx.x);
  const gpu::CooperatingBlocks<S> blocks_{group_, call_};
  const int bands_ = ceil_div(n, kBand);
};

}  // namespace batchla::block
