#include "gpu/commands.h"

#include <algorithm>
#include <utility>

#include "gpu/device.h"

namespace gradlet::gpu {
namespace {

uintptr_t addressOf(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

}  // namespace

void Commands::createProgram(int32_t program, const wgsl::Translation& translation) {
  Json dispatches = Json::array();
  for (const wgsl::Dispatch& dispatch : translation.dispatches) {
    dispatches.add(Json::object({{"source", dispatch.source},
                                 {"workgroups", Json::array(dispatch.workgroups)},
                                 {"buffers", Json::array(dispatch.buffers)},
                                 {"parameters", Json::array(dispatch.parameters)},
                                 {"parameterRoom", dispatch.parameterRoom},
                                 {"writesStatus", dispatch.writesStatus}}));
  }
  add("program", program, Json::array(translation.sources), dispatches);
}

void Commands::release(int32_t number) noexcept {
  try {
    add("release", number);
  } catch (const std::bad_alloc&) {
    // It goes with the session.
    return;
  }
}

void Commands::write(Place to, const std::byte* source, size_t size) {
  downloads_.clear();
  add("write", to.buffer, to.offset, size, addressOf(source));
}

void Commands::write(Place to, const Tensor& source) {
  write(to, sources_.emplace_back(source).data(), source.byteSize());
}

void Commands::read(Place from, std::byte* destination, size_t size, int64_t output, DType type) {
  add("read", from.buffer, from.offset, size, addressOf(destination), output, static_cast<int>(type));
}

Tensor Commands::download(Place from, size_t size) {
  const auto known = std::ranges::find_if(downloads_, [&](const Download& each) {
    return each.from.buffer == from.buffer && each.from.offset == from.offset && each.bytes.byteSize() == size;
  });
  if (known == downloads_.end()) {
    const Tensor bytes = sources_.emplace_back(Tensor::unfilled(DType::Uint8, {static_cast<int64_t>(size)}));
    read(from, bytes.data(), size);
    downloads_.push_back({from, bytes});
    suspend();
  }
  if (!known->hasArrived) suspend();
  known->isUsed = true;
  return known->bytes;
}

void Commands::suspend() {
  isSuspended_ = true;
  throw Pending();
}

void Commands::copy(Place to, Place from, size_t size) {
  downloads_.clear();
  add("copy", to.buffer, to.offset, size, from.buffer, from.offset);
}

void Commands::clear(Place place, size_t size) {
  downloads_.clear();
  add("clear", place.buffer, place.offset, size);
}

void Commands::run(int32_t program, const double* seconds) {
  downloads_.clear();
  add("run", program, addressOf(seconds));
}

void Commands::startBatch() {
  add("submit");
  ++batch_;
}

Json Commands::take() {
  Json all = std::exchange(json_, Json::array());
  takenSources_ = std::exchange(sources_, {});
  std::erase_if(downloads_, [&](const Download& each) { return each.isUsed || !isSuspended_; });
  for (Download& each : downloads_) each.hasArrived = true;
  isSuspended_ = false;
  ++batch_;
  return all;
}

}  // namespace gradlet::gpu
