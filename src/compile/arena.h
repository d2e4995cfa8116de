// Hands out ranges of one block of memory at compile time, best fit first.
#pragma once

#include <cstdint>
#include <vector>

namespace gradlet::compile {

class Arena {
 public:
  /// No range lies across a multiple of `largest`.
  explicit Arena(uint64_t largest) : largest_(largest) {}

  uint64_t allocate(uint64_t size);
  void release(uint64_t offset, uint64_t size);
  /// The size that the block must have.
  uint64_t size() const { return size_; }
  /// The most that was in use at once.
  uint64_t peak() const { return peak_; }

 private:
  struct Gap {
    uint64_t begin;
    uint64_t end;
  };

  uint64_t largest_;
  std::vector<Gap> gaps_;  // ascending, and never adjacent
  uint64_t size_ = 0;
  uint64_t used_ = 0;
  uint64_t peak_ = 0;
};

}  // namespace gradlet::compile
