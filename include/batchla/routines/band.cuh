// A tridiagonal solve in one thread's registers. See matrix.cuh.
#pragma once

#include "batchla/algorithms/band/front.hpp"
#include "batchla/routines/matrix.cuh"

namespace batchla::routines {

template <int Flags, class Diagonal, class Beside, class B>
BATCHLA_INLINE int tridiagonal_solve(const Diagonal& d, const Beside& below, const Beside& above,
                                     const B& b, B& x) {
  using T = typename B::Element;
  constexpr int kN = B::kRows;
  int info;
  repeat<B::kCols>([&](int side) {
    Matrix<T, kN, 4> rows;
    const auto row = [&](int i) { return [&rows, i](int j) -> T& { return rows(i, j); }; };
    band::Front<T, lane::Fixed<1>, lane::Fixed<2>> front({}, {});
    repeat<kN>([&](int i) {
      rows(i, 0) = i > 0 ? below(i - 1) : T(0), rows(i, 1) = d(i);
      rows(i, 2) = i + 1 < kN ? above(i) : T(0), rows(i, 3) = b(i, side);
      front.eliminate(i, row(i));
    });
    info = front.finish(kN);
    repeat<kN>([&](int back) { x(kN - 1 - back, side) = front.substitute(row(kN - 1 - back)); });
  });
  return info;
}

}  // namespace batchla::routines
