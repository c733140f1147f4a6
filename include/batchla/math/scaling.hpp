// The scaling that keeps every square of an iteration in range.
#pragma once

#include "batchla/math/divisor.hpp"

namespace batchla {

// Exact factors that make a matrix as large as is safe. The fourth power of any length from
// `kFloor` up is then a normal number, and in double precision so is the eighth.
template <class Real>
class Scaling {
  using Part = typename Traits<Real>::Part;
  static constexpr Part kTop = sizeof(Part) == 4 ? 0x1p29 : 0x1p100;  // Of the matrix's norm.

 public:
  // An iteration leaves alone what is below the floor, which is far below its rounding errors.
  static constexpr Part kFloor = sizeof(Part) == 4 ? 0x1p-20 : 0x1p-100;

  // The matrix has at most `extent` rows and columns. One factor cannot span the range.
  BATCHLA_INLINE Scaling(Real largest, int extent)
      : first_(binade(largest)),
        second_(binade(select(is_zero(largest), Real(1), largest * first_.scale) *
                       Real(power_of_two_from(extent) / kTop))) {}

  template <class T>
  BATCHLA_INLINE T apply(T x) const {
    return x * first_.scale * second_.scale;
  }

  BATCHLA_INLINE Real undo(Real x) const { return x * second_.unit * first_.unit; }

  // x / undo(length), even if that divisor is out of range.
  template <class T>
  BATCHLA_INLINE T divide(T x, Real length) const {
    return quotient_at_scale(x, length * second_.unit, first_.unit);
  }

 private:
  Binade<Real> first_, second_;
};

}  // namespace batchla
