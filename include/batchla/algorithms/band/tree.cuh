// Banded solves with many threads on each item, by Wright's structured orthogonal factorization.
//
// With w diagonals beside the main one, a *block* of w rows has 2 w columns, and shares w of them,
// a *separator*, with each neighbour. Reflectors take a separator out of its two blocks, and leave
// one block for both. A launch joins a few neighbours in each thread, until one block is left.
// Launches in the opposite order then find each separator's unknowns from those beside it. The
// levels whose threads fit in one thread block, the *crown*, share one launch, both ways.
//
// This is stable for any nonsingular matrix, where pivoting could let the elements grow. But a
// singular one does not give an exact zero. So an item with a tiny pivot is only marked, in kPrior.
#pragma once

#include "batchla/algorithms/band/layout.hpp"
#include "batchla/algorithms/band/lines.hpp"
#include "batchla/math/matrix.hpp"
#include "batchla/math/reflector.hpp"

namespace batchla::band {

template <class T, gpu::Spec S>
class Tree {
  using Real = RealOf<T>;
  static constexpr int kLower = S.rows, kW = S.cols, kFanIn = gpu::kFanIn;

  template <int Rows, int Cols>
  using Matrix = lane::Matrix<T, lane::Fixed<Rows>, lane::Fixed<Cols>>;
  using Block = Matrix<kW, 2 * kW + 1>;   // Its left separator, its right one, and B.
  using Pivots = Matrix<kW, 3 * kW + 1>;  // A triangle, and then as in a block.
  using Unknowns = Matrix<kW, 1>;

 public:
  // Takes the level whose blocks each stand for `span` of the matrix's own, or the crown from
  // there.
  static BATCHLA_INLINE void run(const Call& call, int64 span, bool is_rising) {
    const int n = System(call).n;
    const bool is_crown = gpu::tree_threads(kW, n, span) <= S.threads();
    int64 above = is_rising ? span : span * kFanIn;
    for (; is_rising && above < (is_crown ? ceil_div(n, kW) : span + 1); above *= kFanIn) {
      Tree(call, above, is_crown).join();
      if (is_crown) __syncthreads();
    }
    for (; (is_crown || !is_rising) && above > span; above /= kFanIn) {
      Tree(call, above / kFanIn, is_crown).separate();
      if (is_crown) __syncthreads();
    }
  }

 private:
  BATCHLA_INLINE Tree(const Call& call, int64 span, bool is_crown)
      : system_(call), span_(span), is_crown_(is_crown) {}

  BATCHLA_INLINE bool is_idle() const { return item_ >= system_.items() || rank_ >= threads_; }

  BATCHLA_INLINE void join() const {
    if (is_idle()) return;
    Block held = block_at(first_);
    bool is_sound = true;
#pragma unroll 1
    for (int k = 1; k < count_; ++k) {
      const Block next = block_at(first_ + k * span_);
      Matrix<2 * kW, 3 * kW + 1> both;
      both.each([&](T& x, int i, int j) {
        const int part = j / kW, own = part == 3 ? 2 * kW : j % kW;
        if (i < kW) {
          x = part == 2 ? T(0) : held(i, own + (part == 0) * kW);
        } else {
          x = part == 1 ? T(0) : next(i - kW, own + (part == 2) * kW);
        }
      });
      is_sound &= triangularize(both);
      pivots_at(k).each([&](T& x, int i, int j) { x = both(i, j); });
      held.each([&](T& x, int i, int j) { x = both(kW + i, kW + j); });
    }
    if (first_ > 0 || end_ < blocks_) {
      joined_at(first_).each([&](T& x, int i, int j) { x = held(i, j); });
    } else if (is_sound && mark() == 0) {
      is_sound = solve_ends(held);
    }
    if (!is_sound) atomicMax(&mark(), 1);
  }

  BATCHLA_INLINE void separate() const {
    if (is_idle() || mark()) return;
    Unknowns left, right;
    each_unknown(first_, [&](T* x, int i) { left(i) = x ? *x : T(0); });
    each_unknown(end_, [&](T* x, int i) { right(i) = x ? *x : T(0); });
#pragma unroll 1
    for (int k = count_ - 1; k > 0; --k) {
      const Pivots rows = pivots_at(k);
      Unknowns middle;
      middle.each([&](T& x, int i, int) {
        x = rows(i, 3 * kW);
        BATCHLA_UNROLL
        for (int j = 0; j < kW; ++j) {
          x = minus_product(minus_product(x, rows(i, kW + j), left(j)), rows(i, 2 * kW + j),
                            right(j));
        }
      });
      substitute(rows, middle);
      each_unknown(first_ + k * span_, [&](T* x, int i) {
        if (x) *x = middle(i);
      });
      right = middle;
    }
  }

  BATCHLA_INLINE int& mark() const {
    return reinterpret_cast<int*>(system_.call.operands[kPrior].data)[item_];
  }

  // A matrix in scratch memory.
  template <class Held>
  struct Stored {
    T* values;
    int64 spacing;

    BATCHLA_INLINE operator Held() const {
      Held held;
      held.each([&](T& x, int i, int j) { x = values[(i * held.cols + j) * spacing]; });
      return held;
    }

    template <class Visit>
    BATCHLA_INLINE void each(Visit visit) const {
      Held shape;
      shape.each([&](T&, int i, int j) { visit(values[(i * shape.cols + j) * spacing], i, j); });
    }
  };

  // Of the thread's k-th separator. Neighbouring threads have neighbouring elements.
  BATCHLA_INLINE Stored<Pivots> pivots_at(int k) const {
    return {level_ + (k - 1) * kW * (3 * kW + 1) * threads_, threads_};
  }

  BATCHLA_INLINE Stored<Block> joined_at(int64 s) const {
    return {scratch_ + s / kFanIn * kW * (2 * kW + 1), 1};
  }

  // Each row is brought near to 1, so that all count alike. Rows past the last are the identity's.
  BATCHLA_INLINE Block block_at(int64 s) const {
    if (span_ > 1) return joined_at(s);
    Block block;
    block.each([&](T& x, int i, int j) {
      const int row = s * kW + i, which = j == 2 * kW ? kW + 1 : j - i;
      x = T(which == kLower && row >= system_.n);
      if (which < 0 || (which > kW && j < 2 * kW)) return;
      const Line line = system_.line(which, kLower, kW);
      if (line.has(row)) x = *reinterpret_cast<T*>(starts_.of[which] + row * line.stride);
    });
    Real scales[kW] = {};
    block.each([&](T x, int i, int j) {
      if (j < 2 * kW) scales[i] = maximum(scales[i], largest_part(x));
    });
    block.each([&](T& x, int i, int) { x = x * binade(scales[i]).scale; });
    return block;
  }

  // Reflects the first w columns to a triangle, and returns whether its diagonal is far from zero.
  template <class Rows>
  static BATCHLA_INLINE bool triangularize(Rows& a) {
    constexpr Real kLeastPivot = 64 * kRoundoff<T>;
    FiniteProbe<Real> probe;
    bool is_sound = true;
    BATCHLA_UNROLL
    for (int k = 0; k < kW; ++k) {
      const Reflector<T> reflector(a(k, k), lane::EachInColumn<Rows>{a, k + 1, k}, Alone());
      BATCHLA_UNROLL
      for (int i = k; i < a.rows; ++i)
        probe.show(a(i, k)), a(i, k) = i == k ? T(1) : reflector.tail(a(i, k));
      BATCHLA_UNROLL
      for (int j = k + 1; j < a.cols; ++j) {
        T sum = a(k, j);
        BATCHLA_UNROLL
        for (int i = k + 1; i < a.rows; ++i) sum = plus_inner(sum, a(i, k), a(i, j));
        sum = sum * conjugate(reflector.tau);
        BATCHLA_UNROLL
        for (int i = k; i < a.rows; ++i) a(i, j) = minus_product(a(i, j), a(i, k), sum);
      }
      a(k, k) = T(reflector.head), is_sound &= magnitude(reflector.head) > kLeastPivot;
    }
    return is_sound && probe.all_finite();
  }

  template <class Rows>
  static BATCHLA_INLINE void substitute(const Rows& triangle, Unknowns& x) {
    BATCHLA_UNROLL
    for (int i = kW - 1; i >= 0; --i) {
      BATCHLA_UNROLL
      for (int j = i + 1; j < kW; ++j) x(i) = minus_product(x(i), triangle(i, j), x(j));
      x(i) = quotient(x(i), real_part(triangle(i, i)));
    }
  }

  // Of the first separator and the last, only w columns lie within the matrix.
  BATCHLA_INLINE bool solve_ends(const Block& block) const {
    Matrix<kW, kW + 1> square;
    square.each([&](T& x, int i, int j) { x = block(i, j < kW ? kLower + j : 2 * kW); });
    if (!triangularize(square)) return false;
    Unknowns ends;
    ends.each([&](T& x, int i, int) { x = square(i, kW); });
    substitute(square, ends);
    each_unknown(0, [&](T* x, int i) {
      if (x && i >= kLower) *x = ends(i - kLower);
    });
    each_unknown(blocks_, [&](T* x, int i) {
      if (x && i < kLower) *x = ends(kW - kLower + i);
    });
    system_.report(item_, 0);
    return true;
  }

  // Calls `visit(an element of X or null, its place in the separator)`.
  template <class Visit>
  BATCHLA_INLINE void each_unknown(int64 s, Visit visit) const {
    const Line line = system_.column(kX);
    BATCHLA_UNROLL
    for (int i = 0; i < kW; ++i) {
      const int row = s * kW - kLower + i;
      visit(line.has(row) ? reinterpret_cast<T*>(starts_.of[kW + 2] + row * line.stride) : nullptr,
            i);
    }
  }

  struct Starts {
    char* of[kW + 3];

    BATCHLA_INLINE Starts(const System& system, int64 item) {
      BATCHLA_UNROLL
      for (int j = 0; j < kW + 3; ++j) of[j] = system.start(system.line(j, kLower, kW), item);
    }
  };

  const System system_;
  const int64 span_, blocks_ = ceil_div(system_.n, kW);
  const int64 threads_ = gpu::tree_threads(kW, system_.n, span_);
  const bool is_crown_;
  const int64 thread_ = int64(blockIdx.x) * blockDim.x + threadIdx.x;
  const int64 item_ = is_crown_ ? blockIdx.x : thread_ / threads_;
  const int64 rank_ = is_crown_ ? threadIdx.x : thread_ - item_ * threads_;
  const int64 first_ = rank_ * span_ * kFanIn;
  const int64 end_ = smaller(first_ + span_ * kFanIn, blocks_);
  const int count_ = ceil_div<unsigned>(end_ - first_, span_);
  T* const scratch_ = reinterpret_cast<T*>(system_.call.operands[kWork].data +
                                           item_ * system_.call.operands[kWork].batch_stride[0]);
  T* const level_ = scratch_ + gpu::level_start(kW, system_.n, span_) + rank_;
  const Starts starts_{system_, item_};
};

}  // namespace batchla::band
