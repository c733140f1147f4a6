// A V = V diag(values), or B V diag(values), for one matrix at a time in a CPU's vectors.
//
// As in a GPU's team, Householder's reflectors make the matrix tridiagonal, and QR steps with an
// explicit shift make that diagonal. Every step adds multiples of whole rows.
#pragma once

#include <algorithm>

#include "batchla/cpu/limits.hpp"
#include "batchla/cpu/rows.hpp"
#include "batchla/math/reflector.hpp"
#include "batchla/math/triangle.hpp"
#include "batchla/math/tridiagonal.hpp"

namespace batchla::cpu {

template <class T>
class RowEigh {
  using Real = RealOf<T>;
  using Vector = Packed<T>;
  static constexpr int kLanes = Rows<T>::kLanes, kMost = kMaxSimdEigh;

 public:
  // The call's kWork has `row_eigh_bytes`.
  explicit RowEigh(const Call& call) : call_(call), n_(call.operands[kA].rows) {
    Vector* next = aligned<Vector>(call.operands[kWork].data);
    for (Rows<T>* x : {&a_, &z_, &factor_, &spare_}) {
      *x = {next, x == &spare_ ? 1 : n_, Rows<T>::bands_for(n_)};
      next += x->rows * x->bands;
    }
  }

  void run(int64 index) {
    const bool has_metric = call_.routine == kGeneralizedEigh;
    const int of_factor = has_metric ? factor_metric(index) : 0;
    read_conjugate(a_, kA, index);
    if (has_metric && of_factor == 0) {
      substitute<true>(a_);
      z_.fill([&](int i, int j) { return conjugate(a_(j, i)); });
      substitute<true>(z_);
      fill_hermitian(a_, z_);
    }
    Real largest;
    int info = pencil_info(of_factor, n_, a_.is_finite(largest) ? 0 : kNotFinite);
    const Scaling<Real> scaling(largest, n_);
    if (info == 0) {
      const Scaling<Pack<Real>> of_vectors(largest, n_);
      each_vector(a_, [&](Vector& x) { x = of_vectors.apply(x); });
      reduce();
      if (call_.flags & kVectors) form_q();
      if (!iterate()) info = kNotConverged;
    }
    call_.report(index, info);

    int order[kMost];
    for (int k = 0; k < n_; ++k) order[k] = k;
    if (info == 0) {
      std::sort(order, order + n_, [&](int i, int j) {
        return std::pair(diagonal_[i], i) < std::pair(diagonal_[j], j);
      });
    }
    const auto values = call_.matrix<Real>(kValues, index);
    for (int k = 0; k < n_; ++k)
      values(k) = info ? not_a_number<Real>() : scaling.undo(diagonal_[order[k]]);
    if (!(call_.flags & kVectors)) return;
    z_.fill([&](int i, int k) { return conjugate(a_(order[k], i)); });
    if (has_metric && info == 0) substitute<false>(z_);
    const auto vectors = call_.matrix<T>(kX, index);
    for (int i = 0; i < n_; ++i) {
      for (int k = 0; k < n_; ++k) vectors(i, k) = info ? not_a_number<T>() : conjugate(z_(i, k));
    }
  }

 private:
  template <class Visit>
  static void each_vector(const Rows<T>& x, Visit visit) {
    for (int e = 0; e < x.rows * x.bands; ++e) visit(x.values[e]);
  }

  template <class Lower>
  static void fill_hermitian(const Rows<T>& x, const Lower& lower) {
    x.fill([&](int i, int j) {
      const T y = lower(larger(i, j), smaller(i, j));
      return i == j ? T(real_part(y)) : conjugate_if(i < j, y);
    });
  }

  // Both matrices are held conjugated, so that a row here is a column of the caller's.
  void read_conjugate(const Rows<T>& x, int slot, int64 index) const {
    const auto given = call_.matrix<T>(slot, index);
    const bool flips = !(call_.flags & kConjugate);
    fill_hermitian(x, [&](int i, int j) { return conjugate_if(flips, given(i, j)); });
  }

  // Makes the upper triangle U of U^H U, with Cholesky's info.
  int factor_metric(int64 index) const {
    read_conjugate(factor_, kB, index);
    if (Real largest; !factor_.is_finite(largest)) return kNotFinite;
    T weights[kMost];
    for (int k = 0; k < n_; ++k) {
      for (int i = 0; i < k; ++i) weights[i] = conjugate(factor_(i, k));
      const auto each_band = [&](auto change) {
        for (int b = k / kLanes; b < factor_.bands; ++b)
          factor_.vector(k, b) = change(factor_.vector(k, b), b);
      };
      each_band([&](Vector x, int b) { return x - factor_.combination(b, 0, k, weights); });
      const Real pivot = real_part(factor_(k, k));
      if (!(pivot > 0)) return k + 1;
      each_band([&](Vector x, int) { return Root<Pack<Real>>(pivot).divide(x); });
    }
    return 0;
  }

  // Multiplies by the inverse of U^H, which is `Lower`, or of U.
  template <bool Lower>
  void substitute(const Rows<T>& x) const {
    T weights[kMost];
    for (int step = 0; step < n_; ++step) {
      const int k = Lower ? step : n_ - 1 - step, first = Lower ? 0 : k + 1, end = Lower ? k : n_;
      for (int i = first; i < end; ++i)
        weights[i] = Lower ? conjugate(factor_(i, k)) : factor_(k, i);
      const Pack<Real> inverse = 1 / real_part(factor_(k, k));
      for (int b = 0; b < x.bands; ++b) {
        x.vector(k, b) = (x.vector(k, b) - x.combination(b, first, end, weights)) * inverse;
      }
    }
  }

  // Leaves each reflector's vector in its row. With w = tau A v - (|tau|^2 v^H A v / 2) v, the
  // corner loses v w^H + w v^H.
  void reduce() {
    T v[kMost], w[kMost];
    for (int k = 0; k < n_; ++k) {
      diagonal_[k] = real_part(a_(k, k));
      const int next = k + 1, band = next / kLanes;
      if (next == n_) break;
      for (int j = next; j < n_; ++j) v[j] = a_(k, j);
      const auto each = [&](auto visit) {
        for (int j = next + 1; j < n_; ++j) visit(v[j]);
      };
      const Reflector<T> h(v[next], each, Alone());
      beside_[k] = h.head, tau_[k] = h.tau;
      for (int j = next; j < n_; ++j) v[j] = j == next ? T(1) : h.tail(v[j]);
      for (int j = band * kLanes; j < n_; ++j) a_.set(k, j, j < next ? T(0) : v[j]);

      Vector forms = Rows<T>::spread(T(0));
      for (int b = band; b < a_.bands; ++b) spare_.vector(0, b) = a_.combination(b, next, n_, v);
      for (int j = band * kLanes; j < next; ++j) spare_.set(0, j, T(0));
      for (int b = band; b < a_.bands; ++b)
        forms = plus_inner(forms, a_.vector(k, b), spare_.vector(0, b));
      Real half = 0;
      for (int lane = 0; lane < kLanes; ++lane) half += get_lane(real_part(forms), lane);
      half *= plus_square(Real(0), h.tau) / 2;
      for (int b = band; b < a_.bands; ++b) {
        Vector& x = spare_.vector(0, b);
        x = x * Rows<T>::spread(h.tau) - a_.vector(k, b) * Pack<Real>(half);
      }
      for (int j = next; j < n_; ++j) v[j] = conjugate(v[j]), w[j] = conjugate(spare_(0, j));
      for (int b = band; b < a_.bands; ++b) {
        const Vector of_v = a_.vector(k, b), of_w = spare_.vector(0, b);
        Vector* const rows = &a_.vector(0, b);
        for (int n = n_, i = next; i < n; ++i) {
          rows[i] = minus_product(minus_product(rows[i], of_v, Rows<T>::spread(w[i])), of_w,
                                  Rows<T>::spread(v[i]));
        }
      }
    }
  }

  // Multiplies the reflectors, from the last to the first. Q's columns become the rows of a.
  void form_q() {
    T v[kMost], adjoint[kMost];
    z_.clear();
    for (int k = 0; k < n_; ++k) z_.set(k, k, T(1));
    for (int k = n_ - 2; k >= 0; --k) {
      for (int j = k + 1; j < n_; ++j) v[j] = a_(k, j), adjoint[j] = conjugate(v[j]);
      for (int b = (k + 1) / kLanes; b < z_.bands; ++b) {
        const Vector sums = z_.combination(b, k + 1, n_, adjoint) * Rows<T>::spread(tau_[k]);
        Vector* const rows = &z_.vector(0, b);
        for (int n = n_, i = k + 1; i < n; ++i)
          rows[i] = minus_product(rows[i], sums, Rows<T>::spread(v[i]));
      }
    }
    a_.fill([&](int k, int i) { return z_(i, k); });
  }

  // The rotations of a QR step, on the rows from `first` to `last`.
  struct Step {
    int first, last;
    Real cosines[kMost], sines[kMost];
  };

  // Returns whether it converged. Several steps turn a band of the vectors while it is in the
  // cache.
  bool iterate() {
    constexpr int kStepsAtOnce = 16;
    Step steps[kStepsAtOnce];
    int last = n_ - 1;
    for (int done = 0; last > 0 && done < max_qr_steps(n_); done += kStepsAtOnce) {
      int count = 0;
      while (count < kStepsAtOnce && find_block(last, steps[count])) take_step(steps[count++]);
      for (int band = 0; band < a_.bands && call_.flags & kVectors; band += 2) {
        for (int k = 0; k < count; ++k) {
          band + 1 < a_.bands ? rotate_vectors<2>(band, steps[k])
                              : rotate_vectors<1>(band, steps[k]);
        }
      }
    }
    return last == 0;
  }

  // Finds the last block that is not yet diagonal, if there is one.
  bool find_block(int& last, Step& step) {
    const auto couples = [&](int i) {
      return are_coupled(diagonal_[i], beside_[i], diagonal_[i + 1]);
    };
    while (last > 0 && !couples(last - 1)) --last;
    int first = last;
    while (first > 0 && couples(first - 1)) --first;
    if (first > 0) beside_[first - 1] = 0;
    step.first = first, step.last = last;
    return last > 0;
  }

  // Each rotation moves a share of a diagonal element to the one above.
  void take_step(Step& step) {
    const int first = step.first, last = step.last;
    const Real shift = wilkinson_shift(diagonal_[last - 1], beside_[last - 1], diagonal_[last]);
    Real pivot = diagonal_[first] - shift, cosine = 1, sine = 0, moved = 0;
    for (int i = first; i < last; ++i) {
      const Real right = beside_[i], below = diagonal_[i + 1] - shift;
      const Real length = square_root(plus_square(right * right, pivot));
      const Real next = (pivot * below - cosine * right * right) / length;
      const Real sum = cosine * pivot + below, given = moved;
      if (i > first) beside_[i - 1] = sine * length;
      step.cosines[i] = cosine = pivot / length, step.sines[i] = sine = right / length;
      moved = sine * sine * sum;
      diagonal_[i] += moved - given;
      pivot = next;
    }
    beside_[last - 1] = sine * pivot;
    diagonal_[last] -= moved;
  }

  template <int Bands>
  void rotate_vectors(int band, const Step& step) const {
    const int first = step.first, last = step.last;
    Vector *rows[Bands], carried[Bands];
    for (int b = 0; b < Bands; ++b) rows[b] = &a_.vector(0, band + b), carried[b] = rows[b][first];
    for (int i = first; i < last; ++i) {
      const Pack<Real> cosine = step.cosines[i], sine = step.sines[i];
      for (int b = 0; b < Bands; ++b) {
        const Vector below = rows[b][i + 1];
        rows[b][i] = plus_multiple(below * sine, carried[b], cosine);
        carried[b] = plus_multiple(below * cosine, carried[b], -sine);
      }
    }
    for (int b = 0; b < Bands; ++b) rows[b][last] = carried[b];
  }

  const Call& call_;
  const int n_;
  Rows<T> a_, z_, factor_, spare_;
  Real diagonal_[kMost], beside_[kMost];
  T tau_[kMost];
};

}  // namespace batchla::cpu
