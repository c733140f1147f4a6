// Runs the passes on host memory.
#pragma once

#include "../passes/run.hpp"
#include "dtypes.hpp"

namespace batchla::cpu {

inline void run_host_pass(const Call& call, int pass) {
  with_dtype(call.dtype, [&](auto value) {
    using T = decltype(value);
    pass < kMeasure ? run_pass<T, FactorPasses>(call, pass)
                    : run_pass<T, SpectralPasses>(call, pass);
  });
}

}  // namespace batchla::cpu
