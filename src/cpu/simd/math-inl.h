// Transcendental functions on vectors, to a few units in the last place, for every input including NaN.

namespace gradlet::cpu::HWY_NAMESPACE {

/// constant + x * (next + x * (...))
template <class... Higher>
HWY_INLINE Vector polynomial(Vector x, double constant, Higher... higher) {
  if constexpr (sizeof...(higher) == 0) {
    return splat(static_cast<float>(constant));
  } else {
    return multiplyAdd(polynomial(x, higher...), x, splat(static_cast<float>(constant)));
  }
}

/// Gives zero where the result would be denormal, since those would slow every later operation.
HWY_INLINE Vector exp(Vector x) {
  const hn::RebindToUnsigned<decltype(kFloats)> bits;
  const auto underflows = x < splat(-86.9F);
  x = hn::IfThenElse(x > splat(89), splat(89), hn::IfThenZeroElse(underflows, x));
  // x = n ln 2 + r. Adding 1.5 * 2^23 rounds n into the low bits, where 126 more make the exponent of 2^(n-1).
  const Vector rounder = splat(12582912.0F + 126);
  const Vector shifted = multiplyAdd(x, splat(std::numbers::log2e_v<float>), rounder);
  const Vector n = shifted - rounder;
  const Vector r = multiplyAdd(n, splat(2.12194440e-4F), multiplyAdd(n, splat(-0.693359375F), x));
  const Vector halfScale = hn::BitCast(kFloats, hn::ShiftLeft<23>(hn::BitCast(bits, shifted)));
  const Vector twiceExp = polynomial(r, 2, 2, 1, 2.0 / 6, 2.0 / 24, 2.0 / 120, 2.0 / 720, 2.0 / 5040);
  return hn::IfThenZeroElse(underflows, twiceExp * halfScale);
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

HWY_INLINE Vector sigmoid(Vector x) { return splat(1) / (splat(1) + exp(hn::Neg(x))); }

HWY_INLINE Vector tanh(Vector x) {
  const Vector size = hn::Abs(x);
  const Vector series = x * polynomial(x * x, 1, -1.0 / 3, 2.0 / 15, -17.0 / 315, 62.0 / 2835);
  const Vector far = splat(1) - splat(2) / (exp(size + size) + splat(1));
  return hn::IfThenElse(size < splat(0.25F), series, hn::CopySignToAbs(far, x));
}

HWY_INLINE Vector erf(Vector x) {
  const Vector size = hn::Abs(x);
  const Vector square = x * x;
  const Vector series = x * splat(2 * std::numbers::inv_sqrtpi_v<float>) *
                        polynomial(square, 1, -1.0 / 3, 1.0 / 10, -1.0 / 42, 1.0 / 216, -1.0 / 1320);
  // Abramowitz and Stegun, formula 7.1.26.
  const Vector t = splat(1) / multiplyAdd(size, splat(0.3275911F), splat(1));
  const Vector tail = t * polynomial(t, 0.254829592, -0.284496736, 1.421413741, -1.453152027, 1.061405429);
  const Vector far = splat(1) - tail * exp(hn::Neg(square));
  return hn::IfThenElse(size < splat(0.5F), series, hn::CopySignToAbs(far, x));
}

}  // namespace gradlet::cpu::HWY_NAMESPACE
