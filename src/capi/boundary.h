// What every call of the C ABI needs: exceptions become error codes here, and handles are checked.
#pragma once

#include "base/error.h"
#include "base/function_ref.h"

namespace gradlet::capi {

/// Runs `call`, records the outcome as the last error, and returns its code.
int guarded(FunctionRef<void()> call) noexcept;

/// The same for a call that returns a pointer, which is null on failure.
template <class Call>
auto guardedPointer(const Call& call) noexcept {
  decltype(call()) result = nullptr;
  guarded([&] { result = call(); });
  return result;
}

/// The base of everything that the ABI hands out. A pointer is looked up among the live handles before it
/// is followed, so a stale one gets an error instead of undefined behaviour.
class Handle {
 public:
  /// `kind` is the address of the derived type's kKind.
  explicit Handle(const std::string_view* kind);
  Handle(const Handle&) = delete;
  Handle& operator=(const Handle&) = delete;
  ~Handle();

  static void* operator new(size_t size);
  static void operator delete(void* memory) noexcept;

  static bool isLive(const void* handle, const std::string_view* kind);
};

template <class Derived>
struct HandleOf : Handle {
 private:
  HandleOf() : Handle(&Derived::kKind) {}
  friend Derived;
};

template <class T>
T& checked(T* handle) {
  require(Handle::isLive(handle, &T::kKind), "Expected a ", T::kKind, ", but the handle is ",
          handle == nullptr ? "null." : "released or of another kind.");
  return *handle;
}

template <class T>
void release(T* handle) noexcept {
  if (Handle::isLive(handle, &T::kKind)) delete handle;
}

template <class T>
T& required(T* pointer, std::string_view what) {
  require(pointer != nullptr, "The ", what, " must not be null.");
  return *pointer;
}

template <class T>
std::span<T> arrayOf(T* first, size_t count, std::string_view what) {
  return {count == 0 ? first : &required(first, what), count};
}

inline std::string_view textOf(const char* string, std::string_view what) { return &required(string, what); }

inline std::span<const std::byte> fileOf(const void* data, size_t length) {
  return arrayOf(static_cast<const std::byte*>(data), length, "file's data");
}

/// Memory that the caller frees with OrtFree.
void* allocateForCaller(size_t size);
char* copyForCaller(std::string_view string);

template <class List>
const auto& itemAt(const List& list, size_t index) {
  require(index < list.size(), "The index ", index, " is out of range: there are ", list.size(), " items.");
  return list[index];
}

}  // namespace gradlet::capi
