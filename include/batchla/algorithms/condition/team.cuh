// An estimate of the reciprocal condition number from an LU in a tile, by one warp's lanes.
#pragma once

#include "batchla/algorithms/substitution/team.cuh"
#include "batchla/math/estimate.hpp"

namespace batchla::team {

BATCHLA_INLINE constexpr Spec with_one_warp(Spec s) {
  s.warps = 1;
  return s;
}

// Row exchanges do not change the inverse's norm, so the solves leave them out.
template <class T, Spec S>
class LuProbes {
  using Real = RealOf<T>;
  static constexpr Spec kWarpSpec = with_one_warp(S);

 public:
  BATCHLA_INLINE explicit LuProbes(Group<S> group) : tiles_(group) {
    x_.fill([](int, int) { return T(0); });
  }

  // Before the matrix is factored.
  BATCHLA_INLINE Real size() const {
    Real size = 0;
    each_step<S>(tiles_.group, [&](int j) {
      Real sum = 0;
#pragma unroll 8
      for (int i = 0; i < S.rows; ++i)
        sum += modulus(tiles_.matrix(i, j) * column_weight<Real>(S.rows));
      size = maximum(size, sum);
    });
    return largest(size);
  }

  template <class Visit>
  BATCHLA_INLINE void each(Visit visit) {
    x_.each([&](T& y, int r, int c) { visit(y, x_.row(r), c); });
  }

  static BATCHLA_INLINE Real total(Real x) { return Group<S>::template sum<S.lanes>(x); }

  template <class Number>
  static BATCHLA_INLINE Number largest(Number x) {
    return Group<S>::template reduce<S.lanes>(x, [](Number p, Number q) { return larger(p, q); });
  }

  template <bool Adjoint>
  BATCHLA_INLINE void solve() {
    const auto entry = [&](int i, int j) {
      return Adjoint ? conjugate(tiles_.matrix(j, i)) : tiles_.matrix(i, j);
    };
    substitute<true, !Adjoint>(x_, entry);
    substitute<false, Adjoint>(x_, entry);
  }

 private:
  gpu::Tiles<T, S> tiles_;
  Panel<T, kWarpSpec, kProbes> x_{Group<kWarpSpec>(0, 0)};
};

}  // namespace batchla::team
