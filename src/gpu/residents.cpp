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

void Residents::receive(const Tensor& tensor) const {
  // One that no buffer can hold stays on the host. That is an error only if a plan reads it.
  if (tensor.byteSize() <= kLargestMirrored || tensor.byteSize() > largestBuffer_) return;
  const auto block = std::make_shared<Block>(commands_);
  block->size = tensor.byteSize();
  tensor.moveTo(std::make_shared<DeviceBytes>(block, 0, tensor.byteSize()));
}

std::shared_ptr<Resident> Residents::find(const Tensor& tensor) const {
  const auto found = byId_.find(tensor.id());
  return found == byId_.end() ? nullptr : found->second.lock();
}

std::shared_ptr<Resident> Residents::place(const Tensor& tensor, Kind kind, bool isWritten) {
  if (std::shared_ptr<Resident> known = find(tensor)) return known;
  auto resident = std::make_shared<Resident>(Resident{tensor, isWritten ? nullptr : DeviceBytes::of(tensor), false});
  if (!resident->bytes) {
    requireRoom(tensor.byteSize(), largestBuffer_);
    // The host may still want a constant that it made itself, such as a value that a plan assumes.
    resident->isMirrored = tensor.byteSize() <= kLargestMirrored || kind == Kind::Constant;
    if (resident->isMirrored) tensor.data();
    const uint64_t size = roundUp<uint64_t>(tensor.byteSize(), kAlignment);
    std::shared_ptr<Block>& block = filling_[static_cast<size_t>(kind)];
    if (!block || block->size + size > largestBuffer_)
      block = uncreated_.emplace_back(std::make_shared<Block>(commands_));
    resident->bytes = std::make_shared<DeviceBytes>(block, block->size, tensor.byteSize());
    block->size += size;
  }
  if (kind == Kind::State) state_.push_back(resident);
  byId_[tensor.id()] = resident;
  return resident;
}

void Residents::createBlocks() {
  if (uncreated_.empty()) return;
  for (const std::shared_ptr<Block>& block : uncreated_) block->create();
  uncreated_.clear();
  filling_ = {};
  std::erase_if(byId_, [](const auto& entry) { return entry.second.expired(); });
}

void Residents::upload(const Resident& resident, const Tensor& contents) {
  if (!contents) return commands_->clear(resident.place(), resident.host.byteSize());
  if (resident.lastBatch == commands_->batch()) commands_->startBatch();
  commands_->write(resident.place(), contents);
}

void Residents::use(Resident& resident, bool writes) {
  const Tensor& host = resident.host;
  if (resident.isMirrored) {
    const bool isScalar = host.byteSize() <= sizeof(resident.uploaded);
    uint64_t scalar = 0;
    if (isScalar) host.copyTo(&scalar);
    if (resident.latest == Latest::Host || (resident.latest == Latest::Both && scalar != resident.uploaded)) {
      // The host may write a small tensor again for the next run, before these commands are carried out.
      constexpr size_t kLargestCopied = 1024;
      upload(resident, host.byteSize() <= kLargestCopied ? host.clone() : host);
      resident.uploaded = scalar;
      resident.latest = Latest::Both;
    }
  } else if (host.backing() != resident.bytes.get()) {
    const std::shared_ptr<DeviceBytes> former = DeviceBytes::of(host);
    const Tensor contents = host.moveTo(resident.bytes);
    resident.bytes->head.clear();
    if (former) {
      resident.bytes->head = former->head;
      resident.bytes->fingerprint = former->fingerprint;
      commands_->copy(resident.place(), former->place(), host.byteSize());
    } else {
      upload(resident, contents);
    }
  }
  host.unload();
  resident.lastBatch = commands_->batch();
  if (writes) replace(resident);
}

void Residents::replace(Resident& resident) {
  resident.lastBatch = commands_->batch();
  resident.latest = Latest::Device;
  if (resident.isMirrored) return;
  resident.bytes->head.clear();
  if (resident.host.backing() != resident.bytes.get()) resident.host.moveTo(resident.bytes);
  resident.host.unload();
}

bool Residents::fetch(const Tensor& tensor) {
  const std::shared_ptr<Resident> resident = find(tensor);
  if (!resident || !resident->isMirrored || resident->latest != Latest::Device) return false;
  commands_->read(resident->place(), tensor.data(), tensor.byteSize());
  resident->latest = Latest::Both;
  return true;
}

}  // namespace gradlet::gpu
