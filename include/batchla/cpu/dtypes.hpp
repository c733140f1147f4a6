// From a dtype known at run time to a template argument.
#pragma once

#include "batchla/math/scalar.hpp"

namespace batchla::cpu {

// Calls `visit` with a value of the type that `dtype` names.
template <class Visit>
void with_dtype(int dtype, Visit visit) {
  if (dtype == kFloat32) visit(TypeOf<kFloat32>());
  if (dtype == kFloat64) visit(TypeOf<kFloat64>());
  if (dtype == kComplex64) visit(TypeOf<kComplex64>());
  if (dtype == kComplex128) visit(TypeOf<kComplex128>());
}

}  // namespace batchla::cpu
