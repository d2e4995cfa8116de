// The GPU's memory, and the backing of the tensors that are in it and not in the host's.
#pragma once

#include "gpu/commands.h"

namespace gradlet::gpu {

/// Up to this size a tensor keeps its host memory too, since the compiler and the session look at small ones often.
constexpr size_t kLargestMirrored = 1 << 16;

/// A buffer that tensors may share, since a dispatch may touch only a few buffers. It goes with the last of them.
struct Block {
  explicit Block(std::shared_ptr<Commands> owner) : commands(std::move(owner)), number(commands->newNumber()) {}
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;
  ~Block() { commands->release(number); }

  /// Its size is fixed from here on.
  void create();

  std::shared_ptr<Commands> commands;
  int32_t number;
  uint64_t size = 0;
  bool isCreated = false;
};

/// A tensor's range of a block.
class DeviceBytes final : public Backing, public std::enable_shared_from_this<DeviceBytes> {
 public:
  DeviceBytes(std::shared_ptr<Block> block, uint64_t offset, size_t size)
      : block_(std::move(block)), offset_(offset), size_(size) {}

  /// Null unless the tensor is on a GPU.
  static std::shared_ptr<DeviceBytes> of(const Tensor& tensor);

  Place place() const { return {block_->number, offset_}; }

  Tensor read(uint64_t offset, size_t size) override;
  void write(uint64_t offset, Bytes bytes) override;
  bool isOnDevice() const override { return true; }

 private:
  std::shared_ptr<Block> block_;
  uint64_t offset_;
  size_t size_;
  /// The end of the latest piece, where it did not fill a word.
  std::vector<std::byte> unsent_;
};

}  // namespace gradlet::gpu
