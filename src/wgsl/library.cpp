// Each function comes after those that it calls. They avoid && and ||, which are branches: a long chain of those takes
// SwiftShader's compiler exponential time.
#include "wgsl/library.h"

#include <string_view>

namespace gradlet::wgsl {
namespace {

// WGSL lets a compiler assume that there is no NaN and no infinity, and leaves its functions undefined outside their
// domains. So special values are told by their bits, and made at run time: as constants they are errors.
constexpr std::string_view kSpecialValues = R"(
fn floatOf(bits: u32) -> f32 { return bitcast<f32>(bits); }
fn infinity() -> f32 { return floatOf(0x7f800000u); }
fn notANumber() -> f32 { return floatOf(0x7fc00000u); }
fn sizeBits(x: f32) -> u32 { return bitcast<u32>(x) & 0x7fffffffu; }
fn hasSignBit(x: f32) -> bool { return bitcast<u32>(x) >= 0x80000000u; }
fn withSignOf(x: f32, size: f32) -> f32 { return floatOf(sizeBits(size) | (bitcast<u32>(x) & 0x80000000u)); }
fn isNan(x: f32) -> bool { return sizeBits(x) > 0x7f800000u; }
fn isFinite(x: f32) -> bool { return sizeBits(x) < 0x7f800000u; }
fn isBelow(a: f32, b: f32) -> bool { return (a < b) & !isNan(a) & !isNan(b); }
fn keepNan(x: f32, result: f32) -> f32 { return select(result, x, isNan(x)); }
fn within(x: f32, low: f32, high: f32) -> f32 { return keepNan(x, min(max(x, low), high)); }
fn addOuter(sums: mat4x4f, a: vec4f, b: vec4f) -> mat4x4f {
  return mat4x4f(fma(a.xxxx, b, sums[0]), fma(a.yyyy, b, sums[1]), fma(a.zzzz, b, sums[2]), fma(a.wwww, b, sums[3]));
}
fn flushTiny(x: f32) -> f32 { return select(x, 0.0, sizeBits(x) < sizeBits(1e-30)); }
fn widenHalves(codes: vec4u) -> vec4f {
  let size = codes & vec4u(0x7fff);
  let normal = (size << vec4u(13)) + select(vec4u(0x38000000), vec4u(0x70000000), size >= vec4u(0x7c00));
  let bits = select(normal, bitcast<vec4u>(vec4f(size) * 0x1p-24f), size < vec4u(0x400));
  return bitcast<vec4f>(bits | ((codes & vec4u(0x8000)) << vec4u(16)));
})";

constexpr std::string_view kIntegers = R"(
fn flagOf(holds: bool) -> vec2u { return vec2u(u32(holds), 0u); }
fn widened(low: u32, bits: u32, hasSign: bool) -> vec2u {
  let number = extractBits(i32(low), 0u, bits);
  return select(vec2u(extractBits(low, 0u, bits), 0u), vec2u(u32(number), u32(number >> 31u)), hasSign);
}
fn isNegative(a: vec2u, hasSign: bool) -> bool { return hasSign & (a.y >= 0x80000000u); }
fn isLess(a: vec2u, b: vec2u, hasSign: bool) -> bool {
  return select(select(a.y < b.y, i32(a.y) < i32(b.y), hasSign), a.x < b.x, a.y == b.y);
}
fn sumOf(a: vec2u, b: vec2u) -> vec2u { return vec2u(a.x + b.x, a.y + b.y + u32(a.x + b.x < a.x)); }
fn negated(a: vec2u) -> vec2u { return sumOf(~a, vec2u(1u, 0u)); }
fn magnitudeOf(a: vec2u, hasSign: bool) -> vec2u { return select(a, negated(a), isNegative(a, hasSign)); }
fn productOf(a: vec2u, b: vec2u) -> vec2u {
  let p = vec2u(a.x & 0xffffu, a.x >> 16u);
  let q = vec2u(b.x & 0xffffu, b.x >> 16u);
  let first = p.y * q.x + ((p.x * q.x) >> 16u);
  let second = p.x * q.y + (first & 0xffffu);
  return vec2u(a.x * b.x, p.y * q.y + (first >> 16u) + (second >> 16u) + a.x * b.y + a.y * b.x);
}
fn shiftedLeft(a: vec2u, count: vec2u) -> vec2u {
  if ((count.y != 0u) | (count.x >= 64u)) { return vec2u(); }
  if (count.x >= 32u) { return vec2u(0u, a.x << count.x); }
  return vec2u(a.x << count.x, (a.y << count.x) | ((a.x >> 1u) >> (31u - count.x)));
}
fn shiftedRight(a: vec2u, count: vec2u, hasSign: bool) -> vec2u {
  let fill = vec2u(0u - u32(isNegative(a, hasSign)));
  let b = a ^ fill;
  if ((count.y != 0u) | (count.x >= 64u)) { return fill; }
  if (count.x >= 32u) { return vec2u(b.y >> count.x, 0u) ^ fill; }
  return vec2u((b.x >> count.x) | ((b.y << 1u) << (31u - count.x)), b.y >> count.x) ^ fill;
}
fn divided(dividend: vec2u, divisor: vec2u, hasSign: bool) -> vec4u {
  let b = magnitudeOf(divisor, hasSign);
  if (all(b == vec2u())) { return vec4u(); }
  var whole = magnitudeOf(dividend, hasSign);
  var rest = vec2u();
  if ((whole.y | b.y) == 0u) {
    rest.x = whole.x % b.x;
    whole.x /= b.x;
  } else {
    for (var bit = 0; bit < 64; bit++) {
      let overflows = rest.y >= 0x80000000u;
      rest = sumOf(rest, rest) | vec2u(whole.y >> 31u, 0u);
      whole = sumOf(whole, whole);
      if (overflows | !isLess(rest, b, false)) { rest = sumOf(rest, negated(b)); whole.x |= 1u; }
    }
  }
  let isBelowZero = isNegative(dividend, hasSign);
  return vec4u(select(whole, negated(whole), isBelowZero != isNegative(divisor, hasSign)),
               select(rest, negated(rest), isBelowZero));
}
fn integerPower(base: vec2u, exponent: vec2u, hasSign: bool) -> vec2u {
  if (isNegative(exponent, hasSign) & any(magnitudeOf(base, hasSign) != vec2u(1u, 0u))) { return vec2u(); }
  var result = vec2u(1u, 0u);
  var square = base;
  for (var n = magnitudeOf(exponent, hasSign); any(n != vec2u()); n = shiftedRight(n, vec2u(1u, 0u), false)) {
    if (n.x % 2u == 1u) { result = productOf(result, square); }
    square = productOf(square, square);
  }
  return result;
}
fn roundedToFloat(a: vec2u, hasSign: bool) -> f32 {
  let parts = vec2f(magnitudeOf(a, hasSign));
  return (parts.y * 0x1p32f + parts.x) * select(1.0, -1.0, isNegative(a, hasSign));
}
fn truncated(x: f32, hasSign: bool) -> vec2u {
  if (isNan(x)) { return vec2u(); }
  if (x <= -0x1p63f) { return vec2u(0u, 0x80000000u); }
  if (x >= select(0x1p64f, 0x1p63f, hasSign)) { return vec2u(~0u, ~0u >> u32(hasSign)); }
  let high = floor(abs(x) * 0x1p-32f);
  let size = vec2u(u32(abs(x) - high * 0x1p32f), u32(high));
  return select(size, negated(size), x < 0.0);
}
fn mixedWith(a: vec2u, shift: u32) -> vec2u { return a ^ shiftedRight(a, vec2u(shift, 0u), false); }
fn randomAt(seed: vec2u, position: u32) -> f32 {
  var key = sumOf(seed, vec2u(0x7f4a7c15u, 0x9e3779b9u));
  key = productOf(mixedWith(key, 30u), vec2u(0x1ce4e5b9u, 0xbf58476du));
  key = mixedWith(productOf(mixedWith(key, 27u), vec2u(0x133111ebu, 0x94d049bbu)), 31u);
  var state = position;
  for (var i = 0; i < 2; i++) {
    state += key[i];
    state = (state ^ (state >> 16u)) * 0x85ebca6bu;
    state = (state ^ (state >> 13u)) * 0xc2b2ae35u;
  }
  return f32(state >> 8u) * 0x1p-24f;
})";

// `form` holds the fields of a SmallFloat.
constexpr std::string_view kFormats = R"(
fn largestCode(form: vec4u) -> u32 {
  return (1u << (form.x - 1u)) - 1u - select(u32(form.w == 1u), 1u << form.y, form.w == 0u);
}
fn decodeSmall(code: u32, form: vec4u) -> f32 {
  let signBit = 1u << (form.x - 1u);
  let size = code % signBit;
  let exponent = size >> form.y;
  let fraction = size - (exponent << form.y);
  if ((form.w == 2u) & (code == signBit)) { return notANumber(); }
  var result = ldexp(f32(fraction + (u32(exponent > 0u) << form.y)), i32(max(exponent, 1u)) - i32(form.z + form.y));
  if (size > largestCode(form)) { result = select(notANumber(), infinity(), fraction == 0u); }
  return floatOf(bitcast<u32>(result) | (u32((code & signBit) != 0u) << 31u));
}
fn encodeSmall(x: f32, form: vec4u) -> u32 {
  let signBit = 1u << (form.x - 1u);
  if (isNan(x)) { return signBit - u32(form.w < 2u); }
  let bits = sizeBits(x);
  let own = max(i32(bits >> 23u), 1) - 127;
  let digits = (bits & 0x7fffffu) | (u32(bits >= 0x800000u) << 23u);
  let exponent = max(own, 1 - i32(form.z));
  let shift = min(23u - form.y + u32(exponent - own), 31u);
  let steps = (digits + (1u << (shift - 1u)) - 1u + ((digits >> shift) & 1u)) >> shift;
  let size = min((u32(exponent + i32(form.z) - 1) << form.y) + steps, largestCode(form) + u32(form.w != 3u));
  return select(size, size | signBit, hasSignBit(x) & ((form.w != 2u) | (size != 0u)));
}
fn decodeExponent(code: u32) -> f32 { return floatOf((code << 23u) | (u32(code % 255u == 0u) << 22u)); }
fn encodeExponent(x: f32) -> u32 { return select(min(bitcast<u32>(x) >> 23u, 255u), 255u, sizeBits(x) == 0u); }
fn decodeDouble(bits: vec2u) -> f32 {
  let exponent = i32(extractBits(bits.y, 20u, 11u)) - 896;
  let fraction = ((bits.y & 0xfffffu) << 3u) | (bits.x >> 29u);
  var size = (u32(exponent) << 23u) + fraction + u32((bits.x & 0x1fffffffu) + fraction % 2u > 0x10000000u);
  if (exponent <= 0) { size = 0u; }
  if (exponent >= 255) { size = select(0x7f800000u, 0x7fc00000u, (exponent == 1151) & ((fraction | bits.x) != 0u)); }
  return floatOf(size | (bits.y & 0x80000000u));
}
fn encodeDouble(x: f32) -> vec2u {
  let size = sizeBits(x);
  let signBit = bitcast<u32>(x) - size;
  if (size < 0x800000u) { return vec2u(0u, signBit); }
  return vec2u(size << 29u, signBit | ((size >> 3u) + (select(1792u, 896u, isFinite(x)) << 20u)));
}
fn orderOfFloat(x: f32) -> u32 {
  return select(select(0x80000000u + sizeBits(x), 0x80000000u - sizeBits(x), hasSignBit(x)), ~0u, isNan(x));
})";

// WGSL promises only three digits for sin and atan, and no relative accuracy for log near 1. Its tanh overflows.
constexpr std::string_view kFunctions = R"(
fn sqrtOf(x: f32) -> f32 { return select(select(x, sqrt(x), isFinite(x) & (x > 0.0)), notANumber(), isBelow(x, 0.0)); }
fn expOf(x: f32) -> f32 { return keepNan(x, select(select(exp(x), 0.0, x < -87.0), infinity(), x > 88.722)); }
fn expOfFour(x: vec4f) -> vec4f { return vec4f(expOf(x.x), expOf(x.y), expOf(x.z), expOf(x.w)); }
fn expm1Of(x: f32) -> f32 {
  let tail = 1.0 / 24 + x * (1.0 / 120 + x * (1.0 / 720 + x * (1.0 / 5040 + x / 40320)));
  return select(expOf(x) - 1.0, x * (1.0 + x * (0.5 + x * (1.0 / 6 + x * tail))), abs(x) < 0.5);
}
fn logNearOne(excess: f32) -> f32 {
  let z = excess / (2.0 + excess);
  let s = z * z;
  return 2.0 * z * (1.0 + s * (1.0 / 3 + s * (0.2 + s * (1.0 / 7 + s * (1.0 / 9 + s / 11)))));
}
fn logOf(x: f32) -> f32 {
  if (isBelow(x, 0.0)) { return notANumber(); }
  if (!isFinite(x)) { return x; }
  if (x == 0.0) { return -infinity(); }
  return select(log(x), logNearOne(x - 1.0), abs(x - 1.0) < 0.4);
}
fn log1pOf(x: f32) -> f32 { return select(logOf(1.0 + x), logNearOne(x), abs(x) < 0.4); }
fn sigmoidOf(x: f32) -> f32 {
  let small = expOf(-abs(x));
  return select(1.0, small, x < 0.0) / (1.0 + small);
}
fn tanhOf(x: f32) -> f32 {
  let shrunk = expm1Of(-2.0 * abs(x));
  return withSignOf(x, shrunk / (2.0 + shrunk));
}
fn asinhOf(x: f32) -> f32 {
  let size = abs(x);
  return withSignOf(x, select(log1pOf(size + x * x / (1.0 + sqrt(1.0 + x * x))), logOf(size) + log(2.0), size > 1e6));
}
fn acoshOf(x: f32) -> f32 {
  if (isBelow(x, 1.0)) { return notANumber(); }
  return select(log1pOf(x - 1.0 + sqrtOf((x - 1.0) * (x + 1.0))), logOf(x) + log(2.0), x > 1e6);
}
fn sineOf(x: f32, quarters: f32) -> f32 {
  if (!isFinite(x)) { return notANumber(); }
  let turns = round(x * 0.636619772);
  let near = fma(turns, -4.837512969970703e-4, fma(turns, -1.5703125, x));
  let r = clamp(fma(turns, -7.549789954891882e-8, near), -1.0, 1.0);
  let s = r * r;
  let quadrant = u32(fract((turns + quarters) * 0.25) * 4.0);
  let odd = r * (1.0 - s * (1.0 / 6 - s * (1.0 / 120 - s * (1.0 / 5040 - s / 362880))));
  let even = 1.0 - s * (0.5 - s * (1.0 / 24 - s * (1.0 / 720 - s / 40320)));
  return select(odd, even, quadrant % 2u == 1u) * select(1.0, -1.0, quadrant >= 2u);
}
fn angleOf(y: f32, x: f32) -> f32 {
  let ratio = min(abs(y), abs(x)) / min(max(abs(y), abs(x)), 1e37);
  let z = select(ratio, (ratio - 1.0) / (ratio + 1.0), ratio > 0.4142);
  let s = z * z;
  let series = z * (1.0 - s * (1.0 / 3 - s * (0.2 - s * (1.0 / 7 - s * (1.0 / 9 - s * (1.0 / 11 - s * 0.0668))))));
  let flat = series + select(0.0, 0.785398163, ratio > 0.4142);
  let angle = select(flat, 1.57079633 - flat, abs(y) > abs(x));
  return keepNan(x, keepNan(y, withSignOf(y, select(angle, 3.14159265 - angle, x < 0.0))));
}
fn erfcOf(size: f32) -> f32 {
  let t = 1.0 / (1.0 + 0.3275911 * size);
  let series = t * (0.254829592 + t * (-0.284496736 + t * (1.421413741 + t * (-1.453152027 + t * 1.061405429))));
  return series * exp(-size * size);
}
fn erfOf(x: f32) -> f32 {
  let s = x * x;
  let series = 1.128379167 * x * (1.0 - s * (1.0 / 3 - s * (0.1 - s * (1.0 / 42 - s * (1.0 / 216 - s / 1320)))));
  return keepNan(x, select(withSignOf(x, 1.0 - erfcOf(min(abs(x), 6.0))), series, abs(x) < 0.5));
}
fn normalShareBelow(x: f32) -> f32 {
  let beyond = 0.5 * erfcOf(abs(x) * sqrt(0.5));
  return select(1.0 - beyond, beyond, x < 0.0);
}
fn geluOf(x: f32) -> f32 { return keepNan(x, max(x, -8.0) * normalShareBelow(clamp(x, -8.0, 8.0))); }
fn geluSlope(x: f32) -> f32 {
  let z = clamp(x, -8.0, 8.0);
  return keepNan(x, normalShareBelow(z) + 0.39894228 * z * exp(-0.5 * z * z));
}
fn tanhGeluGate(z: f32) -> f32 { return 1.0 / (1.0 + exp(-z * (1.595769122 + 0.071354816 * z * z))); }
fn tanhGeluOf(x: f32) -> f32 { return keepNan(x, max(x, -8.0) * tanhGeluGate(clamp(x, -8.0, 8.0))); }
fn tanhGeluSlope(x: f32) -> f32 {
  let z = clamp(x, -8.0, 8.0);
  let gate = tanhGeluGate(z);
  return keepNan(x, gate * (1.0 + (1.0 - gate) * z * (1.595769122 + 3 * 0.071354816 * z * z)));
}
fn floatPower(base: f32, exponent: f32) -> f32 {
  if (isNan(exponent)) { return select(exponent, 1.0, bitcast<u32>(base) == 0x3f800000u); }
  if (exponent == 0.0) { return 1.0; }
  if (isNan(base)) { return base; }
  let isWhole = floor(exponent) == exponent;
  if ((base < 0.0) & isFinite(base) & !isWhole) { return notANumber(); }
  var size = 1.0;
  if (isWhole & (abs(exponent) < 256.0)) {
    var square = abs(base);
    for (var n = u32(abs(exponent)); n > 0u; n /= 2u) {
      if (n % 2u == 1u) { size *= square; }
      square *= square;
    }
    if (exponent < 0.0) { size = select(1.0 / size, infinity(), size == 0.0); }
  } else if (abs(base) != 1.0) {
    size = expOf(exponent * logOf(abs(base)));
  }
  return select(size, withSignOf(base, size), isWhole & (fract(exponent * 0.5) == 0.5));
}
fn floatRemainder(a: f32, b: f32) -> f32 {
  if (!isFinite(a) | isNan(b) | (b == 0.0)) { return notANumber(); }
  var rest = abs(a);
  let gap = i32(sizeBits(a) >> 23u) - i32(sizeBits(b) >> 23u);
  for (var shift = gap; shift >= 0; shift--) {
    let multiple = floatOf(sizeBits(b) + (u32(shift) << 23u));
    if (rest >= multiple) { rest -= multiple; }
  }
  return withSignOf(a, rest);
})";

}  // namespace

std::string withLibrary(std::string source) {
  constexpr std::string_view kOpening = "\nfn ";
  for (std::string_view rest : {kFunctions, kFormats, kIntegers, kSpecialValues}) {
    while (!rest.empty()) {
      const std::string_view function = rest.substr(rest.rfind(kOpening));
      const std::string_view call = function.substr(kOpening.size(), function.find('(') + 1 - kOpening.size());
      if (source.find(call) != std::string::npos) source += function;
      rest.remove_suffix(function.size());
    }
  }
  return source;
}

}  // namespace gradlet::wgsl
