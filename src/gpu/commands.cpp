#include "gpu/commands.h"

#include <utility>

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
  add("write", to.buffer, to.offset, size, addressOf(source));
}

void Commands::write(Place to, const Tensor& source) {
  write(to, sources_.emplace_back(source).data(), source.byteSize());
}

void Commands::read(Place from, std::byte* destination, size_t size, int64_t output, DType type) {
  add("read", from.buffer, from.offset, size, addressOf(destination), output, static_cast<int>(type));
}

void Commands::copy(Place to, Place from, size_t size) {
  add("copy", to.buffer, to.offset, size, from.buffer, from.offset);
}

void Commands::clear(Place place, size_t size) { add("clear", place.buffer, place.offset, size); }

void Commands::run(int32_t program, const double* seconds) { add("run", program, addressOf(seconds)); }

void Commands::startBatch() {
  add("submit");
  ++batch_;
}

Json Commands::take() {
  Json all = std::exchange(json_, Json::array());
  takenSources_ = std::exchange(sources_, {});
  ++batch_;
  return all;
}

}  // namespace gradlet::gpu
