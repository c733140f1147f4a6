// cuBLAS's batched product, which the blocked tier calls between its kernels. The library's other
// routines are only named here, and report that they are not supported.
#include <algorithm>
#include <complex>
#include <vector>

#include "batchla/vendor/constants.h"

namespace {

constexpr int kInvalidValue = 7, kNotSupported = 15;

template <class T>
T entry(const T* x, int operation, long stride, long i, long j) {
  if (operation == BATCHLA_CUBLAS_OP_N) return x[i + j * stride];
  if constexpr (std::is_class_v<T>) {
    if (operation == BATCHLA_CUBLAS_OP_C) return std::conj(x[j + i * stride]);
  }
  return x[j + i * stride];
}

// c = alpha op(a) op(b) + beta c, in column-major order. With a beta of 0, c is not read.
template <class T>
int multiply(int op_a, int op_b, int m, int n, int k, T alpha, const T* a, int lda, const T* b,
             int ldb, T beta, T* c, int ldc) {
  if (lda < std::max(1, op_a ? k : m) || ldb < std::max(1, op_b ? n : k) || ldc < m) {
    return kInvalidValue;
  }
  std::vector<T> sums(m);
  for (long j = 0; j < n; ++j, c += ldc) {
    std::fill(sums.begin(), sums.end(), T(0));
    for (int l = 0; l < k; ++l) {
      const T y = entry(b, op_b, ldb, l, j);
      for (int i = 0; i < m; ++i) sums[i] += entry(a, op_a, lda, i, l) * y;
    }
    for (int i = 0; i < m; ++i) c[i] = alpha * sums[i] + (beta == T(0) ? T(0) : beta * c[i]);
  }
  return 0;
}

}  // namespace

#define EMULATOR_ROUTINES(letter, T)                                                             \
  int cublas##letter##gemmStridedBatched(                                                        \
      void*, int op_a, int op_b, int m, int n, int k, T* alpha, T* a, int lda, long long a_step, \
      T* b, int ldb, long long b_step, T* beta, T* c, int ldc, long long c_step, int count) {    \
    int status = 0;                                                                              \
    for (; count > 0 && !status; --count, a += a_step, b += b_step, c += c_step) {               \
      status = multiply(op_a, op_b, m, n, k, *alpha, a, lda, b, ldb, *beta, c, ldc);             \
    }                                                                                            \
    return status;                                                                               \
  }                                                                                              \
  int cublas##letter##trsmBatched() { return kNotSupported; }                                    \
  int cublas##letter##geqrfBatched() { return kNotSupported; }                                   \
  int cublas##letter##getrfBatched() { return kNotSupported; }                                   \
  int cublas##letter##getrsBatched() { return kNotSupported; }                                   \
  int cublas##letter##getriBatched() { return kNotSupported; }

#pragma GCC visibility push(default)
extern "C" {
int cublasCreate_v2(void** handle) { return *handle = handle, 0; }
int cublasDestroy_v2(void*) { return 0; }
int cublasSetStream_v2(void*, void*) { return 0; }
int cublasSetWorkspace_v2(void*, void*, size_t) { return 0; }
EMULATOR_ROUTINES(S, float)
EMULATOR_ROUTINES(D, double)
EMULATOR_ROUTINES(C, std::complex<float>)
EMULATOR_ROUTINES(Z, std::complex<double>)
}
#pragma GCC visibility pop
