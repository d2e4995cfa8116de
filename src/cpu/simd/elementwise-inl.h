// One loop per element-wise operation, and strided copies.

namespace gradlet::cpu::HWY_NAMESPACE {

template <float kLimit>
HWY_INLINE Vector flushBelow(Vector x) {
  return hn::IfThenZeroElse(sizeOf(x) < constant<kLimit>(), x);
}

HWY_INLINE Vector asNumber(hn::Mask<decltype(kFloats)> mask) { return hn::IfThenElseZero(mask, constant<1.0F>()); }

template <ScalarOp kOp>
HWY_INLINE Vector applyUnary(Vector a) {
  using enum ScalarOp;
  if constexpr (kOp == Copy) return a;
  if constexpr (kOp == Negate) return hn::Neg(a);
  if constexpr (kOp == Abs) return hn::Abs(a);
  if constexpr (kOp == Floor) return hn::Floor(a);
  if constexpr (kOp == Round) return hn::Round(a);
  if constexpr (kOp == Relu) return atLeast(a, zero());
  if constexpr (kOp == Sqrt) return hn::Sqrt(a);
  if constexpr (kOp == Exp) return exp(a);
  if constexpr (kOp == Log) return log(a);
  if constexpr (kOp == Log1p) return log1p(a);
  if constexpr (kOp == Tanh) return tanh(a);
  if constexpr (kOp == Sigmoid) return sigmoid(a);
  if constexpr (kOp == Erf) return erf(a);
  if constexpr (kOp == Gelu) return gelu(a);
  if constexpr (kOp == TanhGelu) return tanhGelu(a);
  if constexpr (kOp == FlushTiny) return flushBelow<kTiny>(a);
}

template <ScalarOp kOp>
HWY_INLINE Vector apply(Vector a, Vector b, Vector c) {
  using enum ScalarOp;
  if constexpr (arityOf(kOp) == 1) return applyUnary<kOp>(a);
  if constexpr (kOp == Add) return a + b;
  if constexpr (kOp == Subtract) return a - b;
  if constexpr (kOp == Multiply) return a * b;
  if constexpr (kOp == Divide) return a / b;
  if constexpr (kOp == Min) return smaller(a, b);
  if constexpr (kOp == Max) return larger(a, b);
  if constexpr (kOp == Equal) return asNumber(a == b);
  if constexpr (kOp == Less) return asNumber(a < b);
  if constexpr (kOp == LessOrEqual) return asNumber(a <= b);
  if constexpr (kOp == KeepIfPositive) return hn::IfThenElseZero(b > zero(), a);
  if constexpr (kOp == Saturate) return atMost(atLeast(a, zero()), b);
  if constexpr (kOp == GeluGradient) return a * geluSlope(b);
  if constexpr (kOp == TanhGeluGradient) return a * tanhGeluSlope(b);
  if constexpr (kOp == SquaredDifference) return (a - b) * (a - b);
  if constexpr (kOp == ScaledDifference) return (a - b) * c;
  if constexpr (kOp == KeepIfBetween) return hn::IfThenElseZero(hn::And(b > zero(), b < c), a);
  if constexpr (kOp == Select) return hn::IfThenElse(a == zero(), c, b);
  if constexpr (kOp == MultiplyAdd) return multiplyAdd(a, b, c);
  if constexpr (kOp == MovingAverage) return flushBelow<kTiny>(multiplyAdd(splat(1) - c, a, c * b));
  if constexpr (kOp == MovingSquare) {
    const Vector kept = flushBelow<kRootOfTiny>(b);
    return flushBelow<kTiny>(multiplyAdd(splat(1) - c, a, c * kept * kept));
  }
  if constexpr (kOp == DivideByRoot) return a / (hn::Sqrt(b) + c);
}

/// Each pass handles kUnroll vectors. Operands that the operation does not have are valid but unread.
template <ScalarOp kOp, Index kUnroll>
void mapLoop(float* result, const float* a, const float* b, const float* c, Index count) {
  const auto run = [&]<Index kVectors>() HWY_ATTR {
    HWY_UNROLL(1)
    for (; count >= kVectors * kLanes; count -= kVectors * kLanes) {
      for (Index i = 0; i < kVectors * kLanes; i += kLanes)
        store(apply<kOp>(load(a + i), load(b + i), load(c + i)), result + i);
      result += kVectors * kLanes;
      a += kVectors * kLanes;
      b += kVectors * kLanes;
      c += kVectors * kLanes;
    }
  };
  if constexpr (kUnroll > 1) run.template operator()<kUnroll>();
  run.template operator()<1>();
}

using MapLoops = std::array<Routines::MapLoop, kScalarOpCount>;

template <Index kUnroll, ScalarOp... kOps>
constexpr void addLoops(MapLoops& loops) {
  ((loops[static_cast<size_t>(kOps)] = mapLoop<kOps, kUnroll>), ...);
}

constexpr MapLoops mapLoops() {
  using enum ScalarOp;
  MapLoops loops{};
  addLoops<4, Copy, Negate, Relu, Add, Subtract, Multiply, KeepIfPositive, Saturate, SquaredDifference, Select,
           MultiplyAdd, ScaledDifference, KeepIfBetween>(loops);
  addLoops<1, Abs, Floor, Round, Sqrt, Exp, Log, Log1p, Tanh, Sigmoid, Erf, Gelu, TanhGelu, FlushTiny, Divide, Min, Max,
           Equal, Less, LessOrEqual, GeluGradient, TanhGeluGradient, MovingAverage, MovingSquare, DivideByRoot>(loops);
  return loops;
}

/// The root and the division keep the divider busy, and in one loop the moments are updated meanwhile.
inline void adamDirection(const AdamBlock& shared, Index count) {
  using enum ScalarOp;
  const AdamBlock block = shared;  // a copy, which the stores cannot alias
  const Vector firstRate = splat(block.firstRate);
  const Vector secondRate = splat(block.secondRate);
  const Vector epsilon = splat(block.epsilon);
  HWY_UNROLL(1)
  for (Index i = 0; i < count; i += kLanes) {
    const Vector gradient = load(block.gradient + i);
    const Vector first = apply<MovingAverage>(load(block.first + i), gradient, firstRate);
    const Vector second = apply<MovingSquare>(load(block.second + i), gradient, secondRate);
    store(first, block.newFirst + i);
    store(second, block.newSecond + i);
    store(apply<DivideByRoot>(first, second, epsilon), block.direction + i);
  }
}

/// Two rounds of a 32-bit mixer (MurmurHash3's constants), each keyed by one half of `key`.
inline void random(float* result, uint64_t key, Index position, Index count) {
  const hn::RebindToUnsigned<decltype(kFloats)> words;
  const hn::RebindToSigned<decltype(kFloats)> integers;
  for (Index i = 0; i < count; i += kLanes) {
    auto state = hn::Iota(words, static_cast<uint32_t>(position + i));
    for (const int half : {0, 32}) {
      state = state + hn::Set(words, static_cast<uint32_t>(key >> half));
      state = (state ^ hn::ShiftRight<16>(state)) * hn::Set(words, 0x85ebca6bU);
      state = (state ^ hn::ShiftRight<13>(state)) * hn::Set(words, 0xc2b2ae35U);
    }
    store(hn::ConvertTo(kFloats, hn::BitCast(integers, hn::ShiftRight<8>(state))) * splat(0x1p-24F), result + i);
  }
}

inline void copy(Grid<float> to, Grid<const float> from, Index rows, Index columns) {
  const bool isWide = to.columnStride == 1 && columns >= kLanes;
  // The last vector overlaps the one before it, which spares a loop over the remainder.
  const Index last = columns - kLanes;
  for (Index row = 0; row < rows; ++row) {
    float* target = to.data + row * to.rowStride;
    const float* source = from.data + row * from.rowStride;
    if (isWide && from.columnStride == 1) {
      for (Index i = 0; i < last; i += kLanes) store(load(source + i), target + i);
      store(load(source + last), target + last);
    } else if (isWide && from.columnStride == 0) {
      const Vector value = splat(*source);
      for (Index i = 0; i < last; i += kLanes) store(value, target + i);
      store(value, target + last);
    } else {
      for (Index i = 0; i < columns; ++i) target[i * to.columnStride] = source[i * from.columnStride];
    }
  }
}

}  // namespace gradlet::cpu::HWY_NAMESPACE
