// Runs this folder's routines on the host, one matrix at a time, with the products of BLAS.
#pragma once

#include "batchla/algorithms/polynomial/memory.hpp"
#include "batchla/algorithms/polynomial/run.hpp"
#include "batchla/cpu/dtypes.hpp"

namespace batchla::cpu {

// Sets a packed, row-major square to the product of two others. If the factors are one matrix and
// its adjoint, it makes only the lower triangle.
using Multiply = void (*)(int dtype, int n, char* x, char* left, bool is_adjoint, char* right);

// One thread, as the workers of an algebra in memory. See memory.hpp.
template <class T>
struct HostWorker {
  using At = polynomial::At;
  using Real = RealOf<T>;

  int dtype, n;
  Multiply by_blas;
  Real* columns;  // A running result for each, so that reductions use the CPU's vectors.

  static bool leads() { return true; }
  static void sync() {}

  template <class Visit>
  BATCHLA_INLINE void each(Visit visit) const {
    for (int size = n, i = 0; i < size; ++i) {
#pragma GCC ivdep
      for (int j = 0; j < size; ++j) visit(At{i * size + j, i, j, i == j});
    }
  }

  template <class Visit>
  BATCHLA_INLINE void each_diagonal(Visit visit) const {
    for (int i = 0; i < n; ++i) visit(At{i * n + i, i, i, true});
  }

  // Calls `put(at, entry(at))`. The loop over a row takes no place for the diagonal's, so that it
  // has no branch, and `put` is then called again for that place.
  template <class Entry, class Put>
  BATCHLA_INLINE void copy(Entry entry, Put put) const {
    for (int size = n, i = 0; i < size; ++i) {
      const At diagonal{i * size + i, i, i, true};
      const T own = entry(diagonal);
#pragma GCC ivdep
      for (int j = 0; j < size; ++j) {
        const At at{i * size + j, i, j, false};
        put(at, entry(at));
      }
      put(diagonal, own);
    }
  }

  template <class Term>
  BATCHLA_INLINE Real sum(Term term) const {
    return fold(term, [](Real x, Real y) { return x + y; });
  }

  template <class Term>
  BATCHLA_INLINE Real largest(Term term) const {
    return fold(term, [](Real x, Real y) { return maximum(x, y); });
  }

  template <class Finish>
  BATCHLA_INLINE void multiply(T* x, const T* left, bool is_adjoint, const T* right,
                               Finish finish) const {
    const auto bytes = [](const T* y) { return reinterpret_cast<char*>(const_cast<T*>(y)); };
    by_blas(dtype, n, bytes(x), bytes(left), is_adjoint, bytes(right));
    if (is_adjoint && left == right) mirror(x);
    copy([&](At at) { return finish(at, x[at.offset]); },
         [x](At at, T value) { x[at.offset] = value; });
  }

 private:
  void mirror(T* x) const {
    constexpr int kBand = 8;  // Rows that are read side by side.
    for (int top = 0; top < n; top += kBand) {
      for (int j = 0; j < top + kBand; ++j) {
        for (int i = larger(top, j + 1); i < smaller(top + kBand, n); ++i)
          x[j * n + i] = conjugate(x[i * n + j]);
      }
    }
  }

  template <class Term, class Combine>
  BATCHLA_INLINE Real fold(Term term, Combine combine) const {
    Real *const own = columns, total = 0;
    for (int j = 0; j < n; ++j) own[j] = 0;
    copy([&](At at) { return T(combine(own[at.j], term(at))); },
         [own](At at, T x) { own[at.j] = real_part(x); });
    for (int j = 0; j < n; ++j) total = combine(total, own[j]);
    return total;
  }
};

inline int64 polynomial_scratch(const Call& call) {
  const int n = call.operands[kA].rows;
  return (polynomial::scratch_rows(call.routine, n) + 1LL) * n * itemsize(call.dtype);
}

// Each element has its own sums, so the width of the vectors changes no bits.
template <class T, int Routine>
#ifdef __x86_64__
__attribute__((target_clones("avx2", "default")))
#endif
__attribute__((flatten)) void run_in_memory(const Call& call, Multiply multiply, T* scratch) {
  const int n = call.operands[kA].rows;
  T* const spare = scratch + int64(polynomial::scratch_rows(Routine, n)) * n;
  HostWorker<T> worker{call.dtype, n, multiply, reinterpret_cast<RealOf<T>*>(spare)};
  for (int64 index = 0; index < call.count; ++index) {
    polynomial::InMemory<T, Routine, HostWorker<T>> algebra(worker, call, index, scratch);
    polynomial::run<Routine>(algebra);
  }
}

inline void run_polynomial(const Call& call, Multiply multiply, char* memory) {
  with_dtype(call.dtype, [&](auto value) {
    using T = decltype(value);
    T* const scratch = reinterpret_cast<T*>(memory);
    switch (call.routine) {
      case kExpm: return run_in_memory<T, kExpm>(call, multiply, scratch);
      case kExpmDerivative: return run_in_memory<T, kExpmDerivative>(call, multiply, scratch);
      case kPolar: return run_in_memory<T, kPolar>(call, multiply, scratch);
      case kNearestRotation: return run_in_memory<T, kNearestRotation>(call, multiply, scratch);
    }
  });
}

}  // namespace batchla::cpu
