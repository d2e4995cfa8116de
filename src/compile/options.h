// What the compiler needs to know of a session and its back end.
#pragma once

#include <cstdint>

namespace gradlet::compile {

struct Options {
  /// Off, every primitive is a step of its own and no buffer is updated in place.
  bool fuse = true;
  /// No value lies across a multiple of this in the arena, so that the arena can be several buffers.
  uint64_t largestBuffer = uint64_t{1} << 62;
  /// The most parts that a long sum is split into.
  int64_t sumParts = 32;
  /// The width of the panels that products pack their right operand in. 0 if the back end packs nothing.
  int64_t panelColumns = 0;
  /// The bytes that a plan's arena should fit in, by computing values again. 0 leaves that to the compiler.
  uint64_t memoryLimit = 0;
};

}  // namespace gradlet::compile
