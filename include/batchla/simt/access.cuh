// Loads of single elements that C++ cannot express.
#pragma once

#include "batchla/core/intrinsics.cuh"
#include "batchla/math/scalar.hpp"

namespace batchla::gpu {

using intrinsics::prefetch;
using intrinsics::start_copy;

// The compiler may widen a plain load over neighbours that other threads are writing. That changes
// no result, but compute-sanitizer reports it as a race.
template <class T>
BATCHLA_INLINE T read_alone(const T& x) {
  if constexpr (sizeof(T) == 4) {
    return bit_cast<T, int>(reinterpret_cast<const volatile int&>(x));
  } else if constexpr (sizeof(T) == 8) {
    return bit_cast<T, int64>(reinterpret_cast<const volatile int64&>(x));
  } else {
    return x;
  }
}

}  // namespace batchla::gpu
