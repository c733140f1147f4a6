// Runs a pass over one thread's share of a batch.
#pragma once

#include "batchla/passes/conditioning.hpp"
#include "batchla/passes/estimate.hpp"
#include "batchla/passes/factors.hpp"
#include "batchla/passes/functions.hpp"
#include "batchla/passes/spectral.hpp"

namespace batchla {

static_assert(int(kFactorPassesEnd) <= int(kMeasure) &&
              int(kConditioningPassesEnd) <= int(kMultiply) &&
              int(kSpectralPassesEnd) <= int(kMirror) &&
              int(kFunctionPassesEnd) <= int(kSumColumns));

// A kernel knows its pass, and is compiled for only that pass's group, which bounds the time.
constexpr int kAnyPass = -1;

template <class T, int Known = kAnyPass>
BATCHLA_INLINE void run_pass(const Call& call, int pass, Share matrices = {}, Share rows = {},
                             Share cols = {}) {
  if constexpr (Known == kAnyPass) {
    if (pass >= kSumColumns) return run_pass<T, kSumColumns>(call, pass);
    if (pass >= kMirror) return run_pass<T, kMirror>(call, pass);
    if (pass >= kMultiply) return run_pass<T, kMultiply>(call, pass);
    if (pass >= kMeasure) return run_pass<T, kMeasure>(call, pass);
    run_pass<T, kConvert>(call, pass);
  } else {
    for (int64 index = matrices.first; index < call.count; index += matrices.step) {
      const MatrixPart<T> part{call, index, rows, cols};
      if constexpr (Known >= kSumColumns) {
        EstimatePasses<T>{part}.run(pass);
      } else if constexpr (Known >= kMirror) {
        FunctionPasses<T>{part}.run(pass);
      } else if constexpr (Known >= kMultiply) {
        SpectralPasses<T>{part}.run(pass);
      } else if constexpr (Known >= kMeasure) {
        ConditioningPasses<T>{part}.run(pass);
      } else {
        FactorPasses<T>{part}.run(pass);
      }
    }
  }
}

}  // namespace batchla
