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

template <class Visit>
HWY_INLINE void forEachVector(Index count, const Visit& visit) {
  Index i = 0;
  for (; i + kLanes <= count; i += kLanes) visit(i, FullWidth());
  if (i < count) visit(i, PartialWidth{count - i});
}

/// Highway's MulAdd is a multiplication and an addition on WebAssembly, even where it could be fused.
HWY_INLINE Vector multiplyAdd(Vector a, Vector b, Vector c) {
#ifdef __wasm_relaxed_simd__
  return Vector{__builtin_wasm_relaxed_madd_f32x4(a.raw, b.raw, c.raw)};
#else
  return hn::MulAdd(a, b, c);
#endif
}

// NaN in either operand gives NaN. The instructions for min and max differ on that, or are slow.
HWY_INLINE Vector smaller(Vector a, Vector b) { return hn::IfThenElse(hn::Or(b < a, hn::IsNaN(b)), b, a); }
HWY_INLINE Vector larger(Vector a, Vector b) { return hn::IfThenElse(hn::Or(b > a, hn::IsNaN(b)), b, a); }

}  // namespace gradlet::cpu::HWY_NAMESPACE
