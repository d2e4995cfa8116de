#include "allocations.h"

#include <algorithm>
#include <cstdlib>
#include <new>

gradlet::testing::Allocations& gradlet::testing::allocations() {
  static Allocations counts;
  return counts;
}

namespace {

void* allocate(size_t size, size_t alignment) noexcept {
  gradlet::testing::Allocations& counts = gradlet::testing::allocations();
  const size_t number = counts.made++;
  void* memory = nullptr;
  if (number >= counts.firstFailing && number <= counts.lastFailing) return nullptr;
  if (posix_memalign(&memory, alignment, std::max<size_t>(size, 1)) != 0) return nullptr;
  ++counts.live;
  return memory;
}

}  // namespace

void* operator new(size_t size, std::align_val_t alignment) {
  if (void* memory = allocate(size, static_cast<size_t>(alignment))) return memory;
  throw std::bad_alloc();
}
void* operator new(size_t size) { return operator new(size, std::align_val_t{16}); }
void* operator new(size_t size, const std::nothrow_t& /*tag*/) noexcept { return allocate(size, 16); }

void operator delete(void* memory) noexcept {
  if (memory != nullptr) --gradlet::testing::allocations().live;
  std::free(memory);
}
void operator delete(void* memory, size_t /*size*/) noexcept { operator delete(memory); }
void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept { operator delete(memory); }
void operator delete(void* memory, size_t /*size*/, std::align_val_t /*alignment*/) noexcept {
  operator delete(memory);
}
