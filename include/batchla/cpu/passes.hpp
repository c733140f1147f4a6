// Runs the passes on host memory.
#pragma once

#include "../passes.hpp"
#include "dtypes.hpp"

namespace batchla::cpu {

inline void run_host_pass(const Call& call, int pass) {
  with_dtype(call.dtype, [&](auto value) { run_pass<decltype(value)>(call, pass); });
}

}  // namespace batchla::cpu
