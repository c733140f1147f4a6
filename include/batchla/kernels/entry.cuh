// What the families' entry points share. A kernel is one of those files, compiled with BATCHLA_SPEC
// defined as the fields of its `Spec`.
#pragma once

#include "batchla/simt/group.cuh"

namespace batchla::gpu {

// For a routine or tier that a family has no code for, which must not compile.
template <Spec S>
constexpr bool kHasKernel = false;

// For a kernel whose groups each run one algorithm, which has this layout.
template <Spec S, class GroupLayout>
BATCHLA_INLINE Group<S> own_group() {
  constexpr GroupLayout kLayout{S};
  return {0, kLayout.bytes};
}

// In the block tier, the whole block is one group.
template <Spec S>
BATCHLA_INLINE Group<S> whole_block() {
  return {0, 0};
}

// Defines the kernel as `run<T, S>(call, argument)`, and has the compiler leave registers for
// `min_blocks` blocks on an SM. With 0, it may use as many as it likes. A `Spec` may give its own.
#define BATCHLA_KERNEL(run, min_blocks)                                                    \
  constexpr Spec kSpec{BATCHLA_SPEC};                                                      \
  extern "C" __global__ void __launch_bounds__(kSpec.threads(),                            \
                                               kSpec.blocks ? kSpec.blocks : (min_blocks)) \
      batchla_kernel(const __grid_constant__ Call call, int argument) {                    \
    run<TypeOf<kSpec.dtype>, kSpec>(call, argument);                                       \
  }

}  // namespace batchla::gpu
