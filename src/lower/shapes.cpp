// Operators that rearrange elements without looking at them.
#include <algorithm>

#include "lower/families.h"

namespace gradlet::lower {
namespace {

using namespace ir;

void Reshape(const NodeContext& node) {
  const Value x = node.input(0);
  const Ints asked = node.intsInput(1);
  Shape shape = asked;
  int64_t* inferred = nullptr;
  for (int64_t axis = 0; axis < std::ssize(shape); ++axis) {
    if (shape[axis] == 0 && !node.flag("allowzero")) shape[axis] = x.size(axis);
    if (shape[axis] == -1 && inferred == nullptr) *(inferred = &shape[axis]) = 1;
  }
  if (inferred != nullptr) {
    const int64_t rest = elementCount(shape);
    require(rest > 0 && x.size() % rest == 0, "cannot reshape ", x.shape(), " to ", asked);
    *inferred = x.size() / rest;
  }
  node.setOutput(reshape(x, shape));
}

void Flatten(const NodeContext& node) {
  const Value x = node.input(0);
  int64_t axis = node.integer("axis", 1);
  if (axis != x.rank()) axis = normalizeAxis(axis, x.rank());
  node.setOutput(reshape(x, {elementCount(x.shape(), 0, axis), elementCount(x.shape(), axis, x.rank())}));
}

void Squeeze(const NodeContext& node) {
  const Value x = node.input(0);
  const Ints axes = normalizeAxes(node.intsFrom(1, "axes"), x.rank());
  Shape shape = withoutAxes(x.shape(), axes);
  require(elementCount(permuted(x.shape(), axes)) == 1, "the axes ", axes, " do not all have size 1");
  if (axes.empty()) std::erase(shape, 1);
  node.setOutput(reshape(x, shape));
}

void Unsqueeze(const NodeContext& node) {
  const Value x = node.input(0);
  const Ints axes = node.intsFrom(1, "axes");
  Shape shape = x.shape();
  for (const int64_t axis : normalizeAxes(axes, x.rank() + std::ssize(axes))) shape.insert(shape.begin() + axis, 1);
  node.setOutput(reshape(x, shape));
}

void Transpose(const NodeContext& node) {
  Ints reversed = range(0, node.input(0).rank());
  std::ranges::reverse(reversed);
  node.setOutput(transpose(node.input(0), node.ints("perm", reversed)));
}

void Expand(const NodeContext& node) {
  node.setOutput(broadcast(node.input(0), broadcastShapes(node.input(0).shape(), node.intsInput(1))));
}

void Tile(const NodeContext& node) {
  const Value x = node.input(0);
  const Ints repeats = node.intsInput(1);
  require(std::ssize(repeats) == x.rank(), "the repeats ", repeats, " do not have one entry per axis");
  Shape single;
  Shape repeated;
  Shape merged;
  for (int64_t axis = 0; axis < x.rank(); ++axis) {
    const Shape pair{repeats[axis], x.size(axis)};
    single = joined(single, {1, x.size(axis)});
    repeated = joined(repeated, pair);
    merged.push_back(elementCount(pair));
  }
  node.setOutput(reshape(broadcast(reshape(x, single), repeated), merged));
}

int64_t blockSizeOf(const NodeContext& node) {
  const int64_t block = node.integer("blocksize");
  require(block > 0 && block < (1 << 15), "its blocksize is ", block);
  return block;
}

void DepthToSpace(const NodeContext& node) {
  const Value x = node.input(0);
  const int64_t block = blockSizeOf(node);
  const int64_t channels = x.size(1) / (block * block);
  const bool isDepthFirst = !node.chooses("mode", "CRD");
  const Shape depth = isDepthFirst ? Shape{block, block, channels} : Shape{channels, block, block};
  const Value blocks = reshape(x, joined(joined({x.size(0)}, depth), {x.size(2), x.size(3)}));
  node.setOutput(reshape(transpose(blocks, isDepthFirst ? Ints{0, 3, 4, 1, 5, 2} : Ints{0, 1, 4, 2, 5, 3}),
                         {x.size(0), channels, x.size(2) * block, x.size(3) * block}));
}

void SpaceToDepth(const NodeContext& node) {
  const Value x = node.input(0);
  const int64_t block = blockSizeOf(node);
  const int64_t height = x.size(2) / block;
  const int64_t width = x.size(3) / block;
  const Value blocks = reshape(x, {x.size(0), x.size(1), height, block, width, block});
  const Ints order = node.chooses("mode", "CRD") ? Ints{0, 1, 3, 5, 2, 4} : Ints{0, 3, 5, 1, 2, 4};
  node.setOutput(reshape(transpose(blocks, order), {x.size(0), x.size(1) * block * block, height, width}));
}

void Concat(const NodeContext& node) {
  // As in ONNX Runtime, an empty part may have any shape: PyTorch starts a cache from one of shape [0].
  Values parts = node.inputs();
  std::erase_if(parts, [](Value part) { return part.size() == 0; });
  node.setOutput(concat(parts.empty() ? node.inputs() : parts, node.integer("axis")));
}

}  // namespace

void lowerSplit(const NodeContext& node) {
  const Value x = node.input(0);
  const int64_t axis = node.integer("axis", 0);
  const int64_t parts = std::ssize(node.node().outputs);
  require(node.integer("num_outputs", parts) == parts, "its num_outputs is not the number of its outputs");
  Ints sizes = node.intsFrom(1, "split");
  if (sizes.empty()) {
    sizes.assign(parts, divideRoundingUp(x.size(axis), parts));
    sizes.back() = x.size(axis) - sizes[0] * (parts - 1);
  }
  int64_t start = 0;
  for (size_t i = 0; i < sizes.size(); start += sizes[i++]) node.setOutput(i, sliceAxis(x, axis, start, sizes[i]));
  require(std::ssize(sizes) == parts && start == x.size(axis), "cannot split ", x.size(axis), " elements into ", parts,
          " parts of sizes ", sizes);
}

Operators shapeOperators() {
  static constexpr Operator kOperators[] = {
      {"Concat", Concat, "inputs...", "axis"},
      {"DepthToSpace", DepthToSpace, "input", "blocksize mode=DCR|CRD"},
      {"Expand", Expand, "input (shape)"},
      {"Flatten", Flatten, "input", "axis"},
      {"Reshape", Reshape, "data (shape)", "allowzero"},
      {"SpaceToDepth", SpaceToDepth, "input", "blocksize mode=DCR|CRD"},
      {"Split", lowerSplit, "input (split) -> outputs...", "axis num_outputs split"},
      {"Squeeze", Squeeze, "data (axes)", "axes"},
      {"Tile", Tile, "input (repeats)"},
      {"Transpose", Transpose, "data", "perm"},
      {"Unsqueeze", Unsqueeze, "data (axes)", "axes"},
  };
  return kOperators;
}

}  // namespace gradlet::lower
