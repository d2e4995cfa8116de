// Reads compact weights as float32, for matrix products, gathers, and steps that expand a whole weight.
#include <algorithm>
#include <cstring>

#include "base/half.h"
#include "cpu/kernels.h"
#include "cpu/thread_pool.h"

namespace gradlet::cpu {
namespace {

/// The scales and zero points of this many blocks are widened at a time.
constexpr Index kMostBlocks = kBlockDepth;

constexpr std::array<float, kMostBlocks> kZeros{};

using CodeValues = std::array<float, 256>;

/// For a type of at most 8 bits: by byte, the number in its lowest bits.
const CodeValues& valuesOf(DType type) {
  static const auto kTables = [] {
    std::array<CodeValues, static_cast<size_t>(DType::Int2) + 1> tables{};
    for (size_t i = 0; i < tables.size() * 256; ++i) {
      const auto each = static_cast<DType>(i / 256);
      if (sizeOf(each) != 1) continue;
      const Scalar value = unpackScalar(each, static_cast<uint8_t>(i));
      tables[i / 256][i % 256] = static_cast<float>(convertScalar(value, each, DType::Float64).real);
    }
    return tables;
  }();
  return kTables[static_cast<size_t>(type)];
}

}  // namespace

void widen(DType type, const std::byte* codes, Index first, Index count, float* to, const Routines& routines) {
  if (type == DType::Float32) {
    std::memcpy(to, reinterpret_cast<const float*>(codes) + first, count * sizeof(float));
  } else if (isShortFloat(type)) {
    const uint16_t* halves = reinterpret_cast<const uint16_t*>(codes) + first;
    for (Index i = routines.widen(type, reinterpret_cast<const std::byte*>(halves), count, to); i < count; ++i)
      to[i] = type == DType::Float16 ? half::decodeFloat16(halves[i]) : half::decodeBfloat16(halves[i]);
  } else {
    const auto bits = static_cast<Index>(bitsOf(type));
    codes += static_cast<int64_t>(first) * bits / 8;
    // The vector loop starts only at a whole byte.
    const Index firstBit = first % 8 * bits % 8;
    const CodeValues& values = valuesOf(type);
    for (Index i = firstBit == 0 ? routines.widen(type, codes, count, to) : 0; i < count; ++i) {
      const int64_t bit = firstBit + int64_t{i} * bits;
      to[i] = values[static_cast<uint8_t>(codes[bit / 8] >> bit % 8)];
    }
  }
}

void decode(const plan::Encoded& source, Index offset, Index count, float* to, const Context& context) {
  const Encoding& encoding = source.encoding;
  const Routines& routines = context.routines;
  offset += source.first;
  widen(encoding.codeType, context.at(source.codes), offset, count, to, routines);
  if (encoding.isJustCodes()) return;

  // NOLINTBEGIN(cppcoreguidelines-pro-type-member-init): only the entries in use are set.
  std::array<float, kMostBlocks> scales;
  std::array<float, kMostBlocks> zeroPoints;
  // NOLINTEND(cppcoreguidelines-pro-type-member-init)
  while (count > 0) {
    const Index blockRow = offset / encoding.columns / encoding.blockRows;
    const Index column = offset % encoding.columns;
    const Index length = std::min<Index>({count, encoding.columns - column, kMostBlocks});
    const Index block = column / encoding.blockColumns;
    const Index blocks = (column + length - 1) / encoding.blockColumns + 1 - block;
    BlockScales run{scales.data(), zeroPoints.data(), encoding.blockColumns,
                    encoding.blockColumns - column % encoding.blockColumns};
    const Index firstScale = blockRow * encoding.blocksPerRow() + block;
    if (encoding.scaleType == DType::Float32) {
      run.scales = context.at<const float>(source.scales) + firstScale;
    } else if (encoding.hasScales()) {
      widen(encoding.scaleType, context.at(source.scales), firstScale, blocks, scales.data(), routines);
    } else {
      std::fill_n(scales.data(), blocks, 1.0F);
    }
    if (encoding.hasZeroPoints()) {
      widen(encoding.zeroPointType, context.at(source.zeroPoints), blockRow * encoding.zeroPointStride + block, blocks,
            zeroPoints.data(), routines);
    } else if (encoding.commonZeroPoint == 0) {
      run.zeroPoints = kZeros.data();
    } else {
      std::fill_n(zeroPoints.data(), blocks, static_cast<float>(encoding.commonZeroPoint));
    }
    routines.rescale(to, length, run);
    offset += length;
    to += length;
    count -= length;
  }
}

void runKernel(const plan::Decode& step, const Context& context) {
  parallelRanges(step.count, kBlockLength, step.count, [&](Index begin, Index end, Workspace&) {
    for (Index start = begin; start < end; start += std::min(kBlockLength, end - start))
      decode(step.source, start, std::min(kBlockLength, end - start), context.at<float>(step.output) + start, context);
  });
}

}  // namespace gradlet::cpu
