#include "gpu/residents.h"

#include <utility>

#include "base/error.h"

namespace gradlet::gpu {

using Latest = Resident::Latest;

void requireRoom(uint64_t size, uint64_t largestBuffer) {
  if (size > largestBuffer) {
    fail(ErrorCode::RuntimeException, "A tensor takes ", size, " bytes, but the GPU's buffers hold at most ",
         largestBuffer, ". Try a smaller batch or model.");
  }
}

std::shared_ptr<Resident> Residents::find(const Tensor& tensor) const {
  const auto found = byAddress_.find(tensor.data());
  return found == byAddress_.end() ? nullptr : found->second.lock();
}

std::shared_ptr<Resident> Residents::place(const Tensor& tensor, Kind kind) {
  if (std::shared_ptr<Resident> known = find(tensor)) return known;
  requireRoom(tensor.byteSize(), largestBuffer_);
  const uint64_t size = roundUp<uint64_t>(tensor.byteSize(), kAlignment);
  std::shared_ptr<Block>& block = filling_[static_cast<size_t>(kind)];
  if (!block || block->size + size > largestBuffer_)
    block = uncreated_.emplace_back(std::make_shared<Block>(commands_));
  auto resident = std::make_shared<Resident>(Resident{tensor, block, block->size});
  block->size += size;
  if (kind == Kind::State) state_.push_back(resident);
  byAddress_[tensor.data()] = resident;
  return resident;
}

void Residents::createBlocks() {
  if (uncreated_.empty()) return;
  for (const std::shared_ptr<Block>& block : uncreated_) commands_.createBuffer(block->number, block->size);
  uncreated_.clear();
  filling_ = {};
  std::erase_if(byAddress_, [](const auto& entry) { return entry.second.expired(); });
}

void Residents::use(Resident& resident, bool writes) {
  const Tensor& host = resident.host;
  const bool isScalar = host.byteSize() <= sizeof(resident.uploaded);
  uint64_t scalar = 0;
  if (isScalar) host.copyTo(&scalar);
  if (resident.latest == Latest::Host || (resident.latest == Latest::Both && scalar != resident.uploaded)) {
    if (resident.lastBatch == commands_.batch()) commands_.startBatch();
    commands_.write(resident.place(), isScalar ? host.clone() : host);
    resident.uploaded = scalar;
    resident.latest = Latest::Both;
  }
  resident.lastBatch = commands_.batch();
  if (writes) resident.latest = Latest::Device;
}

void Residents::replace(Resident& resident) {
  resident.lastBatch = commands_.batch();
  resident.latest = Latest::Device;
}

bool Residents::fetch(const Tensor& tensor) {
  const std::shared_ptr<Resident> resident = find(tensor);
  if (!resident || resident->latest != Latest::Device) return false;
  commands_.read(resident->place(), tensor.data(), tensor.byteSize());
  resident->latest = Latest::Both;
  return true;
}

}  // namespace gradlet::gpu
