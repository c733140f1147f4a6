// The sizes that the `simd` back end takes, and the scratch memory that it needs for them.
#pragma once

#include "batchla/math/scalar.hpp"

namespace batchla::cpu {

// The most rows and columns in the `simd` back end, in its products, and in its polynomials.
constexpr int kMaxSimdSize = 32, kMaxSimdProduct = 256, kMaxSimdPolynomial = 16;

// Its eigenproblems lie in the lanes of vectors up to `kMaxSimdSize`, and then along them.
constexpr int kMaxSimdEigh = 128;

// Up to here, Jacobi's iteration takes a graded matrix faster than any method takes it by rows.
constexpr int largest_graded_eigh(int lanes) { return 8 + lanes; }

// Up to here, it finds singular values with no head start faster than LAPACK does.
constexpr int largest_jacobi_svd(int vector_bytes) {
  return vector_bytes == 64 ? 32 : vector_bytes == 32 ? 26 : 13;
}

// For three matrices and a row, padded to the widest vector.
constexpr int64 row_eigh_bytes(int n, int dtype) {
  return (3LL * n + 2) * ceil_div(n, 16) * 16 * itemsize(dtype);
}

// For a matrix and one more band, padded likewise, and for its reflectors.
constexpr int64 row_qr_bytes(int m, int n, int dtype) {
  return (m + 1LL) * (ceil_div(n, 16) * 16 + 32 + smaller(m, n)) * itemsize(dtype);
}

// For a triangle with few right-hand sides, the most of those, and the most rows in lanes.
constexpr int kFewRhs = 4, kLongestLine = 64;

constexpr bool copies_triangle(const Operand& a) {
  return a.col_stride != itemsize(a.dtype) && a.row_stride != itemsize(a.dtype);
}

// The solutions have their own room, because the result may be written over an operand.
constexpr int64 row_substitution_bytes(const Operand& a, int cols) {
  return int64(a.rows) * (cols + copies_triangle(a) * a.rows) * itemsize(a.dtype);
}

constexpr int kWidestVector = 64;  // In bytes.

// Scratch memory has `kWidestVector` bytes to spare for this.
template <class Vector>
Vector* aligned(char* room) {
  return reinterpret_cast<Vector*>(room + (-reinterpret_cast<size_t>(room) & (kWidestVector - 1)));
}

constexpr int64 lane_bytes(int64 elements, int dtype) {
  return (elements * (dtype < kComplex64 ? 1 : 2) + 1) * kWidestVector;
}

// The most diagonals beside the main one, and the most scratch memory for a band in lanes.
constexpr int kMaxSimdBand = 16, kMostBandBytes = 1 << 25;

// An element is two vectors: twins, or a complex number's parts.
constexpr int64 band_vector_bytes(int n, int width) {
  return lane_bytes(int64(n | 1) * (width + 2), kComplex64);
}

// A short system is in a lane whatever the batch, which keeps its bits the same.
constexpr bool fills_lanes(int n, int width, int64 items) {
  return band_vector_bytes(n, width) <= kMostBandBytes && (n <= 64 || items > 2);
}

constexpr int64 lane_band_bytes(int n, int width, int dtype) {
  const int64 in_lanes = band_vector_bytes(n, width);
  return in_lanes <= kMostBandBytes ? in_lanes : 4LL * n * itemsize(dtype) + kWidestVector;
}

}  // namespace batchla::cpu
