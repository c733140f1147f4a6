// Runs the lane algorithms on host memory, with one matrix in each lane of a CPU vector. This is
// built as a library of its own for each instruction set.
#pragma once

#include "batchla/algorithms/cholesky/lane.hpp"
#include "batchla/algorithms/eigh/lane.hpp"
#include "batchla/algorithms/gradients/lane.hpp"
#include "batchla/algorithms/lstsq/lane.hpp"
#include "batchla/algorithms/lu/lane.hpp"
#include "batchla/algorithms/qr/lane.hpp"
#include "batchla/algorithms/svd/lane.hpp"
#include "batchla/cpu/dtypes.hpp"
#include "batchla/cpu/factor_and_solve.hpp"

namespace batchla::cpu {

using Any = lane::AtMost<kMaxSimdSize>;

// Each of these has one loop over the batch, and none is part of another's stack frame.
template <class T, class Work>
__attribute__((flatten, noinline)) void each_vector(const Call& call, Work work) {
  for (int64 first = 0; first < call.count; first += Pack<RealOf<T>>::kLanes) work(first);
}

template <class T, template <class, class, class> class Algorithm, class Order>
void run_family(const Call& call, Order m, Order n) {
  each_vector<T>(call, [&, m, n](int64 first) {
    FactorAndSolve<T, Algorithm, Order, Order>(call, first, m, n).run();
  });
}

template <class T, class Order>
void run_extents(const Call& call, Order m, Order n) {
  using Operands = LaneOperands<RealOf<T>>;
  const int flags = call.flags;
  if (call.routine == kEigh) {
    each_vector<T>(call, [&, n](int64 i) { lane::eigh<Packed<T>>(Operands{call, i}, flags, n); });
  } else if (call.routine == kSvd) {
    each_vector<T>(call,
                   [&, m, n](int64 i) { lane::svd<Packed<T>>(Operands{call, i}, flags, m, n); });
  } else if (call.routine == kTruncatedSolve) {
    each_vector<T>(call, [&, n](int64 i) {
      const Any nrhs{call.operands[kB].cols};
      lane::LeastSquares<Packed<T>, Order, Any>(n, nrhs).run(Operands{call, i}, call, flags);
    });
  } else if (reads_triangle(flags)) {
    run_family<T, lane::Cholesky>(call, m, n);
  } else if (flags & kHouseholder) {
    run_family<T, lane::Qr>(call, m, n);
  } else {
    run_family<T, lane::Lu>(call, m, n);
  }
}

template <class T>
void run_gradients(const Call& call, Any n) {
  using Operands = LaneOperands<RealOf<T>>;
  each_vector<T>(call, [&, n](int64 i) {
    lane::Gradients<Packed<T>, Operands, Any>({call, i}, n).run(call.routine, call.cutoff);
  });
}

// Only the smallest real squares get their own code, which bounds the build's time and size.
extern "C" __attribute__((visibility("default"))) void batchla_run_simd(const Call* call) {
  with_dtype(call->dtype, [&](auto value) {
    using T = decltype(value);
    const int m = call->operands[kA].rows, n = call->operands[kA].cols;
    if (is_gradient(call->routine)) return run_gradients<T>(*call, Any{n});
    const auto run = [&](auto order) { run_extents<T>(*call, order, order); };
    if constexpr (!Traits<T>::kComplex) {
      if (m == 2 && n == 2) return run(lane::Fixed<2>());
      if (m == 3 && n == 3) return run(lane::Fixed<3>());
      if (m == 4 && n == 4) return run(lane::Fixed<4>());
    }
    run_extents<T>(*call, Any{m}, Any{n});
  });
}

}  // namespace batchla::cpu
