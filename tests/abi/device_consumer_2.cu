// A user's kernel that calls the matrix functions of batchla/device.cuh. Later releases must still
// compile and run it. Its items are laid out as those of device_consumer_1.cu are.
#include <batchla/device.cuh>

using namespace batchla::device;

template <class T>
struct Writer {
  T* next;

  template <class S, int Rows, int Cols>
  __device__ void put(const Matrix<S, Rows, Cols>& x) {
    for (int e = 0; e < Rows * Cols; ++e) *next++ = T(x(e / Cols, e % Cols));
  }

  __device__ void put(int info) { *next++ = T(info); }

  template <class Value>
  __device__ void put(const Result<Value>& x) {
    put(x.value), put(x.info);
  }
};

template <class Real>
__device__ Real real_of(Real x) {
  return x;
}

template <class Real>
__device__ Real real_of(Complex<Real> x) {
  return x.re;
}

extern "C" __global__ void batchla_kernel(ELEMENT* items, int stride) {
  using T = ELEMENT;
  T* const item = items + threadIdx.x * stride;
  const auto a = Matrix<T, 3, 3>::load(item);
  const auto b = Matrix<T, 3, 2>::load(item + 9);
  const auto gram = matmul(b, adjoint(b));
  Matrix<decltype(real_of(T())), 3, 3> real;
  for (int e = 0; e < 9; ++e) real(e / 3, e % 3) = real_of(a(e % 3, 2 - e / 3));
  Writer<T> out{item + 15};
  out.put(sqrtmh(a));
  out.put(logmh(a, 0.5));
  out.put(expmh(a));
  out.put(powmh(a, -0.3));
  out.put(expm(a));
  const PolarResult<T, 3, 2> factors = polar(b);
  out.put(factors.u), out.put(factors.p), out.put(factors.info);
  out.put(nearest_rotation(real));
  const EighResult<T, 3> spectrum = eigh(gram, a);
  out.put(spectrum.eigenvalues), out.put(spectrum.info);
}
