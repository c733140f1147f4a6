// General eigenproblems by LAPACK, one matrix at a time, with the guarantees of problem.hpp.
#pragma once

#include "batchla/algorithms/eig/problem.hpp"
#include "batchla/cpu/dtypes.hpp"

namespace batchla::cpu {

// geevx and gees, whose real and complex forms have other arguments. All of those are pointers.
struct EigRoutines {
  void *geevx, *gees;
};

// For two matrices, some vectors, and the blocks of LAPACK's reduction and iteration.
constexpr int64 eig_work(int n) { return 130LL * n + 4500; }
constexpr int64 lapack_eig_bytes(int n, int dtype) {
  return (2LL * n * n + 8LL * n + eig_work(n)) * itemsize(dtype);
}

template <class T>
class LapackEig {
  using Real = RealOf<T>;
  using C = Complex<Real>;
  static constexpr bool kReal = !Traits<T>::kComplex;

 public:
  LapackEig(const Call& call, EigRoutines routines, char* room)
      : call_(call), routines_(routines), h_(reinterpret_cast<T*>(room)) {}

  void run(int64 index) {
    const Strided<T> a = call_.matrix<T>(kA, index);
    int info = measure(a) ? 0 : kNotFinite;
    if (info == 0 && call_.routine == kSchur) {
      info = find_form(a);
    } else if (info == 0 && (find_values(a, "B") || !has_good_vectors(a))) {
      info = find_values(a, "P");
    }
    call_.report(index, info);
    const auto kept = [&](auto x) { return info ? not_a_number<decltype(x)>() : x; };
    if (call_.routine == kSchur) {
      const Strided<T> form = call_.matrix<T>(kForm, index), z = call_.matrix<T>(kX, index);
      each([&](int i, int j) {
        form(i, j) = kept(h_[at(i, j)] * unit_), z(i, j) = kept(z_[at(i, j)]);
      });
      return;
    }
    const Strided<C> values = call_.matrix<C>(kValues, index), v = call_.matrix<C>(kX, index);
    for (int j = 0; j < n_; ++j)
      values(j) = info ? not_a_number<C>() : eig::kept_complex(value(j) * unit_, value(j).im);
    if (has_z_) each([&](int i, int j) { v(i, j) = info ? not_a_number<C>() : element(i, j); });
  }

 private:
  int64 at(int i, int j) const { return i + int64(j) * n_; }

  template <class Visit>
  void each(Visit visit) const {
    for (int i = 0; i < n_; ++i) {
      for (int j = 0; j < n_; ++j) visit(i, j);
    }
  }

  template <class... Arguments>
  static void invoke(void* routine, Arguments*... arguments) {
    reinterpret_cast<void (*)(Arguments*...)>(routine)(arguments...);
  }

  // Returns whether the matrix is finite. LAPACK's own scaling back can overflow or underflow.
  bool measure(Strided<T> a) {
    FiniteProbe<Real> probe;
    Real size = 0;
    each([&](int i, int j) { probe.show(a(i, j)), size = maximum(size, largest_part(a(i, j))); });
    unit_ = size > 1 / kLeastNormal<T> / 16 ? 16 : smaller<Real>(binade(size).unit, 1);
    scale_ = binade(size).scale;
    return probe.all_finite();
  }

  void stage(Strided<T> a) {
    each([&](int i, int j) { h_[at(i, j)] = a(i, j) * (1 / unit_); });
  }

  int find_form(Strided<T> a) {
    int info = 0, sorted, size = eig_work(n_);
    char* const none = nullptr;
    stage(a);
    if constexpr (kReal) {
      invoke(routines_.gees, "V", "N", none, &n_, h_, &n_, &sorted, values_, values_ + n_, z_, &n_,
             work_, &size, none, &info);
    } else {
      invoke(routines_.gees, "V", "N", none, &n_, h_, &n_, &sorted, values_, z_, &n_, work_, &size,
             reals_, none, &info);
    }
    return info ? kNotConverged : 0;
  }

  int find_values(Strided<T> a, const char* balancing) {
    int info = 0, size = eig_work(n_);
    Real norm, *const unused = reals_ + n_;
    const char* const job = has_z_ ? "V" : "N";
    stage(a);
    if constexpr (kReal) {
      invoke(routines_.geevx, balancing, "N", job, "N", &n_, h_, &n_, values_, values_ + n_, z_,
             &n_, z_, &n_, &first_, &last_, reals_, &norm, unused, unused, work_, &size, unused,
             &info);
    } else {
      invoke(routines_.geevx, balancing, "N", job, "N", &n_, h_, &n_, values_, z_, &n_, z_, &n_,
             &first_, &last_, reals_, &norm, unused, unused, work_, &size, unused + n_, &info);
    }
    return info ? kNotConverged : 0;
  }

  C value(int j) const {
    if constexpr (kReal) {
      return {values_[j], values_[n_ + j]};
    } else {
      return values_[j];
    }
  }

  C element(int i, int j) const {
    if constexpr (kReal) {
      if (value(j).im > 0) return {z_[at(i, j)], z_[at(i, j + 1)]};
      if (value(j).im < 0) return {z_[at(i, j - 1)], -z_[at(i, j)]};
    }
    return z_[at(i, j)];
  }

  // Factors that lie close together cannot have spoilt them.
  bool has_good_vectors(Strided<T> a) {
    Real least = 1, most = 1, norm = 0;
    for (int k = first_ - 1; k < last_; ++k) {
      least = smaller(least, reals_[k]), most = larger(most, reals_[k]);
    }
    if (!has_z_ || most <= 2 * least) return true;
    for (int j = 0; j < n_; ++j) {
      Real sum = 0;
      for (int i = 0; i < n_; ++i) sum += magnitude(h_[at(i, j)] = a(i, j) * scale_);
      norm = larger(norm, sum);
    }
    for (int j = 0; j < n_; ++j) {
      const C scaled = value(j) * (scale_ * unit_);
      for (int i = 0; i < n_; ++i) {
        const C y = scaled * element(i, j);
        if constexpr (kReal) {
          work_[i] = value(j).im < 0 ? -y.im : y.re;
        } else {
          work_[i] = y;
        }
      }
      for (int k = 0; k < n_; ++k) {
        const T factor = z_[at(k, j)], *const column = h_ + at(0, k);
        for (int i = 0; i < n_; ++i) work_[i] = minus_product(work_[i], column[i], factor);
      }
      for (int i = 0; i < n_; ++i) {
        if (!(magnitude(work_[i]) <= eig::kMostResidual * kRoundoff<T> * norm)) return false;
      }
    }
    return true;
  }

  const Call& call_;
  const EigRoutines routines_;
  int n_ = call_.operands[kA].rows, first_, last_;
  const bool has_z_ = call_.flags & kVectors;
  T *const h_, *const z_ = h_ + at(0, n_), *const values_ = z_ + at(0, n_);
  Real* const reals_ = reinterpret_cast<Real*>(values_ + 2 * n_);
  T* const work_ = values_ + 8 * n_;
  Real unit_, scale_;
};

inline void run_lapack_eig(const Call& call, EigRoutines routines, char* room) {
  with_dtype(call.dtype, [&](auto value) {
    LapackEig<decltype(value)> solver(call, routines, room);
    for (int64 index = 0; index < call.count; ++index) solver.run(index);
  });
}

}  // namespace batchla::cpu
