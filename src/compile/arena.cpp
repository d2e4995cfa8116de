#include "compile/arena.h"

#include <algorithm>

#include "base/error.h"
#include "base/shape.h"

namespace gradlet::compile {
namespace {

constexpr uint64_t kCacheLine = 64;

}  // namespace

uint64_t Arena::allocate(uint64_t size) {
  if (size > largest_) {
    fail(ErrorCode::RuntimeException, "A value takes ", size, " bytes, but the GPU's buffers hold at most ", largest_,
         ". Try a smaller batch.");
  }
  size = roundUp(size, kCacheLine);
  peak_ = std::max(peak_, used_ += size);
  const auto startIn = [&](const Gap& gap) {
    return gap.begin % largest_ + size > largest_ ? roundUp(gap.begin, largest_) : gap.begin;
  };
  auto best = gaps_.end();
  for (auto gap = gaps_.begin(); gap != gaps_.end(); ++gap) {
    const uint64_t room = gap->end - gap->begin;
    if (room >= size && (best == gaps_.end() || room < best->end - best->begin) && startIn(*gap) + size <= gap->end)
      best = gap;
  }
  if (best == gaps_.end()) {
    if (gaps_.empty() || gaps_.back().end != size_) gaps_.push_back({size_, size_});
    best = gaps_.end() - 1;
    size_ = best->end = startIn(*best) + size;
  }
  const uint64_t offset = startIn(*best);
  if (offset > best->begin) best = gaps_.insert(best, {best->begin, offset}) + 1;
  best->begin = offset + size;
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
