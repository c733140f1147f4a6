// Banded solves on the host, with an item in each lane of a vector. The call's kWork has
// `lane_band_bytes`.
#pragma once

#include "batchla/algorithms/band/front.hpp"
#include "batchla/algorithms/band/lines.hpp"
#include "batchla/cpu/limits.hpp"
#include "batchla/cpu/lone.hpp"
#include "batchla/cpu/transpose.hpp"
#include "batchla/cpu/twin.hpp"

namespace batchla::cpu {

// Moves some rows of a line between a vector's items and `held`. Lanes past the last repeat it.
template <class T, class Vector>
class LaneLine {
  using Real = RealOf<Vector>;
  static constexpr int kLanes = Real::kLanes, kParts = sizeof(Vector) / sizeof(Real);

 public:
  LaneLine() = default;
  __attribute__((noinline)) LaneLine(const band::System& system, band::Line line, int64 first)
      : line_(line) {
    const int64 step = system.call.operands[line.slot].batch_stride[0];
    const bool is_even =
        system.sides == 1 && system.call.ndim == 1 && first + kLanes <= system.items();
    for (int lane = 0; lane < kLanes; ++lane) {
      starts_[lane] = is_even && lane
                          ? starts_[0] + lane * step
                          : system.start(line, smaller(first + lane, system.items() - 1));
      are_neighbours_ &= starts_[lane] == starts_[0] + lane * sizeof(T);
    }
    ahead_ = is_even && line.stride == sizeof(T) && step <= kLongestPrefetch ? kLanes * step : 0;
  }

  template <bool Load>
  __attribute__((noinline)) void move_rows(Vector* held, int first, int end) const {
    const int from = smaller(larger(first, line_.first), end),
              to = larger(smaller(end, line_.end), from);
    for (int i = first; Load && i < from; ++i) held[i] = Vector(0);
    for (int i = to; Load && i < end; ++i) held[i] = Vector(0);
    const auto parts = [&](int i) { return reinterpret_cast<Real*>(held + i); };
    if (line_.stride == sizeof(T)) {
      return move<Load>(starts_, from * line_.stride, parts(from), (to - from) * kParts);
    }
    for (int i = from; i < to; ++i) {
      char* const row = starts_[0] + i * line_.stride;
      if (!are_neighbours_) {
        move<Load>(starts_, i * line_.stride, parts(i), kParts);
      } else if constexpr (Load) {
        memcpy(held + i, row, sizeof(Vector));
      } else {
        memcpy(row, held + i, sizeof(Vector));
      }
    }
  }

  // Asks for as much of the next vector's items as a row of these takes.
  BATCHLA_INLINE void prefetch(int row) const {
    for (unsigned byte = 0; ahead_ && byte < sizeof(Vector); byte += 64) {
      __builtin_prefetch(starts_[0] + ahead_ + row * sizeof(Vector) + byte, 0, 2);
    }
  }

 private:
  static constexpr int kLongestPrefetch = 4096;

  band::Line line_;
  char* starts_[kLanes];
  bool are_neighbours_ = kParts == 1;
  int64 ahead_;
};

template <class T, class Vector, class Lower, class Width>
__attribute__((flatten, noinline)) void solve_in_lanes(const band::System& system, Lower lower,
                                                       Width width) {
  constexpr int kLanes = RealOf<Vector>::kLanes, kChunk = 32;
  const int n = system.n;
  Vector* const held = aligned<Vector>(system.call.operands[kWork].data);
  const auto line = [&](int j) { return held + j * int64(n | 1); };
  const auto row = [&](int i) { return [&line, i](int j) -> Vector& { return line(j)[i]; }; };
  for (int64 item = 0; item < system.items(); item += kLanes) {
    LaneLine<T, Vector> lines[Width::kMax + 3];
    for (int j = 0; j < width + 3; ++j) lines[j] = {system, system.line(j, lower, width), item};
    band::Front<Vector, Lower, Width> front(lower, width);
    for (int first = 0; first < n; first += kChunk) {
      const int end = smaller(first + kChunk, n);
      for (int j = 0; j < width + 2; ++j) lines[j].template move_rows<true>(line(j), first, end);
      for (int i = first; i < end; ++i) {
        for (int j = 0; j < width + 3; ++j) lines[j].prefetch(i);
        front.eliminate(i, row(i));
      }
    }
    const auto info = front.finish(n);
    for (int first = (n - 1) / kChunk * kChunk; first >= 0; first -= kChunk) {
      const int end = smaller(first + kChunk, n);
      for (int i = end - 1; i >= first; --i) line(0)[i] = front.substitute(row(i));
      lines[width + 2].template move_rows<false>(line(0), first, end);
    }
    for (int lane = 0; lane < kLanes && item + lane < system.items(); ++lane) {
      system.report(item + lane, get_lane(info, lane));
    }
  }
}

// For a tridiagonal item that has no neighbours to share a vector with, or is too long for that.
template <class T>
__attribute__((flatten, noinline)) void solve_alone(const band::System& system, int64 item) {
  band::Line lines[5];
  char* starts[5];
  for (int j = 0; j < 5; ++j)
    lines[j] = system.line(j, 1, 2), starts[j] = system.start(lines[j], item);
  const auto given = [&](int i, int j) -> T& {
    return *reinterpret_cast<T*>(starts[j] + i * lines[j].stride);
  };
  T* const held = aligned<T>(system.call.operands[kWork].data);
  const auto row = [&](int64 i) { return [held, i](int j) -> T& { return held[4 * i + j]; }; };
  band::Front<T, lane::Fixed<1>, lane::Fixed<2>> front({}, {});
  for (int i = 0; i < system.n; ++i) {
    for (int j = 0; j < 4; ++j) row(i)(j) = lines[j].has(i) ? given(i, j) : T(0);
    front.eliminate(i, row(i));
  }
  system.report(item, front.finish(system.n));
  for (int i = lines[4].end - 1; i >= 0; --i) given(i, 4) = front.substitute(row(i));
}

template <class T>
void run_band(const Call& call) {
  using Short = lane::AtMost<kMaxSimdBand>;
  const band::System system(call);
  if (system.below != 1 || system.above != 1) {
    solve_in_lanes<T, Packed<T>>(system, Short{system.below}, Short{system.below + system.above});
  } else if (fills_lanes(system.n, 2, system.items()) && system.items() > 1) {
    solve_in_lanes<T, InLanes<T, lane::Fixed<2>>>(system, lane::Fixed<1>(), lane::Fixed<2>());
  } else {
    for (int64 item = 0; item < system.items(); ++item) solve_alone<LoneOf<T>>(system, item);
  }
}

}  // namespace batchla::cpu
