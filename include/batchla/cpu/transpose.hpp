// Moves numbers between matrices, each of which lies apart, and the lanes of CPU vectors.
#pragma once

#include <utility>

#include "batchla/cpu/pack.hpp"

namespace batchla::cpu {

// Takes each element from the two rows, as if they were one.
template <int... Source, class Row>
BATCHLA_INLINE Row shuffle(Row first, Row second) {
#ifdef __clang__
  return __builtin_shufflevector(first, second, Source...);
#else
  return __builtin_shuffle(first, second, decltype(first < second){Source...});
#endif
}

template <class Row, int... I>
BATCHLA_INLINE Row exchange_neighbours(Row row, std::integer_sequence<int, I...> = {}) {
  if constexpr (sizeof...(I) == 0) {
    return exchange_neighbours(row,
                               std::make_integer_sequence<int, sizeof(Row) / sizeof(row[0])>());
  } else {
    return shuffle<(I ^ 1)...>(row, row);
  }
}

// Of pieces with `Half` elements, exchanges the first row's odd ones with the second's even ones.
template <int Half, class Row, int... I>
BATCHLA_INLINE void exchange_pieces(Row& first, Row& second, std::integer_sequence<int, I...>) {
  constexpr int kSide = sizeof...(I);
  const Row upper = shuffle<(I & Half ? kSide + I - Half : I)...>(first, second);
  second = shuffle<(I & Half ? kSide + I : I + Half)...>(first, second);
  first = upper;
}

// An element of the square may be several numbers, as a complex one is.
template <int Half, class Row, int Side>
BATCHLA_INLINE void transpose(Row (&rows)[Side]) {
  if constexpr (Half > 0) {
    constexpr int kNumbers = sizeof(Row) / sizeof(rows[0][0]);
#pragma GCC unroll 16
    for (int i = 0; i < Side; ++i) {
      if (i & Half) continue;
      exchange_pieces<Half * kNumbers / Side>(rows[i], rows[i + Half],
                                              std::make_integer_sequence<int, kNumbers>());
    }
    transpose<Half / 2>(rows);
  }
}

// Moves `count` neighbours, which start `offset` bytes into each lane's matrix. They go in the
// largest squares that fit. The packs lie `spacing` apart, and only their first `lanes` matter.
// Here a lane is `Parts` numbers wide.
template <bool Load, class S, int Parts = 1, int Side = Pack<S>::kLanes / Parts, class Starts>
BATCHLA_INLINE void move_run(Starts start_of, int64 offset, Pack<S>* packs, int count,
                             int spacing = 1, int lanes = Pack<S>::kLanes / Parts) {
  using Row = typename VectorOf<S, Side * Parts * sizeof(S)>::Type;
  for (; count >= Side; count -= Side, packs += Side * spacing, offset += sizeof(Row)) {
    for (int lane = 0; lane < lanes; lane += Side) {
      const auto place = [&](bool in_matrix, int i) {
        char* const in_pack =
            reinterpret_cast<char*>(packs + i * spacing) + lane * Parts * sizeof(S);
        return in_matrix ? start_of(lane + i) + offset : in_pack;
      };
      Row rows[Side];
#pragma GCC unroll 16
      for (int i = 0; i < Side; ++i) memcpy(&rows[i], place(Load, i), sizeof(Row));
      transpose<Side / 2>(rows);
#pragma GCC unroll 16
      for (int i = 0; i < Side; ++i) memcpy(place(!Load, i), &rows[i], sizeof(Row));
    }
  }
  if constexpr (Side > 1)
    move_run<Load, S, Parts, Side / 2>(start_of, offset, packs, count, spacing, lanes);
}

// One copy of this serves every algorithm, which bounds the build's time.
template <bool Load, class Vector>
__attribute__((noinline, noclone)) void move(char* const* matrices, int64 offset, Vector* vectors,
                                             int count) {
  using Half = Pack<typename Traits<Vector>::Part>;
  move_run<Load>([matrices](int lane) { return matrices[lane]; }, offset,
                 reinterpret_cast<Half*>(vectors), count, sizeof(Vector) / sizeof(Half),
                 Vector::kLanes);
}

}  // namespace batchla::cpu
