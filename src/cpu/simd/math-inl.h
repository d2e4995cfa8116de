// Transcendental functions on vectors, to a few units in the last place, for every input including NaN.

namespace gradlet::cpu::HWY_NAMESPACE {

/// kConstant + x * (next + x * (...))
template <double kConstant, double... kHigher>
HWY_INLINE Vector polynomial(Vector x) {
  const Vector lowest = constant<static_cast<float>(kConstant)>();
  if constexpr (sizeof...(kHigher) == 0) {
    return lowest;
  } else {
    return multiplyAdd(polynomial<kHigher...>(x), x, lowest);
  }
}

/// Below this, exp is denormal, which would slow every later operation.
constexpr float kLowestExponent = -86.9F;

/// For x from kLowestExponent to 89.
HWY_INLINE Vector boundedExp(Vector x) {
  const hn::RebindToUnsigned<decltype(kFloats)> bits;
  // x = n ln 2 + r. Adding 1.5 * 2^23 rounds n into the low bits, where 126 more make the exponent of 2^(n-1).
  const Vector rounder = constant<12582912.0F + 126>();
  const Vector shifted = multiplyAdd(x, constant<std::numbers::log2e_v<float>>(), rounder);
  const Vector n = shifted - rounder;
  const Vector r = multiplyAdd(n, constant<2.12194440e-4F>(), multiplyAdd(n, constant<-0.693359375F>(), x));
  const Vector halfScale = hn::BitCast(kFloats, hn::ShiftLeft<23>(hn::BitCast(bits, shifted)));
  // Fitted to 2 exp(r) for the least relative error, which is 1e-7.
  return polynomial<2.0, 1.99999941, 0.999982987, 0.33335273, 0.0837959038, 0.0165806052>(r) * halfScale;
}

HWY_INLINE Vector exp(Vector x) {
  const Vector lowest = constant<kLowestExponent>();
  return hn::IfThenZeroElse(x < lowest, boundedExp(atMost(atLeast(x, lowest), constant<89.0F>())));
}

HWY_INLINE Vector log(Vector x) {
  const Vector special = hn::IfThenElse(x == zero(), splat(-INFINITY), hn::IfThenElse(x < zero(), splat(NAN), x));
  return hn::IfThenElse(hn::And(x > zero(), x < splat(INFINITY)), hn::Log(kFloats, x), special);
}

HWY_INLINE Vector log1p(Vector x) {
  // Scaling by x / (sum - 1) undoes the rounding of the sum.
  const Vector sum = x + splat(1);
  const auto isOwnResult = hn::Or(sum == splat(1), x == splat(INFINITY));
  return hn::IfThenElse(isOwnResult, x, log(sum) * (x / (sum - splat(1))));
}

/// 1 + exp(x)
HWY_INLINE Vector onePlusExp(Vector x) {
  return boundedExp(atMost(atLeast(x, constant<-20.0F>()), constant<89.0F>())) + constant<1.0F>();
}

HWY_INLINE Vector sigmoid(Vector x) { return constant<1.0F>() / onePlusExp(zero() - x); }

HWY_INLINE Vector tanh(Vector x) {
  const Vector size = sizeOf(x);
  const Vector series = size * polynomial<1.0, -1.0 / 3, 2.0 / 15, -17.0 / 315, 62.0 / 2835, -1382.0 / 155925>(x * x);
  const Vector far = constant<1.0F>() - constant<2.0F>() / onePlusExp(size + size);
  return withSignOf(x, hn::IfThenElse(size < constant<0.35F>(), series, far));
}

/// erfc(x) * exp(x * x) for x = size / kDivisor of at least 0 (Abramowitz and Stegun, formula 7.1.26).
template <double kDivisor>
HWY_INLINE Vector scaledErfc(Vector size) {
  const Vector t = constant<1.0F>() / polynomial<1.0, 0.3275911 / kDivisor>(size);
  return t * polynomial<0.254829592, -0.284496736, 1.421413741, -1.453152027, 1.061405429>(t);
}

HWY_INLINE Vector erf(Vector x) {
  const Vector size = sizeOf(x);
  const Vector square = x * x;
  const Vector series = size * constant<2 * std::numbers::inv_sqrtpi_v<float>>() *
                        polynomial<1.0, -1.0 / 3, 1.0 / 10, -1.0 / 42, 1.0 / 216, -1.0 / 1320>(square);
  const Vector far = constant<1.0F>() - scaledErfc<1.0>(size) * exp(zero() - square);
  return withSignOf(x, hn::IfThenElse(size < constant<0.5F>(), series, far));
}

// The GELUs are exact to about 1e-7 in absolute terms. Beyond this size they are x or 0, and their slopes 1 or 0.
constexpr float kGeluReach = 8;

/// exp(-x * x / 2) / 2
HWY_INLINE Vector halfBell(Vector size) { return boundedExp(polynomial<-std::numbers::ln2, -0.5>(size * size)); }

HWY_INLINE Vector gelu(Vector x) {
  const Vector size = atMost(sizeOf(x), constant<kGeluReach>());
  return atLeast(x, zero()) - size * scaledErfc<std::numbers::sqrt2>(size) * halfBell(size);
}

HWY_INLINE Vector geluSlope(Vector x) {
  const Vector size = atMost(sizeOf(x), constant<kGeluReach>());
  const Vector factor = size * constant<std::numbers::sqrt2_v<float> * std::numbers::inv_sqrtpi_v<float>>() -
                        scaledErfc<std::numbers::sqrt2>(size);
  // The slope is 1/2 plus an odd function.
  return hn::Xor(multiplyAdd(factor, halfBell(size), constant<0.5F>()), hn::And(x, constant<-0.0F>())) +
         constant<0.5F>();
}

/// The sigmoid in TanhGelu, for an x within reach.
HWY_INLINE Vector tanhGeluGate(Vector x) {
  return constant<1.0F>() / (boundedExp(x * polynomial<-kTanhGeluLinear, -kTanhGeluCubic>(x * x)) + constant<1.0F>());
}

HWY_INLINE Vector tanhGelu(Vector x) {
  x = atLeast(x, constant<-kGeluReach>());
  return x * tanhGeluGate(atMost(x, constant<kGeluReach>()));
}

HWY_INLINE Vector tanhGeluSlope(Vector x) {
  x = atMost(atLeast(x, constant<-kGeluReach>()), constant<kGeluReach>());
  const Vector gate = tanhGeluGate(x);
  return multiplyAdd(gate * (constant<1.0F>() - gate), x * polynomial<kTanhGeluLinear, 3 * kTanhGeluCubic>(x * x),
                     gate);
}

}  // namespace gradlet::cpu::HWY_NAMESPACE
