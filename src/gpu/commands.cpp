#include "gpu/commands.h"

#include <utility>

namespace gradlet::gpu {
namespace {

uintptr_t addressOf(const void* pointer) { return reinterpret_cast<uintptr_t>(pointer); }

template <class List>
Ints numbersOf(const List& list) {
  return {list.begin(), list.end()};
}

}  // namespace

void Commands::addCommand(std::string_view name, std::initializer_list<TextPart> parts) {
  std::string command = text(json_.empty() ? "[\"" : ",[\"", name, "\"");
  for (const TextPart& part : parts) part.appendTo(command += ',');
  json_ += command + "]";
}

void Commands::createProgram(int32_t program, const wgsl::Translation& translation) {
  std::string sources;
  for (const std::string& source : translation.sources) sources += text(sources.empty() ? "" : ",", jsonString(source));
  std::string dispatches;
  for (const wgsl::Dispatch& dispatch : translation.dispatches) {
    dispatches += text(dispatches.empty() ? "{" : ",{", "\"source\":", dispatch.source,
                       ",\"workgroups\":", numbersOf(dispatch.workgroups), ",\"buffers\":", numbersOf(dispatch.buffers),
                       ",\"parameters\":", numbersOf(dispatch.parameters),
                       ",\"writesStatus\":", dispatch.writesStatus ? "true}" : "false}");
  }
  add("program", program, text("[", sources, "]"), text("[", dispatches, "]"));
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

std::string Commands::take() {
  std::string all = text("[", json_, "]");
  json_ = {};
  takenSources_ = std::exchange(sources_, {});
  ++batch_;
  return all;
}

}  // namespace gradlet::gpu
