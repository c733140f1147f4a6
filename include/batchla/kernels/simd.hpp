// Runs the lane algorithms on host memory, with one matrix in each lane of a CPU vector. This is
// built as a library of its own for each instruction set.
#pragma once

#include "batchla/algorithms/band/host.hpp"
#include "batchla/algorithms/cholesky/lane.hpp"
#include "batchla/algorithms/eig/host.hpp"
#include "batchla/algorithms/eigh/host.hpp"
#include "batchla/algorithms/eigh/lane.hpp"
#include "batchla/algorithms/jacobi/first_basis.hpp"
#include "batchla/algorithms/lstsq/lane.hpp"
#include "batchla/algorithms/lu/lane.hpp"
#include "batchla/algorithms/polynomial/lane.hpp"
#include "batchla/algorithms/qr/host.hpp"
#include "batchla/algorithms/qr/lane.hpp"
#include "batchla/algorithms/substitution/host_lanes.hpp"
#include "batchla/algorithms/svd/lane.hpp"
#include "batchla/cpu/dtypes.hpp"
#include "batchla/cpu/limits.hpp"
#include "batchla/cpu/product.hpp"
#include "batchla/kernels/simd_factorizations.hpp"

namespace batchla::cpu {

using Any = lane::AtMost<kMaxSimdSize>;
using Twinned = lane::AtMost<kLargestTwinned>;

// Each of these has one loop over the batch, and none is part of another's stack frame.
template <class Vector, class Work>
__attribute__((flatten, noinline)) void each_vector(const Call& call, Work work) {
  for (int64 first = 0; first < call.count; first += RealOf<Vector>::kLanes) work(first);
}

// Only the smallest real squares get their own code, which bounds the build's time and size.
template <class T, class Run>
void with_extents(const Call& call, Run run) {
  const int m = call.operands[kA].rows, n = call.operands[kA].cols;
  if constexpr (!Traits<T>::kComplex) {
    if (m == 2 && n == 2) return run(lane::Fixed<2>(), lane::Fixed<2>());
    if (m == 3 && n == 3) return run(lane::Fixed<3>(), lane::Fixed<3>());
    if (m == 4 && n == 4) return run(lane::Fixed<4>(), lane::Fixed<4>());
  }
  run(Any{m}, Any{n});
}

// For the algorithms that take one matrix at a time, which the back end gives scratch memory.
template <class Solver>
void run_by_rows(const Call& call) {
  Solver solver(call);
  for (int64 index = 0; index < call.count; ++index) solver.run(index);
}

template <class T, template <class, class, class> class Algorithm>
void run_factorization(const Call& call) {
  if (call.has(kWork)) {
    return row_of(call.routine)->family == kQrFamily ? run_by_rows<RowQr<T>>(call)
                                                     : run_by_rows<RowSubstitution<T>>(call);
  }
  with_extents<T>(call, [&](auto m, auto n) {
    each_vector<InLanes<T, decltype(n)>>(call, [&, m, n](int64 first) {
      FactorAndSolve<T, Algorithm, decltype(m), decltype(n)>(call, first, m, n).run();
    });
  });
}

template <class T>
void run_substitution(const Call& call) {
  constexpr int kLargestHeldWhole = 4;
  const int n = call.operands[kA].rows, sides = call.operands[kB].cols;
  const bool by_lines = call.flags & kFactored && 0 < sides && sides <= kFewRhs;
  if (!by_lines || n <= kLargestHeldWhole || n > kLongestLine)
    return run_factorization<T, lane::Cholesky>(call);
  each_vector<Packed<T>>(call, [&call](int64 first) { LineSubstitution<T>(call, first).run(); });
}

// Calls `work(a vector's operands, rows, columns)` on the whole batch.
template <class T, bool Iterates = true, class Work>
void run_lanes(const Call& call, Work work) {
  const auto run = [&](auto m, auto n) {
    using Vector = InLanes<T, decltype(n)>;
    each_vector<Vector>(call, [&call, work, m, n](int64 first) {
      work(LaneOperands<RealOf<Vector>>{call, first}, m, n);
    });
  };
  with_extents<T>(call, [&](auto m, auto n) {
    if constexpr (Iterates && !Traits<T>::kComplex && std::is_same_v<decltype(n), Any>) {
      if (m <= kLargestTwinned) return run(Twinned{m}, Twinned{n});
    }
    run(m, n);
  });
}

// The smallest squares gain nothing from a head start.
template <class Extent, class Start>
auto unless_fixed(Extent, Start start) {
  if constexpr (!std::is_empty_v<Extent>) {
    return start;
  } else {
    return lane::FromIdentity();
  }
}

template <class T>
void run_eigh(const Call& call) {
  if (call.has(kWork)) return run_by_rows<RowEigh<T>>(call);
  run_lanes<T>(call, [flags = call.flags](const auto& operands, auto, auto n) {
    lane::eigh<InLanes<T, decltype(n)>>(
        operands, flags, n,
        unless_fixed(n, lane::Diagonalized{largest_graded_eigh(Pack<RealOf<T>>::kLanes)}));
  });
}

template <class T>
void run_svd(const Call& call) {
  run_lanes<T>(call, [flags = call.flags](const auto& operands, auto m, auto n) {
    lane::svd<InLanes<T, decltype(n)>>(
        operands, flags, m, n,
        unless_fixed(n, lane::TurnedByGram{largest_jacobi_svd(kVectorBytes)}));
  });
}

template <class T>
void run_lstsq(const Call& call) {
  run_lanes<T, false>(call, [&call, flags = call.flags](const auto& operands, auto, auto n) {
    const Any nrhs{call.operands[kB].cols};
    lane::LeastSquares<InLanes<T, decltype(n)>, decltype(n), Any>(n, nrhs).run(operands, call,
                                                                               flags);
  });
}

template <class T>
void run_product(const Call& call) {
  constexpr int kLargestInLanes = 8, kMaxTermsInLanes = 64;
  using Small = lane::AtMost<kLargestInLanes>;
  const int m = call.operands[kA].rows, n = call.operands[kA].cols, k = call.operands[kB].cols;
  if (m * n * k == 1) return multiply_numbers<T>(call);
  // A row becomes a column, since a matrix times a column needs no copy in either layout. A long
  // row of short sums is faster as it is.
  if (m == 1 && k > 1 && (n > 8 || k <= (n > 4 ? 32 : 4)))
    return run_product<T>(transposed_product(call));
  const bool is_small = larger(m, larger(n, k)) <= kLargestInLanes && m * n * k <= kMaxTermsInLanes;
  if (!is_small || k == 1) return BlockedProduct<T>::run(call);
  const auto in_lanes = [&](auto... extents) {
    each_vector<Packed<T>>(
        call, [&call, extents...](int64 i) { multiply_lanes<T>(call, i, extents...); });
  };
  with_extents<T>(call, [&](auto size, auto) {
    if constexpr (!std::is_same_v<decltype(size), Any>) {
      if (k == size) return in_lanes(size, size, size);
    }
    in_lanes(Small{m}, Small{n}, Small{k});
  });
}

template <class T, int Routine>
void run_polynomial(const Call& call) {
  const auto run = [&](auto n) {
    each_vector<Packed<T>>(call, [&call, n](int64 first) {
      lane::run_polynomial<Packed<T>, Routine>(LaneOperands<Pack<RealOf<T>>>{call, first}, n);
    });
  };
  const int n = call.operands[kA].rows;
  if constexpr (!Traits<T>::kComplex && Routine != kExpmDerivative) {
    if (n == 3) return run(lane::Fixed<3>());
  }
  run(lane::AtMost<kMaxSimdPolynomial>{n});
}

using Kernel = void (*)(const Call&);

// The routines that the `simd` back end takes.
template <class T>
Kernel kernel_for(int routine) {
  switch (routine) {
    case kLuFactor:
    case kLuSolve:
    case kLuInvert:
    case kRcond:
    case kConditionedSolve:
    case kConditionedInvert:
    case kDet:
    case kSlogdet: return run_factorization<T, lane::Lu>;
    case kCholeskyFactor:
    case kCholeskyInvert:
    case kTriangularInvert: return run_factorization<T, lane::Cholesky>;
    case kCholeskySolve:
    case kTriangularSolve: return run_substitution<T>;
    case kQrFactor:
    case kQrSolve:
    case kFormQ:
    case kFormR:
    case kApplyQ: return run_factorization<T, lane::Qr>;
    case kEigh: return run_eigh<T>;
    case kGeneralizedEigh: return run_by_rows<RowEigh<T>>;
    case kSvd: return run_svd<T>;
    case kTruncatedSolve: return run_lstsq<T>;
    case kProduct: return run_product<T>;
    case kExpm: return run_polynomial<T, kExpm>;
    case kExpmDerivative: return run_polynomial<T, kExpmDerivative>;
    case kPolar: return run_polynomial<T, kPolar>;
    case kNearestRotation: return run_polynomial<T, kNearestRotation>;
    case kEig:
    case kSchur: return run_eig<T>;
    case kTridiagonalSolve:
    case kBandedSolve: return run_band<T>;
    default: return nullptr;
  }
}

extern "C" __attribute__((visibility("default"))) Kernel batchla_simd_kernel(int routine,
                                                                             int dtype) {
  Kernel kernel = nullptr;
  with_dtype(dtype, [&](auto value) { kernel = kernel_for<decltype(value)>(routine); });
  return kernel;
}

}  // namespace batchla::cpu
