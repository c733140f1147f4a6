// Banded solves by LAPACK's gbsv, one system at a time.
#pragma once

#include "batchla/algorithms/band/lines.hpp"
#include "batchla/cpu/dtypes.hpp"

namespace batchla::cpu {

using Gbsv = void (*)(int* n, int* below, int* above, int* sides, void* band, int* band_rows,
                      int* pivots, void* b, int* b_rows, int* info);

inline int64 lapack_band_bytes(const Call& call) {
  const band::System system(call);
  return int64(system.n) * (2LL * system.below + system.above + 2 + system.sides) *
         itemsize(call.dtype);
}

template <class T>
void solve_by_gbsv(const band::System& system, int64 index, Gbsv gbsv, T* band) {
  const Call& call = system.call;
  int n = system.n, below = system.below, above = system.above, sides = call.operands[kB].cols;
  int rows = 2 * below + above + 1, info = 0;
  T* const solutions = band + int64(rows) * n;
  memset(static_cast<void*>(band), 0, int64(rows) * n * sizeof(T));
  FiniteProbe<RealOf<T>> probe;
  for (int k = -below; k <= above; ++k) {
    const band::Line line = system.diagonal(k);
    const char* const start = system.start(line, index * system.sides);
    for (int64 i = line.first; i < line.end; ++i) {
      const T x = *reinterpret_cast<const T*>(start + i * line.stride);
      probe.show(band[(i + k) * rows + below + above - k] = x);
    }
  }
  const Strided<T> b = call.matrix<T>(kB, index), x = call.matrix<T>(kX, index);
  const auto each = [&](auto visit) {
    for (int64 j = 0; j < sides; ++j) {
      for (int i = 0; i < n; ++i) visit(solutions[j * n + i], i, j);
    }
  };
  each([&](T& y, int i, int j) { y = b(i, j); });
  int* const pivots = reinterpret_cast<int*>(solutions + int64(sides) * n);
  if (probe.all_finite())
    gbsv(&n, &below, &above, &sides, band, &rows, pivots, solutions, &n, &info);
  call.report(index, info = probe.all_finite() ? info : kNotFinite);
  // A pivot that overflowed would give a finite, wrong solution.
  for (int64 k = 0; k < n; ++k) probe.show(band[k * rows + below + above]);
  each([&](T y, int i, int j) { x(i, j) = info || !probe.all_finite() ? not_a_number<T>() : y; });
}

inline void run_lapack_band(const Call& call, void* gbsv, char* room) {
  with_dtype(call.dtype, [&](auto value) {
    for (int64 index = 0; index < call.count; ++index) {
      solve_by_gbsv(band::System(call), index, reinterpret_cast<Gbsv>(gbsv),
                    reinterpret_cast<decltype(value)*>(room));
    }
  });
}

}  // namespace batchla::cpu
