// The tensors that stay on the device, and which side has the latest contents of each.
#pragma once

#include <unordered_map>

#include "gpu/commands.h"

namespace gradlet::gpu {

/// A buffer that tensors share, since a dispatch may touch only a few buffers. It goes with the last of them.
struct Block {
  explicit Block(Commands& owner) : commands(owner), number(owner.newNumber()) {}
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;
  ~Block() { commands.release(number); }

  Commands& commands;
  int32_t number;
  uint64_t size = 0;
};

struct Resident {
  enum class Latest : uint8_t { Host, Both, Device };

  Tensor host;
  std::shared_ptr<Block> block;
  uint64_t offset;
  Latest latest = Latest::Host;
  uint64_t lastBatch = 0;
  /// For a scalar, such as the rate or a random key, what the device has. The host changes those without notice.
  uint64_t uploaded = 0;

  Place place() const { return {block->number, offset}; }
};

class Residents {
 public:
  /// State lasts as long as the session, and constants as long as a plan that has them.
  enum class Kind : uint8_t { State, Constant };

  Residents(Commands& commands, uint64_t largestBuffer) : commands_(commands), largestBuffer_(largestBuffer) {}

  /// Null if the tensor is only on the host.
  std::shared_ptr<Resident> find(const Tensor& tensor) const;
  /// New ones can be used after the next `createBlocks`.
  std::shared_ptr<Resident> place(const Tensor& tensor, Kind kind);
  void createBlocks();

  /// For a command that is about to read it, and perhaps write it.
  void use(Resident& resident, bool writes);
  /// For one that is about to write all of it.
  void replace(Resident& resident);
  /// Returns whether a read had to be recorded.
  bool fetch(const Tensor& tensor);

 private:
  Commands& commands_;
  uint64_t largestBuffer_;
  std::unordered_map<const std::byte*, std::weak_ptr<Resident>> byAddress_;
  std::vector<std::shared_ptr<Resident>> state_;
  std::array<std::shared_ptr<Block>, 2> filling_;  // by Kind
  std::vector<std::shared_ptr<Block>> uncreated_;
};

/// Fails if one buffer cannot hold that much.
void requireRoom(uint64_t size, uint64_t largestBuffer);

}  // namespace gradlet::gpu
