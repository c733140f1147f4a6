// Runs one of this folder's routines on any algebra.
#pragma once

#include "batchla/algorithms/polynomial/exponential.hpp"
#include "batchla/algorithms/polynomial/polar.hpp"

namespace batchla::polynomial {

template <int Routine, class Algebra>
BATCHLA_INLINE void run(Algebra& algebra) {
  if constexpr (Routine == kExpm || Routine == kExpmDerivative) {
    Exponential<parts_of(Routine), Algebra>(algebra).run();
  } else if constexpr (Routine == kPolar) {
    Polar<Algebra>(algebra).deliver_factors();
  } else if constexpr (!Traits<typename Algebra::Element>::kComplex) {
    static_assert(Routine == kNearestRotation);
    Polar<Algebra>(algebra).deliver_rotation();
  }
}

}  // namespace batchla::polynomial
