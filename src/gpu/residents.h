// The tensors that stay on the device, and which side has the latest contents of each.
#pragma once

#include <unordered_map>

#include "gpu/device_bytes.h"

namespace gradlet::gpu {

struct Resident {
  enum class Latest : uint8_t { Host, Both, Device };

  Tensor host;
  std::shared_ptr<DeviceBytes> bytes;
  /// Otherwise it has host memory only while the host reads or writes it, and its backing tells where the latest is.
  bool isMirrored;
  Latest latest = Latest::Host;
  uint64_t lastBatch = 0;
  /// For a scalar, such as the rate or a random key, what the device has. The host changes those without notice.
  uint64_t uploaded = 0;

  Place place() const { return bytes->place(); }
};

class Residents {
 public:
  /// State lasts as long as the session, and constants as long as a plan that has them.
  enum class Kind : uint8_t { State, Constant };

  Residents(std::shared_ptr<Commands> commands, uint64_t largestBuffer)
      : commands_(std::move(commands)), largestBuffer_(largestBuffer) {}

  /// Gives a large tensor that is about to be read from a file a buffer of its own, in place of host memory.
  void receive(const Tensor& tensor) const;

  /// Null if the tensor has not been placed.
  std::shared_ptr<Resident> find(const Tensor& tensor) const;
  /// New ones can be used after the next `createBlocks`. One that plans write leaves any buffer of its own for a shared
  /// one, so that a single dispatch can update all parameters.
  std::shared_ptr<Resident> place(const Tensor& tensor, Kind kind, bool isWritten = false);
  void createBlocks();
  /// Makes state last only as long as a constant does.
  void forget(const Tensor& tensor) { std::erase(state_, find(tensor)); }

  /// For a command that is about to read it, and perhaps write it.
  void use(Resident& resident, bool writes);
  /// For one that is about to write all of it.
  void replace(Resident& resident);
  /// For a mirrored tensor. Returns whether a read had to be recorded.
  bool fetch(const Tensor& tensor);

 private:
  void upload(const Resident& resident, const Tensor& contents);

  std::shared_ptr<Commands> commands_;
  uint64_t largestBuffer_;
  std::unordered_map<const void*, std::weak_ptr<Resident>> byId_;
  std::vector<std::shared_ptr<Resident>> state_;
  std::array<std::shared_ptr<Block>, 2> filling_;  // by Kind
  std::vector<std::shared_ptr<Block>> uncreated_;
};

/// Fails if one buffer cannot hold that much.
void requireRoom(uint64_t size, uint64_t largestBuffer);

}  // namespace gradlet::gpu
