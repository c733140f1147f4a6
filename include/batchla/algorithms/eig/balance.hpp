// Balancing, which keeps the eigenvalues exactly, and makes them less sensitive to rounding.
//
// A permutation first sets aside the values that zeros isolate. Then powers of two bring each row's
// length near to its column's. As James, Langou and Lowery advise, those include the diagonal.
#pragma once

#include "batchla/algorithms/eig/similarity.hpp"

namespace batchla::eig {

template <class Work>
class Balance {
  using T = typename Work::T;
  using Real = RealOf<T>;
  using Index = IndexOf<T>;
  using Mask = MaskOf<T>;

 public:
  Real norm = 0;  // The 1-norm that the matrix had.
  Mask scaled;

  // Most matrices need neither step, which one pass shows.
  BATCHLA_INLINE Balance(const Work& work, Mask may_scale) : w_(work) {
    constexpr int kLopsided = 16;
    Mask isolated = Real(0) > Real(0), lopsided = isolated;
    w_.each(0, w_.n, [&](int i) {
      Real row = 0, column = 0;
      for (int k = 0; k < w_.n; ++k) {
        if (k != i) row = row + magnitude(w_.h(i, k)), column = column + magnitude(w_.h(k, i));
      }
      isolated = isolated || is_zero(row) || is_zero(column);
      row = row + magnitude(w_.h(i, i)), column = column + magnitude(w_.h(i, i));
      lopsided = lopsided || row > column * Real(kLopsided) || column > row * Real(kLopsided);
      norm = maximum(norm, column);
    });
    norm = w_.team.largest(norm), isolated = w_.any_member(isolated);
    scaled = w_.any_member(lopsided) && may_scale;
    w_.team.sync();

    Index below = 0, above = 0;
    BATCHLA_KEEP_ROLLED
    for (int turned = 0; turned < 2 && w_.team.any_peer(isolated); ++turned) {
      const Index count = set_aside(turned, isolated, below);
      (turned ? above : below) = count;
    }
    BATCHLA_KEEP_ROLLED
    for (int sweep = 0; w_.team.any_peer(scaled) && sweep < 32 + 8 * w_.n; ++sweep) {
      if (sweep == 0) w_.each(0, w_.n, [&](int i) { w_.spare(i) = T(1); }), w_.team.sync();
      bool changed = false;
      BATCHLA_KEEP_ROLLED
      for (int i = 0; i < w_.n; ++i) {
        changed |= even_out(i, scaled && !(above > Index(i) || below > Index(w_.n - 1 - i)));
      }
      if (!changed) break;
    }
    w_.team.sync();
  }

 private:
  // Moves the rows that have nothing off the diagonal to the bottom, and counts them. If it is
  // `turned` about its other diagonal, columns go to the top. The first `kept` rows stay.
  BATCHLA_INLINE Index set_aside(bool turned, Mask goes_on, Index kept) const {
    const auto place = [&](int i) { return turned ? w_.n - 1 - i : i; };
    Index count = 0;
    BATCHLA_KEEP_ROLLED
    for (int last = w_.n - 1; last > 0 && w_.team.any_peer(goes_on); --last) {
      const Index found = last_where<Index>(w_.team, 0, last + 1, [&](int i) {
        Mask empty = goes_on && !(kept > Index(i));
        BATCHLA_KEEP_ROLLED
        for (int j = 0; j <= last && any(empty); ++j) {
          if (j != i) empty = empty && is_zero(turned ? w_.h(place(j), place(i)) : w_.h(i, j));
        }
        return empty;
      });
      w_.team.sync();
      goes_on = found > Index(-1), count = select(goes_on, count + Index(1), count);
      BATCHLA_KEEP_ROLLED
      for (int i = 0; i < last; ++i) {
        const Mask chosen = found == Index(i);
        if (w_.team.any_peer(chosen)) exchange(chosen, place(i), place(last));
      }
    }
    return count;
  }

  BATCHLA_INLINE void exchange(Mask chosen, int p, int q) const {
    w_.each(0, w_.n, [&](int j) { swap_if(chosen, w_.h(p, j), w_.h(q, j)); });
    w_.team.sync();
    w_.each_row(0, w_.n, [&](T* row) { swap_if(chosen, row[p], row[q]); });
    w_.team.sync();
  }

  // Returns whether any peer changed. The spare row has each column's factor so far.
  BATCHLA_INLINE bool even_out(int i, Mask allowed) const {
    const Real most = Work::kSingle ? 0x1p50 : 0x1p400, least = Work::kSingle ? 0x1p-50 : 0x1p-400;
    const auto length = [&](bool of_row) {
      const auto each = [&](auto visit) {
        w_.each(0, w_.n, [&](int k) { visit(of_row ? w_.h(i, k) : w_.h(k, i)); });
      };
      return length_of<T>(each, w_.team);
    };
    const Real row = length(true), column = length(false);
    const Real before = real_part(w_.spare(i));
    const Real wanted = before * binade(square_root(row) / square_root(column + column)).unit;
    const Real after = select(wanted > most, most, maximum(wanted, least));
    const Real factor = after / before, inverse = before / after;
    const Mask gains = allowed && row > Real(0) && column > Real(0) &&
                       (row + column) * Real(0.95) > column * factor + row * inverse;
    if (!w_.team.any_peer(gains)) return false;
    w_.team.sync();
    w_.each(0, w_.n, [&](int k) {
      if (w_.has_z) store_if(gains, w_.z(k, i), w_.z(k, i) * factor);
      if (k == i) return store_if(gains, w_.spare(i), T(after));
      store_if(gains, w_.h(i, k), w_.h(i, k) * inverse);
      store_if(gains, w_.h(k, i), w_.h(k, i) * factor);
    });
    w_.team.sync();
    return true;
  }

  const Work& w_;
};

}  // namespace batchla::eig
