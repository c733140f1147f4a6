// A = Q R by Householder's reflectors, and products with Q, for one matrix at a time in a CPU's
// vectors. The matrix may have any shape and rank.
//
// It is left-looking. A band of columns stays in the cache while all earlier reflectors pass over
// it, and each pass also makes the inner products that the next reflector needs.
#pragma once

#include "batchla/cpu/limits.hpp"
#include "batchla/cpu/rows.hpp"
#include "batchla/math/reflector.hpp"

namespace batchla::cpu {

template <class T>
class RowQr {
  using Real = RealOf<T>;
  using Vector = Packed<T>;
  static constexpr int kLanes = Rows<T>::kLanes;

 public:
  // The call's kWork has `row_qr_bytes`.
  explicit RowQr(const Call& call) : call_(call) {
    Vector* const room = aligned<Vector>(call.operands[kWork].data);
    a_ = {room, m_, Rows<T>::bands_for(n_)};
    x_ = {room + m_ * a_.bands, m_, 1};
    tau_ = reinterpret_cast<T*>(x_.values + m_);
  }

  void run(int64 index) {
    const Strided<T> a = call_.matrix<T>(kA, index);
    if (a.data != factored_) finite_ = factor(a), factored_ = a.data;
    call_.report(index, finite_ ? 0 : kNotFinite);
    if (call_.routine == kQrFactor) {
      store(kTau, index, 0, 1, [&](int k, int) { return tau_[k]; });
      return store(kX, index, 0, n_,
                   [&](int i, int j) { return i > j ? reflector(j)[i] : a_(i, j); });
    }
    const int cols = call_.routine == kFormR ? 0 : call_.operands[kX].cols;
    for (int left = 0; left < cols; left += kLanes) {
      const int count = smaller(kLanes, cols - left);
      if (call_.routine == kFormQ) {
        x_.clear();
        for (int j = 0; j < count; ++j) x_.set(left + j, j, T(1));
        apply<false>(x_.values, smaller(left + kLanes, steps_));
      } else {
        x_.load(call_.matrix<T>(kB, index).from(0, left), count);
        call_.flags& kTranspose ? apply<true>(x_.values, steps_) : apply<false>(x_.values, steps_);
      }
      store(kX, index, left, count, [&](int i, int j) { return get_lane(x_.values[i], j); });
    }
    if (call_.has(kR))
      store(kR, index, 0, n_, [&](int i, int j) { return i > j ? T(0) : a_(i, j); });
  }

 private:
  // Whole, with its 1 and the zeros above that.
  T* reflector(int k) const { return tau_ + steps_ + k * m_; }

  template <class Value>
  void store(int slot, int64 index, int left, int cols, Value value) const {
    const Strided<T> x = call_.matrix<T>(slot, index).from(0, left);
    const int rows = call_.operands[slot].rows;
    const auto fill = [&](auto entry) {
      for (int i = 0; i < rows; ++i) {
        for (int j = 0; j < cols; ++j) x(i, j) = entry(i, j);
      }
    };
    finite_ ? fill(value) : fill([](int, int) { return not_a_number<T>(); });
  }

  // Returns whether the matrix is finite.
  bool factor(Strided<T> a) const {
    a_.load(a, n_);
    if (Real largest; !a_.is_finite(largest)) return false;
    for (int band = 0; band < a_.bands; ++band) {
      Vector* const x = &a_.vector(0, band);
      apply<true>(x, smaller(band * kLanes, steps_));
      for (int k = band * kLanes; k < smaller((band + 1) * kLanes, steps_); ++k) {
        const Real head = make_reflector(x, k);
        // The columns that are done must keep their part of R.
        Vector multiples = pass<false, true>(x, k, nullptr, x[0], reflector(k));
        for (int lane = 0; lane <= k % kLanes; ++lane) set_lane(multiples, lane, T(0));
        pass<true, false>(x, k, reflector(k), multiples * Rows<T>::spread(conjugate(tau_[k])),
                          nullptr);
        a_.set(k, k, head);
      }
    }
    return true;
  }

  // From the band's column k. Returns R's diagonal element.
  Real make_reflector(const Vector* x, int k) const {
    T* const v = reflector(k);
    for (int i = 0; i < m_; ++i) v[i] = i < k ? T(0) : get_lane(x[i], k % kLanes);
    const auto over_tail = [&](auto add, auto combine) {
      const Real* const parts = reinterpret_cast<Real*>(v + k + 1);
      const int count = (m_ - k - 1) * sizeof(T) / sizeof(Real);
      Pack<Real> all = 0;
      for (int e = 0; e < count; e += kLanes)
        all = add(all, load_first<Real>(parts + e, smaller(kLanes, count - e)));
      return over_lanes(all, combine);
    };
    const Real largest = over_tail([](auto most, auto y) { return maximum(most, magnitude(y)); },
                                   [](Real p, Real q) { return larger(p, q); });
    const Reflector<T> h({v[k], largest}, [&](Real scale) {
      return over_tail([scale](auto sum, auto y) { return plus_square(sum, y * scale); },
                       std::plus());
    });
    v[k] = T(1), tau_[k] = h.tau;
    for (int i = k + 1; i < m_; ++i) v[i] = h.tail(v[i]);
    return h.head;
  }

  // Multiplies a band by the product of the reflectors before `end`, or by its adjoint.
  template <bool Adjoint>
  void apply(Vector* x, int end) const {
    if (end == 0) return;
    const int last = Adjoint ? end - 1 : 0;
    int k = Adjoint ? 0 : end - 1;
    Vector sums = pass<false, true>(x, k, nullptr, x[0], reflector(k));
    const auto multiples = [&] { return sums * Rows<T>::spread(conjugate_if(Adjoint, tau_[k])); };
    for (int next; k != last; k = next) {
      next = Adjoint ? k + 1 : k - 1;
      sums = pass<true, true>(x, smaller(k, next), reflector(k), multiples(), reflector(next));
    }
    pass<true, false>(x, k, reflector(k), multiples(), nullptr);
  }

  // From the row `first` on, subtracts v times the multiples, and returns next^H times the result.
  template <bool Subtracts, bool Sums>
  BATCHLA_INLINE Vector pass(Vector* x, int first, const T* v, Vector multiples,
                             const T* next) const {
    return sum_in_chains<Vector>(first, m_, [=](Vector sum, int i) {
      Vector y = x[i];
      if constexpr (Subtracts) x[i] = y = minus_product(y, multiples, Rows<T>::spread(v[i]));
      if constexpr (Sums) sum = plus_inner(sum, Rows<T>::spread(next[i]), y);
      return sum;
    });
  }

  const Call& call_;
  const int m_ = call_.operands[kA].rows, n_ = call_.operands[kA].cols, steps_ = smaller(m_, n_);
  Rows<T> a_, x_;
  T* tau_;
  const char* factored_ = nullptr;  // Entries that share a matrix share its factors.
  bool finite_;
};

}  // namespace batchla::cpu
