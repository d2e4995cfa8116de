// The loops of a product of one row with a matrix, which read each weight once, where it lies.
//
// Memory is what they wait for. So they read four far-apart quarters side by side, which gives the processor four long
// streams to fetch ahead.

namespace gradlet::cpu::HWY_NAMESPACE {

inline void dotLines(const float* row, const FloatMatrix& matrix, float* result) {
  const auto [data, stride, runs, length] = matrix;
  const Index quarter = (runs + 3) / 4;
  HWY_UNROLL(1)
  for (Index first = 0; first < quarter; ++first) {
    std::array<Index, 4> lines{};
    std::array<Vector, 4> sums;
    for (Index i = 0; i < 4; ++i) {
      lines[i] = std::min(first + i * quarter, runs - 1);
      sums[i] = zero();
    }
    forEachVector(length, [&](Index k, auto width) HWY_ATTR {
      const Vector factor = width.read(row + k);
      for (Index i = 0; i < 4; ++i) sums[i] = multiplyAdd(factor, width.read(data + lines[i] * stride + k), sums[i]);
    });
    for (Index i = 0; i < 4; ++i) result[lines[i]] = hn::ReduceSum(kFloats, sums[i]);
  }
}

inline void addScaledRuns(const float* row, const FloatMatrix& matrix, float* result) {
  const auto [data, stride, runs, length] = matrix;
  const Index quarter = runs / 4;
  HWY_UNROLL(1)
  for (Index k = 0; k < quarter; ++k) {
    std::array<const float*, 4> from{};
    std::array<Vector, 4> factors;
    for (Index i = 0; i < 4; ++i) {
      from[i] = data + (k + i * quarter) * stride;
      factors[i] = splat(row[k + i * quarter]);
    }
    forEachVector(length, [&](Index j, auto width) HWY_ATTR {
      Vector sum = width.read(result + j);
      for (Index i = 0; i < 4; ++i) sum = multiplyAdd(factors[i], width.read(from[i] + j), sum);
      width.write(sum, result + j);
    });
  }
  HWY_UNROLL(1)
  for (Index k = 4 * quarter; k < runs; ++k) {
    const float* from = data + k * stride;
    forEachVector(length, [&](Index j, auto width) HWY_ATTR {
      width.write(multiplyAdd(splat(row[k]), width.read(from + j), width.read(result + j)), result + j);
    });
  }
}

constexpr hn::RebindToSigned<decltype(kFour)> kFourIntegers;

#if HWY_ARCH_WASM
/// As with `constant`, V8 would otherwise build each mask anew at each use.
alignas(16) inline int32_t gCodeMasks [[gnu::used]][2][4]{{0xF, 0xF0, 0xF00, 0xF000}, {0xFF, 0xFF00}};
#else
constexpr int32_t gCodeMasks[2][4]{{0xF, 0xF0, 0xF00, 0xF000}, {0xFF, 0xFF00}};
#endif

/// A code is masked and converted where it lies in its half of a word. The arranged row makes up for its place.
template <int kBits>
HWY_NOINLINE void dotPairOfLines(const float* row, const PackedPair& shared, float* result) {
  constexpr Index kCodesInHalf = 16 / kBits;
  const PackedPair pair = shared;
  std::array<hn::Vec<decltype(kFourIntegers)>, kCodesInHalf> masks;
  for (Index i = 0; i < kCodesInHalf; ++i) masks[i] = hn::Set(kFourIntegers, gCodeMasks[kBits / 8][i]);
  std::array totals{hn::Zero(kFour), hn::Zero(kFour)};
  HWY_UNROLL(1)
  for (Index chunk = 0; chunk < pair.chunks; ++chunk, row += arrangedChunkLength(kBits)) {
    const Index block = chunk >> pair.chunksPerBlockLog2;
    for (Index line = 0; line < 2; ++line) {
      const auto* bytes = reinterpret_cast<const uint8_t*>(pair.codes[line]) + chunk * kChunkBytes;
      auto words = hn::BitCast(kFourIntegers, hn::LoadU(hn::Repartition<uint8_t, decltype(kFour)>(), bytes));
      auto sum = hn::Set(kFour, pair.zeroPoints[line][block]) * hn::LoadU(kFour, row);
      for (Index i = 0; i < 2 * kCodesInHalf; ++i) {
        if (i == kCodesInHalf) words = hn::ShiftRight<16>(words);
        sum =
            multiplyAdd(hn::ConvertTo(kFour, words & masks[i % kCodesInHalf]), hn::LoadU(kFour, row + 4 + 4 * i), sum);
      }
      totals[line] = multiplyAdd(sum, hn::Set(kFour, pair.scales[line][block]), totals[line]);
    }
  }
  for (Index line = 0; line < 2; ++line) result[line] = hn::ReduceSum(kFour, totals[line]);
}

inline void dotPacked(const float* row, const PackedPair& pair, float* result) {
  (pair.bits == 4 ? dotPairOfLines<4> : dotPairOfLines<8>)(row, pair, result);
}

}  // namespace gradlet::cpu::HWY_NAMESPACE
