// A group's matrices in shared memory, and coalesced copies between there and any strides.
#pragma once

#include "group.cuh"

namespace batchla::gpu {

// An asynchronous copy takes no register, so a thread can have all of its loads in flight.
template <class T>
BATCHLA_INLINE void start_copy(T& to, const T& from) {
#if __CUDA_ARCH__ >= 800
  const unsigned address = __cvta_generic_to_shared(&to);
  asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" ::"r"(address), "l"(&from),
               "n"(sizeof(T))
               : "memory");
#else
  to = from;
#endif
}

template <Spec S>
BATCHLA_INLINE void finish_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
  Group<S>::sync();
}

template <class T, Spec S, int Rows, int Cols>
class Tile {
  using G = Group<S>;
  static constexpr unsigned kSize = Rows * Cols, kTotal = S.group_matrices() * kSize;
  static constexpr unsigned kRowStride = S.row_stride(Cols), kStride = S.matrix_stride(Rows, Cols);

 public:
  BATCHLA_INLINE explicit Tile(int offset) : values_(G::template shared<T>(offset)) {}

  // An element of this thread's own matrix.
  BATCHLA_INLINE T& operator()(int i, int j = 0) const {
    return values_[G::team() * int(kStride) + i * int(kRowStride) + j];
  }

  // Starts to read the operand's columns from `first_col` on. See `finish_copies`.
  BATCHLA_INLINE void fetch(const Call& call, int slot, int first_col = 0) const {
    pair_up(call, slot, first_col, [](T& near, T& far) { start_copy(near, far); });
  }

  BATCHLA_INLINE void store(const Call& call, int slot, int first_col = 0) const {
    pair_up(call, slot, first_col, [](T& near, T& far) { far = near; });
  }

 private:
  // The group's e-th element, counted along rows or along columns.
  template <bool ByColumn>
  struct Place {
    unsigned matrix, i, j;

    BATCHLA_INLINE explicit Place(unsigned e) : matrix(S.group_matrices() == 1 ? 0 : e / kSize) {
      const unsigned within = e - matrix * kSize;
      i = ByColumn ? within % Rows : within / Cols;
      j = ByColumn ? within / Rows : within % Cols;
    }

    BATCHLA_INLINE unsigned offset() const { return matrix * kStride + i * kRowStride + j; }
  };

  // Calls `copy(element here, element of the operand)`, in the order of the operand's memory.
  template <class Copy>
  BATCHLA_INLINE void pair_up(const Call& call, int slot, int first_col, Copy copy) const {
    const Operand& operand = call.operands[slot];
    if (Rows > 1 && Cols > 1 && llabs(operand.row_stride) < llabs(operand.col_stride)) {
      pair_up_in_order<true>(call, slot, first_col, copy);
    } else {
      pair_up_in_order<false>(call, slot, first_col, copy);
    }
  }

  template <bool ByColumn, class Copy>
  BATCHLA_INLINE void pair_up_in_order(const Call& call, int slot, int first_col, Copy copy) const {
    const Operand& operand = call.operands[slot];
    const int64 first = G::first_matrix();
    const unsigned live = G::live(call);
    const bool packed = live == S.group_matrices() && call.ndim == 1 && operand.cols == Cols &&
                        operand.batch_stride[0] == kSize * sizeof(T) &&
                        (Rows == 1 || operand.row_stride == (ByColumn ? 1 : Cols) * sizeof(T)) &&
                        (Cols == 1 || operand.col_stride == (ByColumn ? Rows : 1) * sizeof(T));
    if (packed) {
      T* const far = reinterpret_cast<T*>(operand.data) + first * kSize + G::thread();
#pragma unroll 16
      for (unsigned start = 0; start < kTotal; start += S.group_threads()) {
        const unsigned e = start + G::thread();
        if (kTotal % S.group_threads() == 0 || e < kTotal) {
          copy(values_[Place<ByColumn>(e).offset()], far[start]);
        }
      }
      return;
    }
    // Finding a matrix may take divisions, so each team finds its own and tells the others.
    Strided<T> far = call.matrix<T>(slot, first + smaller<unsigned>(G::team(), live - 1));
    const int64 own = reinterpret_cast<int64>(&far(0, first_col));
    const unsigned cols = operand.cols - first_col;
#pragma unroll 2
    for (unsigned start = 0; start < live * kSize; start += S.group_threads()) {
      const Place<ByColumn> place(start + G::thread());
      far.data = reinterpret_cast<char*>(
          S.lanes == kWarp ? own : __shfl_sync(kAllLanes, own, place.matrix * S.lanes));
      if (start + G::thread() < live * kSize && place.j < cols) {
        copy(values_[place.offset()], far(place.i, place.j));
      }
    }
  }

  T* values_;
};

// The tiles through which a kernel meets its operands.
template <class T, Spec S>
struct Tiles {
  Tile<T, S, S.rows, S.cols> matrix{Layout(S).matrix};
  Tile<int, S, S.steps(), 1> pivots{Layout(S).pivots};
  Tile<T, S, S.rows, larger(S.width, 1)> rhs{Layout(S).rhs};
};

}  // namespace batchla::gpu
