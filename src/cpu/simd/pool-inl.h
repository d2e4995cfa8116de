// Max pooling across the channels of channels-last images.

namespace gradlet::cpu::HWY_NAMESPACE {

inline void maxPool(const PoolBlock& shared, float* output) {
  const PoolBlock block = shared;  // a copy, which the stores cannot alias
  for (Index position = 0; position < block.positionCount; ++position, output += block.channels) {
    const float* window = block.input + block.positions[position];
    forEachVector(block.channels, [&](Index channel, auto width) HWY_ATTR {
      Vector best = width.read(window + block.taps[0] + channel);
      HWY_UNROLL(1)
      for (Index tap = 1; tap < block.tapCount; ++tap)
        best = larger(best, width.read(window + block.taps[tap] + channel));
      width.write(best, output + channel);
    });
  }
}

/// Finding the maximum again is cheaper than storing where it was. Adds to `inputGradient`.
inline void maxPoolGrad(const PoolBlock& shared, const float* output, const float* outputGradient,
                        float* inputGradient) {
  const PoolBlock block = shared;
  for (Index position = 0; position < block.positionCount; ++position) {
    const Index window = block.positions[position];
    forEachVector(block.channels, [&](Index channel, auto width) HWY_ATTR {
      const Vector best = width.read(output + position * block.channels + channel);
      Vector unclaimed = width.read(outputGradient + position * block.channels + channel);
      HWY_UNROLL(1)
      for (Index tap = 0; tap < block.tapCount; ++tap) {
        const Index offset = window + block.taps[tap] + channel;
        const auto loses = width.read(block.input + offset) < best;
        width.write(width.read(inputGradient + offset) + hn::IfThenZeroElse(loses, unclaimed), inputGradient + offset);
        unclaimed = hn::IfThenElseZero(loses, unclaimed);
      }
    });
  }
}

}  // namespace gradlet::cpu::HWY_NAMESPACE
