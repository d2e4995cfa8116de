#include "compile/arena.h"

#include <algorithm>

#include "base/shape.h"

namespace gradlet::compile {
namespace {

constexpr uint64_t kCacheLine = 64;

}  // namespace

uint64_t Arena::allocate(uint64_t size) {
  size = roundUp(size, kCacheLine);
  peak_ = std::max(peak_, used_ += size);
  auto best = gaps_.end();
  for (auto gap = gaps_.begin(); gap != gaps_.end(); ++gap) {
    const uint64_t room = gap->end - gap->begin;
    if (room >= size && (best == gaps_.end() || room < best->end - best->begin)) best = gap;
  }
  if (best == gaps_.end()) {
    if (gaps_.empty() || gaps_.back().end != size_) gaps_.push_back({size_, size_});
    best = gaps_.end() - 1;
    size_ = best->end = best->begin + size;
  }
  const uint64_t offset = best->begin;
  best->begin += size;
  if (best->begin == best->end) gaps_.erase(best);
  return offset;
}

void Arena::release(uint64_t offset, uint64_t size) {
  Gap freed{offset, offset + roundUp(size, kCacheLine)};
  used_ -= freed.end - freed.begin;
  auto next = std::ranges::lower_bound(gaps_, offset, {}, &Gap::begin);
  if (next != gaps_.end() && next->begin == freed.end) {
    freed.end = next->end;
    next = gaps_.erase(next);
  }
  if (next != gaps_.begin() && (next - 1)->end == freed.begin) {
    (next - 1)->end = freed.end;
  } else {
    gaps_.insert(next, freed);
  }
}

}  // namespace gradlet::compile
