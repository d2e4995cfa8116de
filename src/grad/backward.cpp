#include "grad/backward.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "grad/rules.h"
#include "ir/ops.h"

namespace gradlet::grad {
namespace {

using namespace ir;

/// A composite's first input is its decomposition, which its rule replaces.
size_t firstDifferentiableInput(const Node& node) {
  if (node.op == Op::StopGradient) return node.inputs.size();
  return node.op == Op::Composite ? 1 : 0;
}

/// Whether the boxes around two pieces are apart along some axis.
bool areApart(const Piece& a, const Piece& b) {
  const auto isBelow = [](const Piece& low, const Piece& high, size_t axis) {
    const auto last = [&](const Piece& piece) {
      return piece.region.starts[axis] + (piece.value.shape()[axis] - 1) * piece.region.steps[axis];
    };
    return std::max(low.region.starts[axis], last(low)) < std::min(high.region.starts[axis], last(high));
  };
  for (size_t axis = 0; axis < a.region.starts.size(); ++axis) {
    if (isBelow(a, b, axis) || isBelow(b, a, axis)) return true;
  }
  return false;
}

Value untransposed(Value x) { return x.op() == Op::Transpose ? x.input(0) : x; }

/// Whether it is a product whose operands are smaller than its result, as for one step of a recurrent layer.
bool isShallowProduct(Value term) {
  constexpr int64_t kMostDepth = 64;
  const Value product = untransposed(term);
  return product.op() == Op::MatMul && product.rank() == 2 && product.node().block == 0 &&
         product.input(0).size(1) <= kMostDepth && product.input(0).size() + product.input(1).size() < product.size();
}

/// The sum of products is one product of their joined operands, which passes over the result only once.
Value sumOfProducts(const Values& terms) {
  Values lefts;
  Values rights;
  for (const Value term : terms) {
    lefts.push_back(untransposed(term).input(0));
    rights.push_back(untransposed(term).input(1));
  }
  return transpose(matmul(concat(lefts, 1), concat(rights, 0)), orderOf(terms[0]));
}

/// The gradient of one value while it is being collected.
class Adjoint {
 public:
  void add(Value term) {
    // Joining all would keep every operand in memory until the end.
    constexpr size_t kMostJoined = 12;
    const bool isShallow = isShallowProduct(term);
    if (!products_.empty() && (!isShallow || term.op() != products_[0].op() || products_.size() == kMostJoined))
      joinProducts();
    if (products_.empty()) beforeProducts_ = sum_;
    if (isShallow) products_.push_back(term);
    sum_ = sum_ ? sum_ + term : term;
  }

  /// The gradients of a value's slices are assembled together. Padding each with zeros and adding them
  /// would take time in the square of their number, as for the steps of a sequence.
  bool addIfApart(const Piece& piece) {
    if (!std::ranges::all_of(pieces_, [&](const Piece& other) { return areApart(piece, other); })) return false;
    pieces_.push_back(piece);
    return true;
  }

  /// What has been added so far.
  std::vector<Value*> terms() {
    joinProducts();
    std::vector<Value*> all;
    if (sum_) all.push_back(&sum_);
    for (Piece& piece : pieces_) all.push_back(&piece.value);
    return all;
  }

  /// Empty if nothing was added.
  Value finish(Value of) {
    if (!pieces_.empty()) add(assemble(of.shape(), std::exchange(pieces_, {}), scalarLike(of, 0)));
    joinProducts();
    return sum_;
  }

 private:
  /// Puts one product in the place of the latest terms.
  void joinProducts() {
    // For a few, copying the operands costs more than it saves.
    constexpr size_t kLeastJoined = 8;
    if (products_.size() >= kLeastJoined)
      sum_ = beforeProducts_ ? beforeProducts_ + sumOfProducts(products_) : sumOfProducts(products_);
    products_.clear();
  }

  Value sum_;
  Value beforeProducts_;
  Values products_;
  std::vector<Piece> pieces_;
};

/// By node, from `first` on: whether it depends on a variable.
std::vector<bool> findVaryingNodes(const Graph& graph, const Values& variables, NodeId first) {
  std::vector<bool> varies(graph.nodes.size() - first);
  for (const Value variable : variables) varies[variable.id() - first] = true;
  for (size_t id = first; id < graph.nodes.size(); ++id) {
    const Node& node = graph.nodes[id];
    for (size_t i = firstDifferentiableInput(node); i < node.inputs.size(); ++i) {
      if (isFloat(node.type) && node.inputs[i] >= first && varies[node.inputs[i] - first]) varies[id - first] = true;
    }
  }
  return varies;
}

bool isProduct(const Node& node) {
  return node.op == Op::MatMul || node.composite == Composite::Convolution ||
         node.composite == Composite::TransposedConvolution;
}

/// Multiplies the gradients so far by the power of two that brings the largest to between 16 and 32, and returns it.
/// float16 then has room for gradients that are 2,000 times larger, and keeps all digits of those 250,000 times
/// smaller.
Value scaleForHalves(std::span<Adjoint> adjoints, Builder& builder) {
  constexpr double kMostScale = 0x1p24;
  Value peak = builder.scalar(DType::Float32, 16 / kMostScale);
  for (Adjoint& adjoint : adjoints) {
    for (const Value* term : adjoint.terms())
      peak =
          maximum(peak, reshape(reduce(ScalarOp::Max, abs(cast(*term, DType::Float32)), range(0, term->rank())), {}));
  }
  const Value exponent = map(ScalarOp::BitAnd, reinterpret(minimum(peak, 16 * kMostScale), DType::Uint32), 0x7f800000);
  const Value scale = 16 / reinterpret(exponent, DType::Float32);
  for (Adjoint& adjoint : adjoints) {
    for (Value* term : adjoint.terms()) *term = *term * cast(scale, term->type());
  }
  return scale;
}

}  // namespace

Values pullBack(const Values& outputs, const Values& seeds, const Values& variables, Scaling scaling) {
  if (variables.empty()) return {};
  Builder& builder = variables[0].builder();
  const NodeId first = std::ranges::min(variables, {}, &Value::id).id();
  const std::vector<bool> varies = findVaryingNodes(builder.graph(), variables, first);
  const auto isVarying = [&](NodeId id) { return id >= first && varies[id - first]; };
  std::vector<Adjoint> adjoints(varies.size());
  for (size_t i = 0; i < outputs.size(); ++i) {
    require(seeds[i].type() == outputs[i].type() && seeds[i].shape() == outputs[i].shape(), "expected a gradient of ",
            outputs[i].type(), outputs[i].shape(), ", but found ", seeds[i].type(), seeds[i].shape());
    if (isVarying(outputs[i].id())) adjoints[outputs[i].id() - first].add(seeds[i]);
  }

  const int32_t origin = builder.origin();
  Value scale;
  for (auto id = static_cast<NodeId>(first + varies.size()); id-- > first;) {
    const Value output(&builder, id);
    const Node& node = output.node();
    builder.setOrigin(origin >= 0 ? origin : node.origin);
    if (scaling == Scaling::ForHalves && !scale && isProduct(node) && !adjoints[id - first].terms().empty())
      scale = scaleForHalves(adjoints, builder);
    const Value gradient = adjoints[id - first].finish(output);
    // Only a variable's is needed again.
    if (node.op != Op::Input && node.op != Op::StopGradient) adjoints[id - first] = {};
    // Weights tend to be the later inputs. Taking them first frees the activation that they need sooner.
    for (size_t i = node.inputs.size(); gradient && i-- > firstDifferentiableInput(node);) {
      if (!isVarying(node.inputs[i])) continue;
      Adjoint& adjoint = adjoints[node.inputs[i] - first];
      if (node.op == Op::Slice && adjoint.addIfApart({gradient, node.region})) continue;
      if (const Value term = inputGradient(output, gradient, i)) adjoint.add(term);
    }
  }
  builder.setOrigin(origin);

  Values results;
  for (const Value variable : variables) {
    const Value gradient = adjoints[variable.id() - first].finish(variable);
    results.push_back(gradient ? gradient : zerosLike(variable));
    if (gradient && scale) results.back() = gradient / cast(scale, gradient.type());
  }
  return results;
}

Values gradients(Value loss, const Values& variables, Scaling scaling) {
  return pullBack({loss}, {filled(loss.builder(), loss.type(), loss.shape(), 1)}, variables, scaling);
}

Value isolated(Value x, int64_t role) {
  return x.builder().add({.op = Op::StopGradient,
                          .type = x.type(),
                          .shape = x.shape(),
                          .inputs = {x.id()},
                          .use = static_cast<int32_t>(role),
                          .layoutSource = x.node().layoutSource});
}

}  // namespace gradlet::grad
