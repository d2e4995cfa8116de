#include "gpu/device_bytes.h"

#include <algorithm>
#include <utility>

namespace gradlet::gpu {
namespace {

/// WebGPU copies whole words.
constexpr size_t kWordSize = 4;
constexpr size_t kLargestHead = 1 << 17;

}  // namespace

void Block::create() {
  if (!std::exchange(isCreated, true)) commands->createBuffer(number, size);
}

std::shared_ptr<DeviceBytes> DeviceBytes::of(const Tensor& tensor) {
  Backing* backing = tensor.backing();
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-static-cast-downcast): no other kind is on a device.
  return backing != nullptr && backing->isOnDevice() ? static_cast<DeviceBytes*>(backing)->shared_from_this() : nullptr;
}

Tensor DeviceBytes::read(uint64_t offset, size_t size) {
  const size_t skipped = offset % kWordSize;
  return block_->commands->download({block_->number, offset_ + offset - skipped}, skipped + size)
      .readBytes(skipped, size);
}

void DeviceBytes::write(uint64_t offset, Bytes bytes) {
  Commands& commands = *block_->commands;
  if (offset == 0) {
    block_->create();
    commands.startBatch();
    head.clear();
    unsent_.clear();
  }
  const size_t headSize = std::min(size_ / 16 / sizeof(Scalar) * sizeof(Scalar), kLargestHead);
  const Bytes kept = bytes.first(std::min(bytes.size(), headSize - head.size()));
  head.insert(head.end(), kept.begin(), kept.end());

  const size_t count = unsent_.size() + bytes.size();
  const Tensor joined = Tensor::unfilled(DType::Uint8, {static_cast<int64_t>(count)});
  std::ranges::copy(bytes, std::ranges::copy(unsent_, joined.data()).out);
  const size_t sent = offset + bytes.size() == size_ ? count : count / kWordSize * kWordSize;
  commands.write({block_->number, offset_ + offset - unsent_.size()}, joined.readBytes(0, sent));
  unsent_.assign(joined.data() + sent, joined.data() + count);
}

}  // namespace gradlet::gpu
