// Makes H zero below its subdiagonal, with a reflector for each column.
#pragma once

#include "batchla/algorithms/eig/similarity.hpp"

namespace batchla::eig {

template <class Work>
BATCHLA_INLINE void reduce_to_hessenberg(const Work& w) {
  using T = typename Work::T;
  BATCHLA_KEEP_ROLLED
  for (int k = 0; k + 2 < w.n; ++k) {
    const auto each_below = [&](auto visit) {
      w.each(k + 2, w.n, [&](int i) { visit(w.h(i, k)); });
    };
    const Reflector<T> reflector(w.h(k + 1, k), each_below, w.team);
    w.each(k + 2, w.n, [&](int i) { w.spare(i) = reflector.tail(w.h(i, k)), w.h(i, k) = T(0); });
    w.team.sync();

    // A column meets the adjoint from the left, and a row meets the reflector from the right.
    const auto reflect = [&](auto x, bool is_row) {
      const auto v = [&](int i) { return conjugate_if(is_row, w.spare(i)); };
      const T sum = w.plus_dot(
                        x(k + 1), k + 2, w.n, [&](int i) { return conjugate(v(i)); }, x) *
                    conjugate_if(!is_row, reflector.tau);
      x(k + 1) = x(k + 1) - sum;
      for (int i = k + 2; i < w.n; ++i) x(i) = minus_product(x(i), v(i), sum);
    };
    if (w.team.member() == 0) w.h(k + 1, k) = T(reflector.head);
    w.each(k + 1, w.n, [&](int j) { reflect([&](int i) -> T& { return w.h(i, j); }, false); });
    w.team.sync();
    w.each_row(0, w.n, [&](T* row) { reflect([&](int j) -> T& { return row[j]; }, true); });
    w.team.sync();
  }
}

}  // namespace batchla::eig
