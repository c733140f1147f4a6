// Runs a pass over one thread's share of a batch.
#pragma once

#include "batchla/passes/conditioning.hpp"
#include "batchla/passes/factors.hpp"
#include "batchla/passes/spectral.hpp"

namespace batchla {

static_assert(int(kFactorPassesEnd) <= int(kMeasure) &&
              int(kConditioningPassesEnd) <= int(kMultiply));

// A kernel is compiled for some `Passes`, which bounds its compile time.
template <class T, template <class> class Passes>
BATCHLA_INLINE void run_pass(const Call& call, int pass, Share matrices = {}, Share rows = {},
                             Share cols = {}) {
  for (int64 index = matrices.first; index < call.count; index += matrices.step) {
    Passes<T>{{call, index, rows, cols}}.run(pass);
  }
}

}  // namespace batchla
