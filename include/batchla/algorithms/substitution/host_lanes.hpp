// Solves from a small triangle or Cholesky factor, for few right-hand sides, with one matrix in
// each lane of a CPU's vector.
//
// The triangle passes through the lanes a line at a time, which is a row or a column, whichever
// lies together in memory. Each sum has one order either way, so strides change no bits.
#pragma once

#include "batchla/algorithms/substitution/host.hpp"
#include "batchla/cpu/gathered.hpp"

namespace batchla::cpu {

template <class T>
class LineSubstitution {
  using Vector = Packed<T>;
  using Index = IndexOf<Vector>;
  using Line = lane::AtMost<kLongestLine>;
  using Count = lane::AtMost<kFewRhs>;

 public:
  BATCHLA_INLINE LineSubstitution(const Call& call, int64 first)
      : call_(call), operands_{call, first} {}

  // Any fault in a triangle leaves a solution that is not finite. So only then is it looked for.
  BATCHLA_INLINE void run() {
    const int flags = call_.flags;
    const auto conjugate_x_if = [&](bool wanted) {
      if (Traits<T>::kComplex && wanted) x_.each([](Vector& y, int, int) { y = conjugate(y); });
    };
    operands_.values(kB).load_all(x_);
    // A system with a conjugate matrix is the conjugate of one without.
    conjugate_x_if(flags & kConjugate);
    const Operand& a = call_.operands[kA];
    const bool by_columns = llabs(a.row_stride) < llabs(a.col_stride);
    const auto lines = Gathered<Index>(call_, kA, operands_.first, false).transposed_if(by_columns);
    const bool lines_start_at_diagonal = bool(flags & kUpper) != by_columns;
    solve(lines, lines_start_at_diagonal, by_columns, true);
    if (flags & kHermitian) {
      conjugate_x_if(true);
      solve(lines, lines_start_at_diagonal, !by_columns, false);
    }
    conjugate_x_if(bool(flags & kConjugate) != bool(flags & kHermitian));

    Index info = 0;
    if (call_.has(kPrior)) operands_.values(kPrior).load_indices(&info, 1);
    if (any(!all_finite(x_) || !is_zero(info))) {
      for (int lane = 0; lane < Index::kLanes; ++lane) {
        const int64 index = smaller(operands_.first + lane, call_.count - 1);
        if (get_lane(info, lane) == 0)
          set_lane(info, lane, RealOf<T>(info_of_triangle<T>(call_, index)));
      }
      x_.each([&](Vector& y, int, int) { y = select(is_zero(info), y, not_a_number<Vector>()); });
    }
    operands_.report(info);
    operands_.values(kX).store_rows(x_, x_.rows);
  }

 private:
  // The system is that of the matrix whose rows are the lines, or of its `transpose`.
  BATCHLA_INLINE void solve(const Gathered<Index>& lines, bool from_diagonal, bool transpose,
                            bool prefetches) {
    const int n = x_.rows;
    const bool backwards = from_diagonal != transpose;
    for (int step = 0; step < n; ++step) {
      const int k = backwards ? n - 1 - step : step;
      const int first = from_diagonal ? k + 1 : 0, end = from_diagonal ? n : k;
      Vector line[kLongestLine];
      lines.load_around(line, k, smaller(first, k), larger(end, k + 1), n);
      if (prefetches) lines.prefetch(k, smaller(first, k), larger(end, k + 1));
      const Divisor<Vector> pivot(nan_if_infinite(line[k]));
      for (int c = 0; c < x_.cols; ++c) {
        Vector y = x_(k, c);
        for (int done = 0; done < step && !transpose; ++done) {
          const int j = backwards ? n - 1 - done : done;
          y = minus_product(y, line[j], x_(j, c));
        }
        x_(k, c) = y = call_.flags & kUnitDiagonal ? y : pivot(y);
        for (int i = first; i < end && transpose; ++i)
          x_(i, c) = minus_product(x_(i, c), line[i], y);
      }
    }
  }

  const Call& call_;
  const LaneOperands<Index> operands_;
  lane::Matrix<Vector, Line, Count> x_{Line{call_.operands[kA].rows},
                                       Count{call_.operands[kB].cols}};
};

}  // namespace batchla::cpu
