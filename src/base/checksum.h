// Numbers that tell whether bytes have changed by accident. Checkpoints hold them, so they must never change.
#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <span>

namespace gradlet {

/// Of a stream of bytes, however it is cut into pieces. It runs at about the speed of memory, which no CRC does in
/// WebAssembly.
class Checksum {
 public:
  void add(std::span<const std::byte> bytes);
  uint64_t value() const;

 private:
  static constexpr size_t kBlockSize = 64;

  void addBlocks(const std::byte* blocks, size_t count);

  std::array<uint64_t, kBlockSize / 8> lanes_{1, 2, 3, 4, 5, 6, 7, 8};
  std::array<std::byte, kBlockSize> partialBlock_{};
  uint64_t size_ = 0;
};

/// A weight's fingerprint is the sum of this over its pieces. It reads all of a weight of up to 16 kB, and of a larger
/// one as much, in 256 windows that are spread evenly.
uint64_t fingerprintOfPiece(uint64_t wholeSize, uint64_t offset, std::span<const std::byte> piece);

}  // namespace gradlet
