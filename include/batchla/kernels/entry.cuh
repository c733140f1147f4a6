// What the families' entry points share. A kernel is one of those files, compiled with BATCHLA_SPEC
// defined as the fields of its `Spec`.
#pragma once

#include "batchla/core/intrinsics.cuh"
#include "batchla/simt/group.cuh"

namespace batchla::gpu {

constexpr int kRegisterFile = 65536;  // Of an SM.

// For a routine or tier that a family has no code for, which must not compile.
template <Spec S>
constexpr bool kHasKernel = false;

// The running thread's group. A block's groups take its shared memory and matrices one after
// another.
template <Spec S, class GroupLayout>
BATCHLA_INLINE Group<S> own_group() {
  constexpr GroupLayout kLayout{S};
  const int index = S.groups == 1 ? 0 : threadIdx.x / kWarp;
  return {threadIdx.x, intrinsics::shared_memory() + index * kLayout.bytes,
          (int64(blockIdx.x) * S.groups + index) * S.group_matrices()};
}

// In the block tier, the whole block is one group.
template <Spec S>
BATCHLA_INLINE Group<S> whole_block() {
  return {threadIdx.x, intrinsics::shared_memory(), blockIdx.x};
}

// Defines the kernel as `run<T, S>(call, argument)`, and has the compiler leave registers for
// `min_blocks` blocks on an SM. With 0, it may use as many as it likes.
#define BATCHLA_KERNEL(run, min_blocks)                                     \
  constexpr Spec kSpec{BATCHLA_SPEC};                                       \
  extern "C" __global__ void __launch_bounds__(kSpec.threads(), min_blocks) \
      batchla_kernel(const __grid_constant__ Call call, int argument) {     \
    run<TypeOf<kSpec.dtype>, kSpec>(call, argument);                        \
  }

}  // namespace batchla::gpu
