#include "capi/boundary.h"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <mutex>
#include <stdexcept>
#include <unordered_map>
#include <utility>

#include "base/detailed_error.h"
#include "gradlet/gradlet.h"

namespace gradlet::capi {
namespace {

struct LastError {
  ErrorCode code = ErrorCode::Ok;
  const char* message = nullptr;
  std::string storage;
  std::string details;
};

LastError& lastError() {
  thread_local LastError error;
  return error;
}

struct Registry {
  std::mutex mutex;
  std::unordered_map<const void*, const std::string_view*> kinds;
  /// The memory of the latest released handles is held back, or the next handle would get a stale one's address.
  std::array<void*, 256> retired{};
  size_t retiredCount = 0;
};

Registry& registry() {
  // Never destroyed, so that handles may be released while the program exits.
  alignas(Registry) static std::array<std::byte, sizeof(Registry)> storage;
  static auto* const kRegistry = new (storage.data()) Registry();
  return *kRegistry;
}

void record(ErrorCode code, const char* message) {
  LastError& error = lastError();
  error.storage = message;
  error.code = code;
  error.message = error.storage.c_str();
}

}  // namespace

int guarded(FunctionRef<void()> call) noexcept {
  LastError& error = lastError();
  error.code = ErrorCode::Ok;
  error.message = nullptr;
  // Unlike clear(), this gives the memory back.
  std::string().swap(error.details);
  try {
    try {
      call();
    } catch (const DetailedError& failure) {
      record(failure.code(), failure.what());
      error.details = failure.details().text();
    } catch (const Error& failure) {
      record(failure.code(), failure.what());
    } catch (const std::bad_alloc&) {
      throw;
    } catch (const std::length_error&) {
      throw;
    } catch (const std::exception& failure) {
      record(ErrorCode::RuntimeException, text("An unexpected error occurred: ", failure.what()).c_str());
    }
  } catch (...) {
    error.code = ErrorCode::RuntimeException;
    error.message = "The engine ran out of memory. Try a smaller batch or model, or release other sessions.";
  }
  return static_cast<int>(error.code);
}

Handle::Handle(const std::string_view* kind) {
  const std::scoped_lock lock(registry().mutex);
  registry().kinds[this] = kind;
}

Handle::~Handle() {
  const std::scoped_lock lock(registry().mutex);
  registry().kinds.erase(this);
}

void* Handle::operator new(size_t size) { return ::operator new(size); }

void Handle::operator delete(void* memory) noexcept {
  Registry& all = registry();
  const std::scoped_lock lock(all.mutex);
  ::operator delete(std::exchange(all.retired[all.retiredCount++ % all.retired.size()], memory));
}

bool Handle::isLive(const void* handle, const std::string_view* kind) {
  const std::scoped_lock lock(registry().mutex);
  const auto found = registry().kinds.find(handle);
  return found != registry().kinds.end() && found->second == kind;
}

void* allocateForCaller(size_t size) {
  void* block = std::malloc(std::max<size_t>(size, 1));
  if (block == nullptr) throw std::bad_alloc();
  return block;
}

char* copyForCaller(std::string_view string) {
  auto* copy = static_cast<char*>(allocateForCaller(string.size() + 1));
  *std::ranges::copy(string, copy).out = '\0';
  return copy;
}

}  // namespace gradlet::capi

void OrtGetLastError(int* code, const char** message) {
  if (code != nullptr) *code = static_cast<int>(gradlet::capi::lastError().code);
  if (message != nullptr) *message = gradlet::capi::lastError().message;
}

const char* GradletGetLastErrorDetails(void) {
  const std::string& details = gradlet::capi::lastError().details;
  return details.empty() ? "{}" : details.c_str();
}

void OrtFree(void* block) {
  gradlet::capi::guarded([block] { std::free(block); });
}
