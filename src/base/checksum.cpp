#include "base/checksum.h"

#include <algorithm>
#include <cstring>

#include "base/random.h"

namespace gradlet {
namespace {

using Lanes = uint64_t __attribute__((vector_size(16)));

struct __attribute__((packed, may_alias)) Block {
  Lanes a, b, c, d;
};

/// Each step can be undone, so a change to one word always reaches the end. WebAssembly multiplies such lanes slowly.
__attribute__((always_inline)) inline Lanes mix(Lanes state, Lanes words) {
  state += words;
  state ^= state >> 29;
  return state + (state << 17);
}

}  // namespace

void Checksum::addBlocks(const std::byte* blocks, size_t count) {
  Block& state = *reinterpret_cast<Block*>(lanes_.data());
  Lanes a = state.a;
  Lanes b = state.b;
  Lanes c = state.c;
  Lanes d = state.d;
  for (const Block& block : std::span(reinterpret_cast<const Block*>(blocks), count)) {
    a = mix(a, block.a);
    b = mix(b, block.b);
    c = mix(c, block.c);
    d = mix(d, block.d);
  }
  state = {a, b, c, d};
}

void Checksum::add(std::span<const std::byte> bytes) {
  while (!bytes.empty()) {
    const size_t held = size_ % kBlockSize;
    const bool isWhole = held == 0 && bytes.size() >= kBlockSize;
    const size_t taken = isWhole ? bytes.size() / kBlockSize * kBlockSize : std::min(bytes.size(), kBlockSize - held);
    if (!isWhole) std::memcpy(&partialBlock_[held], bytes.data(), taken);
    addBlocks(isWhole ? bytes.data() : partialBlock_.data(), (held + taken) / kBlockSize);
    size_ += taken;
    bytes = bytes.subspan(taken);
  }
}

uint64_t Checksum::value() const {
  uint64_t sum = size_;
  for (const uint64_t lane : lanes_) sum = scrambleKey(sum) + lane;
  for (const std::byte byte : std::span(partialBlock_).first(size_ % kBlockSize))
    sum = scrambleKey(sum) + static_cast<uint8_t>(byte);
  return scrambleKey(sum);
}

uint64_t fingerprintOfPiece(uint64_t wholeSize, uint64_t offset, std::span<const std::byte> piece) {
  constexpr uint64_t kWindowCount = 256;
  constexpr uint64_t kWindowSize = 64;
  // An odd stride keeps the windows from all lying in the same columns of a matrix.
  const uint64_t stride = wholeSize <= kWindowCount * kWindowSize ? kWindowSize : (wholeSize / kWindowCount) | 1;
  const uint64_t end = offset + piece.size();
  uint64_t sum = 0;
  for (uint64_t start = offset / stride * stride; start < end; start += stride) {
    const uint64_t last = std::min(start + kWindowSize, end);
    for (uint64_t at = std::max(start, offset); at < last; ++at) {
      const uint64_t term = (at << 8 | static_cast<uint8_t>(piece[at - offset])) * 0x9e3779b97f4a7c15U;
      sum += term ^ (term >> 29);
    }
  }
  return sum;
}

}  // namespace gradlet
