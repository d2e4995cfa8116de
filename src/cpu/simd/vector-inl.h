// The vector type of the current instruction set, and the few operations that need care on WebAssembly.

namespace gradlet::cpu::HWY_NAMESPACE {

namespace hn = hwy::HWY_NAMESPACE;

constexpr hn::CappedTag<float, 16> kFloats;
using Vector = hn::Vec<decltype(kFloats)>;
constexpr Index kLanes = hn::MaxLanes(kFloats);

HWY_INLINE Vector splat(float value) { return hn::Set(kFloats, value); }
HWY_INLINE Vector zero() { return hn::Zero(kFloats); }
HWY_INLINE Vector load(const float* from) { return hn::LoadU(kFloats, from); }
HWY_INLINE void store(Vector value, float* to) { hn::StoreU(value, kFloats, to); }

/// V8 scales an index again for each address, which costs a product a fifth of its speed.
HWY_INLINE const float* afterBytes(const float* start, Index bytes) {
  return reinterpret_cast<const float*>(reinterpret_cast<const std::byte*>(start) + bytes);
}

/// Loads and stores whole vectors.
struct FullWidth {
  HWY_INLINE static Vector read(const float* from) { return load(from); }
  HWY_INLINE static void write(Vector value, float* to) { store(value, to); }
};

/// Touches only the first `count` lanes, at the end of a row.
struct PartialWidth {
  Index count;

  HWY_INLINE Vector read(const float* from) const { return hn::LoadN(kFloats, from, count); }
  HWY_INLINE void write(Vector value, float* to) const { hn::StoreN(value, kFloats, to, count); }
};

/// A `visit` that was not inlined would keep its sums in memory.
template <class Visit>
HWY_INLINE HWY_FLATTEN void forEachVector(Index count, const Visit& visit) {
  Index i = 0;
  for (; i + kLanes <= count; i += kLanes) visit(i, FullWidth());
  if (i < count) visit(i, PartialWidth{count - i});
}

/// Highway's MulAdd is a multiplication and an addition on WebAssembly, even where it could be fused.
template <class Floats>
HWY_INLINE Floats multiplyAdd(Floats a, Floats b, Floats c) {
#ifdef __wasm_relaxed_simd__
  return Floats{__builtin_wasm_relaxed_madd_f32x4(a.raw, b.raw, c.raw)};
#else
  return hn::MulAdd(a, b, c);
#endif
}

#if HWY_ARCH_WASM
/// V8 builds a vector constant anew at each use, in three instructions. From memory it takes one.
template <float kValue>
alignas(16) inline float gStoredConstant [[gnu::used]][4]{kValue, kValue, kValue, kValue};

template <float kValue>
HWY_INLINE Vector constant() {
  return load(gStoredConstant<kValue>);
}

// One instruction each, where Highway's Min and Max take eight.
HWY_INLINE Vector atMost(Vector x, Vector limit) { return Vector{wasm_f32x4_pmin(x.raw, limit.raw)}; }
HWY_INLINE Vector atLeast(Vector x, Vector limit) { return Vector{wasm_f32x4_pmax(x.raw, limit.raw)}; }
#else
template <float kValue>
HWY_INLINE Vector constant() {
  return splat(kValue);
}

// These keep a NaN in x.
HWY_INLINE Vector atMost(Vector x, Vector limit) { return hn::IfThenElse(limit < x, limit, x); }
HWY_INLINE Vector atLeast(Vector x, Vector limit) { return hn::IfThenElse(x < limit, limit, x); }
#endif

// NaN in either operand gives NaN, as a true mask is one.
HWY_INLINE Vector smaller(Vector a, Vector b) { return hn::Or(atMost(a, b), hn::VecFromMask(kFloats, hn::IsNaN(b))); }
HWY_INLINE Vector larger(Vector a, Vector b) { return hn::Or(atLeast(a, b), hn::VecFromMask(kFloats, hn::IsNaN(b))); }

HWY_INLINE Vector sizeOf(Vector x) { return hn::AndNot(constant<-0.0F>(), x); }
/// `size` is not negative.
HWY_INLINE Vector withSignOf(Vector x, Vector size) { return hn::Or(size, hn::And(x, constant<-0.0F>())); }

}  // namespace gradlet::cpu::HWY_NAMESPACE
