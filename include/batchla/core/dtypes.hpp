// The types of the elements that batchla reads.
#pragma once

#include "batchla/core/compiler.hpp"

namespace batchla {

// The four that batchla computes in come first, in the order of BLAS's s, d, c and z.
enum Dtype {
  kFloat32,
  kFloat64,
  kComplex64,
  kComplex128,
  kInt32,
  kBool,
  kInt8,
  kInt16,
  kInt64,
  kUint8,
  kUint16,
  kUint32,
  kUint64,
  kFloat16,
  kBfloat16
};

BATCHLA_INLINE constexpr int itemsize(int dtype) {
  constexpr int bytes[] = {4, 8, 8, 16, 4, 1, 1, 2, 8, 1, 2, 4, 8, 2, 2};
  return bytes[dtype];
}

BATCHLA_INLINE constexpr int real_dtype(int dtype) { return dtype % 2; }

BATCHLA_INLINE constexpr int complex_dtype(int dtype) { return kComplex64 + real_dtype(dtype); }

}  // namespace batchla
