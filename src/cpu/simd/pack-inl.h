// Gathers an operand of a matrix product into panels. Transposition and im2col both happen here, in passing.

namespace gradlet::cpu::HWY_NAMESPACE {

constexpr hn::FixedTag<float, 4> kFour;

HWY_INLINE bool areConsecutive(const Index* offsets, Index count) {
  bool consecutive = true;
  for (Index i = 1; i < count; ++i) consecutive &= offsets[i] == offsets[0] + i;
  return consecutive;
}

/// Four lines that are not side by side in memory. Where the depth is, blocks of 4 x 4 are transposed.
HWY_INLINE void packFourApart(float* to, Index width, const ScatteredBlock& block, const Index* lines, Index depth) {
  const float* line0 = block.data + lines[0];
  const float* line1 = block.data + lines[1];
  const float* line2 = block.data + lines[2];
  const float* line3 = block.data + lines[3];
  const Index* offsets = block.depth;
  const bool* isRun = block.isRun;
  for (Index k = 0; k < depth; k += 4, to += 4 * width) {
    if (HWY_LIKELY(*isRun++)) {
      const Index offset = offsets[k];
      const auto a = hn::LoadU(kFour, line0 + offset);
      const auto b = hn::LoadU(kFour, line1 + offset);
      const auto c = hn::LoadU(kFour, line2 + offset);
      const auto d = hn::LoadU(kFour, line3 + offset);
      const auto lowAc = hn::InterleaveLower(kFour, a, c);
      const auto lowBd = hn::InterleaveLower(kFour, b, d);
      const auto highAc = hn::InterleaveUpper(kFour, a, c);
      const auto highBd = hn::InterleaveUpper(kFour, b, d);
      hn::StoreU(hn::InterleaveLower(kFour, lowAc, lowBd), kFour, to);
      hn::StoreU(hn::InterleaveUpper(kFour, lowAc, lowBd), kFour, to + width);
      hn::StoreU(hn::InterleaveLower(kFour, highAc, highBd), kFour, to + 2 * width);
      hn::StoreU(hn::InterleaveUpper(kFour, highAc, highBd), kFour, to + 3 * width);
      continue;
    }
    HWY_UNROLL(1)
    for (Index i = 0; i < std::min<Index>(4, depth - k); ++i) {
      const Index offset = offsets[k + i];
      float* slot = to + i * width;
      slot[0] = line0[offset];
      slot[1] = line1[offset];
      slot[2] = line2[offset];
      slot[3] = line3[offset];
    }
  }
}

/// kFours times four lines that lie side by side in memory.
template <size_t kFours>
HWY_INLINE void packAdjacent(std::array<float*, kFours> to, Index width, const float* first, const Index* offsets,
                             Index depth) {
  HWY_UNROLL(1)
  for (Index k = 0; k < depth; ++k) {
    const float* from = first + offsets[k];
    for (size_t four = 0; four < kFours; ++four) {
      hn::StoreU(hn::LoadU(kFour, from + 4 * four), kFour, to[four] + k * width);
    }
  }
}

/// `lineCount` and `width` are multiples of four.
inline void pack(float* panels, Index width, const ScatteredBlock& block, Index lineCount, Index depth) {
  const auto slotOf = [&](Index line) { return panels + line / width * width * depth + line % width; };
  for (Index line = 0; line < lineCount;) {
    const Index* lines = block.lines + line;
    if (line + kLineChunk <= lineCount && areConsecutive(lines, kLineChunk)) {
      packAdjacent<4>({slotOf(line), slotOf(line + 4), slotOf(line + 8), slotOf(line + 12)}, width,
                      block.data + lines[0], block.depth, depth);
      line += kLineChunk;
      continue;
    }
    if (areConsecutive(lines, 4)) {
      packAdjacent<1>({slotOf(line)}, width, block.data + lines[0], block.depth, depth);
    } else {
      packFourApart(slotOf(line), width, block, lines, depth);
    }
    line += 4;
  }
}

}  // namespace gradlet::cpu::HWY_NAMESPACE
