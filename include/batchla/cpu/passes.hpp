// Runs the passes on host memory.
#pragma once

#include "batchla/cpu/copy.hpp"
#include "batchla/cpu/dtypes.hpp"
#include "batchla/passes/run.hpp"

namespace batchla::cpu {

inline bool is_plain_copy(const Call& call, int pass) {
  const Operand& x = call.operands[kX];
  return (pass == kScan || pass == kStage || pass == kUnstage) && call.has(kA) && x.cols >= 16 &&
         x.col_stride == itemsize(call.dtype) && x.row_stride == x.cols * x.col_stride &&
         x.data != call.operands[kA].data &&
         !(reads_triangle(call.flags) && call.flags & kConjugate);
}

template <class T>
void run_plain_copy(const Call& call, int pass) {
  const Operand& x = call.operands[kX];
  const bool checks = pass == kScan && call.has(kInfo);
  for (int64 index = 0; index < call.count; ++index) {
    if (call.prior(index) != 0) {
      FactorPasses<T>{{call, index, {}, {}}}.run(pass);
    } else if (!copy_entries(call.matrix<T>(kA, index), call.matrix<T>(kX, index), x.rows, x.cols,
                             call.flags, checks, call.operands[kA].batch_stride[call.ndim - 1])) {
      call.matrix<int>(kInfo, index)() = kNotFinite;
    }
  }
}

// Whether kA is real and lies by rows, and kScaleDown's kX is packed by columns.
inline bool is_plain_scaling(const Call& call, int pass) {
  const Operand &a = call.operands[kA], &x = call.operands[kX];
  const int item = itemsize(call.dtype);
  const bool is_packed = x.row_stride == item && x.col_stride == int64(x.rows) * item;
  return (pass == kMeasure || (pass == kScaleDown && is_packed)) && a.col_stride == item &&
         call.dtype < kComplex64 && !(call.flags & (kUpper | kUnitDiagonal));
}

template <class Real>
void run_plain_scaling(const Call& call, int pass) {
  const int m = call.operands[kA].rows, n = call.operands[kA].cols;
  for (int64 index = 0; index < call.count; ++index) {
    const ConditioningPasses<Real> passes{{call, index, {}, {}}};
    const Strided<Real> a = passes.p.at(kA);
    if (pass == kMeasure) {
      int bits = 0;
      for (int i = 0; i < m; ++i) {
        const Real* const row = &a(i);
        const int end = reads_triangle(call.flags) ? i + 1 : n;
        for (int j = 0; j < end; ++j) bits = larger<int>(bits, leading_bits(magnitude(row[j])));
      }
      passes.raise_size_to(smaller<int>(bits, leading_bits(infinity<Real>())));
    } else if (passes.p.size() < infinity<Real>()) {
      const Strided<Real> x = passes.p.at(kX);
      copy_entries(a.transposed(), x.transposed(), n, m, call.flags | kUpper, false, 0);
      const Real scale = binade(passes.p.size()).scale;
      for (Real *y = &x(), *const end = y + int64(m) * n; y < end; ++y) *y *= scale;
    } else {
      passes.scale_down();
    }
  }
}

inline void run_host_pass(const Call& call, int pass) {
  with_dtype(call.dtype, [&](auto value) {
    using T = decltype(value);
    if (is_plain_copy(call, pass)) return run_plain_copy<T>(call, pass);
    if (is_plain_scaling(call, pass)) return run_plain_scaling<RealOf<T>>(call, pass);
    run_pass<T>(call, pass);
  });
}

}  // namespace batchla::cpu
