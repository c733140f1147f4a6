// Neighbours in memory, which move in accesses of up to 16 bytes.
#pragma once

#include "batchla/simt/spec.hpp"

namespace batchla::gpu {

// The elements in the widest access.
template <class T>
constexpr int kPiece = kAlignment / sizeof(T);

template <class T, int N>
struct alignas(smaller<int>(N * sizeof(T), kAlignment)) Run {
  T values[N];

  BATCHLA_INLINE T& operator[](int i) { return values[i]; }
  BATCHLA_INLINE T operator[](int i) const { return values[i]; }
};

}  // namespace batchla::gpu
