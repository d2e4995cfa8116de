// Where the elements of a view lie within the dense result of a task.
#pragma once

#include <optional>

#include "plan/plan.h"

namespace gradlet::compile {

using plan::Index;
using plan::Walk;
using TaskId = int32_t;

/// Each axis is a walk, not a single stride, so most reshapes of strided views need no copy.
struct Layout {
  TaskId task = -1;
  Index offset = 0;
  std::vector<Walk> axes;

  static Layout dense(TaskId task, const Shape& shape);

  /// Axes [begin, end) as one walk, with as few loops as possible.
  Walk walk(size_t begin, size_t end) const;
  Walk walk() const { return walk(0, axes.size()); }
  /// Whether it visits consecutive elements.
  bool isDense() const;
  /// Whether each axis has a single stride, as `sliced` and `windowed` need.
  bool isPlain() const;

  /// Empty if an axis of `shape` would end in the middle of a loop.
  std::optional<Layout> reshaped(const Shape& shape) const;
  Layout transposed(const Ints& order) const;
  Layout broadcast(const Shape& shape) const;
  Layout sliced(const Ints& starts, const Ints& steps, const Shape& shape) const;
  /// See ir::Op::Window.
  Layout windowed(const Ints& strides, const Ints& dilations, const Shape& shape) const;
};

}  // namespace gradlet::compile
