// batchla's algorithms for your own CUDA kernel, on matrices in one thread's registers.
//
// Only the names in `batchla::device` are public, and later releases keep them. Elements are float,
// double, or a `Complex` of either. Each function that can fail returns its results with an `info`,
// which means what it does in Python. The results of a failed matrix are NaN. See docs/device.md.
#pragma once

#include "batchla/routines/functions.cuh"
#include "batchla/routines/lu.cuh"
#include "batchla/routines/polynomial.cuh"
#include "batchla/routines/qr.cuh"
#include "batchla/routines/spectral.cuh"
#include "batchla/routines/triangle.cuh"

namespace batchla::device {

// `Matrix<T, Rows, Cols = 1>` has `a(i, j)`, `Matrix::load(pointer)` and `a.store(pointer)`.
// `Complex<Real>` has `re` and `im`, and +, - and *.
using batchla::Complex;

template <class Value>
struct Result {
  Value value;
  int info;
};

template <class T, int M, int N>
struct QrResult {
  Matrix<T, M, (M < N ? M : N)> q;
  Matrix<T, (M < N ? M : N), N> r;
  int info;
};

template <class T, int N>
struct EighResult {
  Matrix<RealOf<T>, N> eigenvalues;  // In rising order.
  Matrix<T, N, N> eigenvectors;
  int info;
};

template <class T, int M, int N>
struct SvdResult {
  Matrix<T, M, (M < N ? M : N)> u;
  Matrix<RealOf<T>, (M < N ? M : N)> s;  // In falling order.
  Matrix<T, (M < N ? M : N), N> vh;
  int info;
};

template <class T, int M, int N>
struct PolarResult {
  Matrix<T, M, N> u;
  Matrix<T, N, N> p;
  int info;
};

enum class Triangle { kLower, kUpper };

template <class T, int M, int N>
BATCHLA_INLINE Matrix<T, N, M> transpose(const Matrix<T, M, N>& a) {
  return routines::transposed(a);
}

// The conjugate transpose.
template <class T, int M, int N>
BATCHLA_INLINE Matrix<T, N, M> adjoint(const Matrix<T, M, N>& a) {
  return routines::adjoint_of(a);
}

template <class T, int M, int N, int K>
BATCHLA_INLINE Matrix<T, M, K> matmul(const Matrix<T, M, N>& a, const Matrix<T, N, K>& b) {
  Matrix<T, M, K> x;
  routines::product<0>(a, b, x);
  return x;
}

// By LU with partial pivoting, as are `inv` and `det`.
template <class T, int N, int K>
BATCHLA_INLINE Result<Matrix<T, N, K>> solve(const Matrix<T, N, N>& a, const Matrix<T, N, K>& b) {
  Result<Matrix<T, N, K>> x;
  x.info = routines::lu_solve<0>(a, routines::Absent(), routines::Absent(), b, x.value);
  return x;
}

template <class T, int N>
BATCHLA_INLINE Result<Matrix<T, N, N>> inv(const Matrix<T, N, N>& a) {
  Result<Matrix<T, N, N>> x;
  x.info = routines::lu_invert<0>(a, routines::Absent(), routines::Absent(), x.value);
  return x;
}

// A singular matrix has a determinant of 0, and its first zero pivot in `info`.
template <class T, int N>
BATCHLA_INLINE Result<T> det(const Matrix<T, N, N>& a) {
  Matrix<T, 1> x;
  const int info = routines::det<0>(a, routines::Absent(), routines::Absent(), x);
  return {x(0), info};
}

// The lower factor, from the lower triangle.
template <class T, int N>
BATCHLA_INLINE Result<Matrix<T, N, N>> cholesky(const Matrix<T, N, N>& a) {
  Result<Matrix<T, N, N>> x;
  x.info = routines::cholesky_factor<kHermitian>(a, x.value);
  return x;
}

template <class T, int N, int K>
BATCHLA_INLINE Result<Matrix<T, N, K>> cholesky_solve(const Matrix<T, N, N>& lower_factor,
                                                      const Matrix<T, N, K>& b) {
  Result<Matrix<T, N, K>> x;
  x.info = routines::cholesky_solve<kHermitian | kFactored>(lower_factor, routines::Absent(), b,
                                                            x.value);
  return x;
}

// It reads only that triangle of `a`.
template <Triangle Which, class T, int N, int K>
BATCHLA_INLINE Result<Matrix<T, N, K>> solve_triangular(const Matrix<T, N, N>& a,
                                                        const Matrix<T, N, K>& b) {
  constexpr int kFlags = kTriangular | kFactored | (Which == Triangle::kUpper ? kUpper : 0);
  Result<Matrix<T, N, K>> x;
  x.info = routines::triangular_solve<kFlags>(a, b, x.value);
  return x;
}

// The reduced factors.
template <class T, int M, int N>
BATCHLA_INLINE QrResult<T, M, N> qr(const Matrix<T, M, N>& a) {
  QrResult<T, M, N> x;
  x.info = routines::form_q<0>(a, routines::Absent(), routines::Absent(), x.q, x.r);
  return x;
}

// It reads only the lower triangle.
template <class T, int N>
BATCHLA_INLINE EighResult<T, N> eigh(const Matrix<T, N, N>& a) {
  EighResult<T, N> x;
  x.info = routines::eigh<kHermitian | kVectors>(a, x.eigenvalues, x.eigenvectors);
  return x;
}

// Of A v = w B v. It reads only the lower triangles.
template <class T, int N>
BATCHLA_INLINE EighResult<T, N> eigh(const Matrix<T, N, N>& a, const Matrix<T, N, N>& b) {
  EighResult<T, N> x;
  x.info = routines::generalized_eigh<kHermitian | kVectors>(a, b, x.eigenvalues, x.eigenvectors);
  return x;
}

// The thin SVD.
template <class T, int M, int N>
BATCHLA_INLINE SvdResult<T, M, N> svd(const Matrix<T, M, N>& a) {
  SvdResult<T, M, N> x;
  x.info = routines::svd<kVectors>(a, x.u, x.s, x.vh);
  return x;
}

// These four read only the lower triangle, and raise the eigenvalues to any `floor`.
template <class T, int N>
BATCHLA_INLINE Result<Matrix<T, N, N>> powmh(const Matrix<T, N, N>& a, double p,
                                             double floor = -infinity<double>()) {
  Result<Matrix<T, N, N>> x;
  x.info = routines::hermitian_function<kHermitian>(a, x.value, floor, p);
  return x;
}

template <class T, int N>
BATCHLA_INLINE Result<Matrix<T, N, N>> sqrtmh(const Matrix<T, N, N>& a,
                                              double floor = -infinity<double>()) {
  return powmh(a, 0.5, floor);
}

template <class T, int N>
BATCHLA_INLINE Result<Matrix<T, N, N>> logmh(const Matrix<T, N, N>& a,
                                             double floor = -infinity<double>()) {
  Result<Matrix<T, N, N>> x;
  x.info = routines::hermitian_function<kHermitian | kLogarithmic>(a, x.value, floor);
  return x;
}

template <class T, int N>
BATCHLA_INLINE Result<Matrix<T, N, N>> expmh(const Matrix<T, N, N>& a,
                                             double floor = -infinity<double>()) {
  Result<Matrix<T, N, N>> x;
  x.info = routines::hermitian_function<kHermitian | kExponential>(a, x.value, floor);
  return x;
}

template <class T, int N>
BATCHLA_INLINE Result<Matrix<T, N, N>> expm(const Matrix<T, N, N>& a) {
  Result<Matrix<T, N, N>> x;
  x.info = routines::expm<0>(a, x.value);
  return x;
}

// A = U P
template <class T, int M, int N>
BATCHLA_INLINE PolarResult<T, M, N> polar(const Matrix<T, M, N>& a) {
  PolarResult<T, M, N> x;
  x.info = routines::polar<0>(a, x.u, x.p);
  return x;
}

template <class T, int N>
BATCHLA_INLINE Result<Matrix<T, N, N>> nearest_rotation(const Matrix<T, N, N>& a) {
  static_assert(!Traits<T>::kComplex, "nearest_rotation takes only real matrices.");
  Result<Matrix<T, N, N>> x;
  x.info = routines::nearest_rotation<0>(a, x.value);
  return x;
}

}  // namespace batchla::device
