// The vector loops that turn compact weights into floats.

namespace gradlet::cpu::HWY_NAMESPACE {

constexpr hn::RebindToSigned<decltype(kFloats)> kIntegers;
constexpr hn::RebindToUnsigned<decltype(kFloats)> kWords;

template <class Code>
HWY_INLINE auto loadCodes(const std::byte* codes, Index index) {
  return hn::PromoteTo(kWords,
                       hn::LoadU(hn::Rebind<Code, decltype(kFloats)>(), reinterpret_cast<const Code*>(codes) + index));
}

/// `high` holds each float16 in the upper half of a word. No step sees a denormal float32, which would be very slow.
HWY_INLINE Vector fromFloat16(hn::Vec<decltype(kWords)> high) {
  // Adding 224 to the exponent turns that of an infinity or a NaN into float32's, which scaling then leaves alone.
  const auto raised = hn::ShiftRight<4>(high + high) + hn::BitCast(kWords, constant<0x1p97F>());
  const Vector normal = hn::BitCast(kFloats, raised) * constant<0x1p-112F>();
  // A subnormal was given a leading 1 that it lacks. Only for those is the second number the smaller.
  const Vector size = atMost(normal, normal + normal - constant<0x1p-14F>());
  return withSignOf(hn::BitCast(kFloats, high), size);
}

inline Index widen(DType type, const std::byte* codes, Index count, float* to) {
  count &= -2 * kLanes;
  const auto asFloats = [](auto words) HWY_ATTR { return hn::ConvertTo(kFloats, hn::BitCast(kIntegers, words)); };
  const auto forEachCode = [&](const auto& decode) HWY_ATTR {
    HWY_UNROLL(1)
    for (Index i = 0; i < count; i += 2 * kLanes) {
      store(decode(i), to + i);
      store(decode(i + kLanes), to + i + kLanes);
    }
    return count;
  };
  const auto highHalves = [&](Index i) HWY_ATTR { return hn::ShiftLeft<16>(loadCodes<uint16_t>(codes, i)); };
  if (type == DType::Float16) return forEachCode([&](Index i) HWY_ATTR { return fromFloat16(highHalves(i)); });
  if (type == DType::Bfloat16)
    return forEachCode([&](Index i) HWY_ATTR { return hn::BitCast(kFloats, highHalves(i)); });

  // A signed code is the unsigned one with its top bit flipped, less that bit's value.
  const uint32_t topBit = type == DType::Int8 ? 0x80 : (type == DType::Int4 ? 0x8 : 0);
  const auto top = hn::Set(kWords, topBit);
  const auto level = [&](auto code) HWY_ATTR { return asFloats((code ^ top) - top); };
  if (type == DType::Int8 || type == DType::Uint8)
    return forEachCode([&](Index i) HWY_ATTR { return level(loadCodes<uint8_t>(codes, i)); });
  if (type != DType::Int4 && type != DType::Uint4) return 0;
  HWY_UNROLL(1)
  for (Index i = 0; i < count; i += 2 * kLanes) {
    const auto pairs = loadCodes<uint8_t>(codes, i / 2);
    const auto second = hn::ShiftRight<4>(pairs);
    hn::StoreInterleaved2(level(pairs ^ hn::ShiftLeft<4>(second)), level(second), kFloats, to + i);
  }
  return count;
}

inline void rescale(float* values, Index count, const BlockScales& shared) {
  const BlockScales blocks = shared;  // a copy, which the stores cannot alias
  Index i = 0;
  if (blocks.length == 1) {
    HWY_UNROLL(1)
    for (; i + kLanes <= count; i += kLanes)
      store((load(values + i) - load(blocks.zeroPoints + i)) * load(blocks.scales + i), values + i);
  }
  for (Index block = i, end = i + blocks.firstLength; i < count; ++block, end += std::min(blocks.length, count)) {
    const float zeroPoint = blocks.zeroPoints[block];
    const float scale = blocks.scales[block];
    end = std::min(end, count);
    HWY_UNROLL(1)
    for (; i + 2 * kLanes <= end; i += 2 * kLanes) {
      for (const Index at : {i, i + kLanes}) store((load(values + at) - splat(zeroPoint)) * splat(scale), values + at);
    }
    HWY_UNROLL(1)
    for (; i < end; ++i) values[i] = (values[i] - zeroPoint) * scale;
  }
}

}  // namespace gradlet::cpu::HWY_NAMESPACE
