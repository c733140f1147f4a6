// Takes the place of batchla's header of this name, which holds all of its inline PTX.
#pragma once

#include "batchla/core/compiler.hpp"

namespace batchla::intrinsics {

template <class Real>
Real flushed(Real x) {
  return fabs(x) < (sizeof(Real) == 4 ? 0x1p-126 : 0x1p-1022) ? copysign(Real(0), x) : x;
}

// Of a double, the hardware estimates only the upper half.
template <class Real>
Real estimated(Real x) {
  if constexpr (sizeof(Real) == 8) x = bit_cast<double>(bit_cast<int64>(x) & -(1LL << 32));
  return flushed(x);
}

template <class Real>
Real estimate_reciprocal(Real x) {
  return estimated(1 / flushed(x));
}

template <class Real>
Real estimate_reciprocal_root(Real x) {
  return estimated(rsqrt(flushed(x)));
}

inline char* shared_memory() { return emulator::place().shared; }

template <class T>
void start_copy(T& to, const T& from, bool wanted = true) {
  if (wanted) emulator::start_copy(&to, &from, sizeof(T));
}

inline void wait_for_copies() { emulator::wait_for_copies(); }

inline void prefetch(const void*) {}

}  // namespace batchla::intrinsics
