#include "compile/layout.h"

#include <algorithm>

namespace gradlet::compile {
namespace {

Walk loop(int64_t size, int64_t stride) {
  if (size == 1) return {};
  return {{static_cast<Index>(size), static_cast<Index>(stride)}};
}

Index strideOf(const Walk& axis) { return axis.empty() ? 0 : axis[0].stride; }

}  // namespace

Layout Layout::dense(TaskId task, const Shape& shape) {
  Layout layout{.task = task, .axes = std::vector<Walk>(shape.size())};
  int64_t stride = 1;
  for (size_t axis = shape.size(); axis-- > 0; stride *= shape[axis]) layout.axes[axis] = loop(shape[axis], stride);
  return layout;
}

Walk Layout::walk(size_t begin, size_t end) const {
  Walk merged;
  for (size_t axis = begin; axis < end; ++axis) {
    for (const plan::Dimension& next : axes[axis]) {
      if (!merged.empty() && merged.back().stride == int64_t{next.size} * next.stride) {
        merged.back() = {merged.back().size * next.size, next.stride};
      } else {
        merged.push_back(next);
      }
    }
  }
  return merged;
}

bool Layout::isDense() const {
  const Walk all = walk();
  return all.empty() || (all.size() == 1 && all[0].stride == 1);
}

bool Layout::isPlain() const {
  return std::ranges::all_of(axes, [](const Walk& axis) { return axis.size() <= 1; });
}

std::optional<Layout> Layout::reshaped(const Shape& shape) const {
  Walk rest = walk();
  Layout result{task, offset, std::vector<Walk>(shape.size())};
  for (size_t axis = shape.size(); axis-- > 0;) {
    Walk& loops = result.axes[axis];
    for (auto wanted = static_cast<Index>(shape[axis]); wanted > 1;) {
      plan::Dimension& innermost = rest.back();
      const Index taken = std::min(wanted, innermost.size);
      if (wanted % taken != 0 || innermost.size % taken != 0) return std::nullopt;
      loops.insert(loops.begin(), {taken, innermost.stride});
      wanted /= taken;
      if (taken == innermost.size) {
        rest.pop_back();
      } else {
        innermost = {innermost.size / taken, innermost.stride * taken};
      }
    }
  }
  return result;
}

Layout Layout::transposed(const Ints& order) const {
  Layout result{task, offset, {}};
  for (const int64_t axis : order) result.axes.push_back(axes[axis]);
  return result;
}

Layout Layout::broadcast(const Shape& shape) const {
  Layout result = *this;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    if (axes[axis].empty()) result.axes[axis] = loop(shape[axis], 0);
  }
  return result;
}

Layout Layout::sliced(const Ints& starts, const Ints& steps, const Shape& shape) const {
  Layout result{task, offset, {}};
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    result.offset += static_cast<Index>(starts[axis]) * strideOf(axes[axis]);
    result.axes.push_back(loop(shape[axis], steps[axis] * strideOf(axes[axis])));
  }
  return result;
}

Layout Layout::windowed(const Ints& strides, const Ints& dilations, const Shape& shape) const {
  Layout result{task, offset, {axes.front()}};
  for (const Ints* steps : {&strides, &dilations}) {
    for (size_t axis = 0; axis < steps->size(); ++axis) {
      result.axes.push_back(loop(shape[result.axes.size()], (*steps)[axis] * strideOf(axes[axis + 1])));
    }
  }
  result.axes.push_back(axes.back());
  return result;
}

}  // namespace gradlet::compile
