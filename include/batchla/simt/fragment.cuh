// The operands of the tensor cores, as the lanes of a warp hold them. See `add_fragment_product` in
// core/intrinsics.cuh for which lane has which element.
//
// With kTensorCores a product's sums are in double precision, whatever the dtype is. Without that
// flag, plain instructions make them in the dtype's own precision.
#pragma once

#include "batchla/math/cast.hpp"
#include "batchla/simt/group.cuh"

namespace batchla::gpu {

template <Spec S>
using SumOf = TypeOf<S.flags & kTensorCores ? S.dtype | kFloat64 : S.dtype>;

// A lane's four elements of a 16 x 8 matrix, or two of an 8 x 8. Their parts lie apart.
template <class Sum>
struct Fragment {
  RealOf<Sum> re[4], im[4];

  BATCHLA_INLINE Sum operator[](int e) const {
    if constexpr (Traits<Sum>::kComplex) {
      return {re[e], im[e]};
    } else {
      return re[e];
    }
  }

  BATCHLA_INLINE void set(int e, Sum x) { re[e] = real_part(x), im[e] = imaginary_part(x); }

  // On the tensor cores. The whole warp must call it.
  BATCHLA_INLINE void add_product(const Fragment& x, const Fragment& y) {
    using intrinsics::add_fragment_product;
    add_fragment_product(re, x.re, y.re[0], y.re[1]);
    if constexpr (Traits<Sum>::kComplex) {
      add_fragment_product(im, x.re, y.im[0], y.im[1]);
      add_fragment_product(re, x.im, -y.im[0], -y.im[1]);
      add_fragment_product(im, x.im, y.re[0], y.re[1]);
    }
  }
};

}  // namespace batchla::gpu
