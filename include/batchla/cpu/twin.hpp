// Two of a CPU's vectors that the lane algorithms can use as if they were one number. The steps of
// a very small matrix wait on each other, and the second vector's steps fill those waits.
#pragma once

#include "batchla/cpu/pack.hpp"
#include "batchla/math/divisor.hpp"
#include "batchla/math/root.hpp"

namespace batchla {

template <class S>
struct Twin {
  using Half = Pack<S>;
  static constexpr int kLanes = 2 * Half::kLanes;

  struct Mask {
    typename Half::Mask low, high;
    BATCHLA_INLINE Mask operator!() const { return {!low, !high}; }
    BATCHLA_INLINE Mask operator&&(Mask y) const { return {low && y.low, high && y.high}; }
    BATCHLA_INLINE Mask operator||(Mask y) const { return {low || y.low, high || y.high}; }
    friend BATCHLA_INLINE bool any(Mask mask) { return any(mask.low || mask.high); }
  };

  Half low, high;

  Twin() = default;
  BATCHLA_INLINE Twin(S value) : low(value), high(value) {}
  BATCHLA_INLINE Twin(Half low, Half high) : low(low), high(high) {}

  BATCHLA_INLINE Twin operator-() const { return {-low, -high}; }
  BATCHLA_INLINE Twin operator+(Twin y) const { return {low + y.low, high + y.high}; }
  BATCHLA_INLINE Twin operator-(Twin y) const { return {low - y.low, high - y.high}; }
  BATCHLA_INLINE Twin operator*(Twin y) const { return {low * y.low, high * y.high}; }
  BATCHLA_INLINE Twin operator/(Twin y) const { return {low / y.low, high / y.high}; }
  BATCHLA_INLINE Mask operator==(Twin y) const { return {low == y.low, high == y.high}; }
  BATCHLA_INLINE Mask operator>(Twin y) const { return {low > y.low, high > y.high}; }

  friend BATCHLA_INLINE Twin select(Mask mask, Twin yes, Twin no) {
    return {select(mask.low, yes.low, no.low), select(mask.high, yes.high, no.high)};
  }

  friend BATCHLA_INLINE Twin multiply_add(Twin x, Twin y, Twin z) {
    return {multiply_add(x.low, y.low, z.low), multiply_add(x.high, y.high, z.high)};
  }

  friend BATCHLA_INLINE Twin square_root(Twin x) {
    return {square_root(x.low), square_root(x.high)};
  }
  friend BATCHLA_INLINE Twin reciprocal(Twin x) { return {reciprocal(x.low), reciprocal(x.high)}; }
  friend BATCHLA_INLINE Twin sign_of(Twin x) { return {sign_of(x.low), sign_of(x.high)}; }
  friend BATCHLA_INLINE Twin magnitude(Twin x) { return {magnitude(x.low), magnitude(x.high)}; }

  friend BATCHLA_INLINE Twin reciprocal_root(Twin x) {
    return {reciprocal_root(x.low), reciprocal_root(x.high)};
  }

  friend BATCHLA_INLINE Twin plus_root(Twin sum, Twin x) {
    return {plus_root(sum.low, x.low), plus_root(sum.high, x.high)};
  }

  friend BATCHLA_INLINE S get_lane(const Twin& x, int lane) {
    return get_lane(lane < Half::kLanes ? x.low : x.high, lane % Half::kLanes);
  }

  friend BATCHLA_INLINE void set_lane(Twin& x, int lane, S value) {
    set_lane(lane < Half::kLanes ? x.low : x.high, lane % Half::kLanes, value);
  }
};

template <class S>
struct Traits<Twin<S>> {
  using Real = Twin<S>;
  using Part = S;
  using Index = Twin<S>;
  static constexpr bool kComplex = false;
};

template <class S>
BATCHLA_INLINE Binade<Twin<S>> binade(Twin<S> x) {
  const Binade<Pack<S>> low = binade(x.low), high = binade(x.high);
  return {{low.scale, high.scale}, {low.unit, high.unit}, {low.exponent, high.exponent}};
}

constexpr int kLargestTwinned = 14;

// What holds a T for each of several matrices. A complex number has two parts to fill the waits.
template <class T, class Extent>
using InLanes = std::conditional_t<Extent::kMax <= kLargestTwinned && !Traits<T>::kComplex,
                                   Twin<RealOf<T>>, Packed<T>>;

}  // namespace batchla
