// Einsum and Det.
#include <algorithm>

#include "lower/families.h"

namespace gradlet::lower {
namespace {

using namespace ir;

/// A tensor with a label for each axis. Labels are letters, or negative numbers for the axes under an ellipsis.
struct Labelled {
  Value value;
  Ints labels;

  bool has(int64_t label) const { return std::ranges::count(labels, label) > 0; }
  int64_t axisOf(int64_t label) const { return std::ranges::find(labels, label) - labels.begin(); }

  Value arranged(const Ints& order) const {
    Ints axes;
    for (const int64_t label : order) axes.push_back(axisOf(label));
    return transpose(value, axes);
  }

  void drop(int64_t axis, Value reduced) {
    value = withoutAxis(reduced, axis);
    labels.erase(labels.begin() + axis);
  }
};

/// `hidden` is the number of axes that an ellipsis stands for.
Ints labelsOf(std::string_view term, int64_t hidden) {
  Ints labels;
  for (size_t i = 0; i < term.size(); ++i) {
    if (term.substr(i).starts_with("...")) {
      labels = joined(labels, range(-hidden, 0));
      i += 2;
    } else {
      const char letter = lowercase(term.substr(i, 1))[0];
      require(letter >= 'a' && letter <= 'z', "its equation cannot be read");
      labels.push_back(term[i]);
    }
  }
  return labels;
}

/// Takes diagonals where a label repeats.
void mergeRepeats(Labelled& x) {
  for (int64_t axis = std::ssize(x.labels); axis-- > 0;) {
    const int64_t first = x.axisOf(x.labels[axis]);
    if (first == axis) continue;
    require(x.value.size(first) == x.value.size(axis), "a repeated label stands for two sizes");
    const auto along = [&](int64_t own) {
      return iota(x.value.builder(), DType::Int64, x.value.size(own), own, x.value.rank());
    };
    x.drop(axis, sum(select(equal(along(first), along(axis)), x.value, 0), {axis}));
  }
}

/// Sums over the labels that are not `needed`.
void keepOnly(Labelled& x, const Ints& needed) {
  for (int64_t axis = std::ssize(x.labels); axis-- > 0;) {
    if (std::ranges::count(needed, x.labels[axis]) == 0) x.drop(axis, sum(x.value, {axis}));
  }
}

/// One batched matrix product, which sums over the shared labels that are not `needed`.
Labelled contract(Labelled a, Labelled b, const Ints& needed, const std::map<int64_t, int64_t>& sizes) {
  keepOnly(a, joined(needed, b.labels));
  keepOnly(b, joined(needed, a.labels));
  Ints batch;
  Ints rows;
  Ints depth;
  Ints columns = b.labels;
  for (const int64_t label : a.labels)
    (!b.has(label) ? rows : std::ranges::count(needed, label) > 0 ? batch : depth).push_back(label);
  std::erase_if(columns, [&](int64_t label) { return a.has(label); });
  const auto shapeOf = [&](Ints labels) {
    for (int64_t& label : labels) label = sizes.at(label);
    return labels;
  };
  const auto matrices = [&](const Labelled& x, const Ints& first, const Ints& second) {
    const Ints order = joined(joined(batch, first), second);
    return reshape(broadcast(x.arranged(order), shapeOf(order)),
                   joined(shapeOf(batch), {elementCount(shapeOf(first)), elementCount(shapeOf(second))}));
  };
  const Value left = matrices(a, rows, depth);
  const Value right = matrices(b, depth, columns);
  const Ints labels = joined(joined(batch, rows), columns);
  return {reshape(depth.empty() ? left * right : matmul(left, right), shapeOf(labels)), labels};
}

void Einsum(const NodeContext& node) {
  require(node.attribute("equation").strings.size() == 1, "it has no equation");
  std::string equation = node.attribute("equation").strings[0];
  std::erase(equation, ' ');
  const size_t arrow = equation.find("->");
  std::string terms = equation.substr(0, arrow) + ",";

  std::vector<Labelled> operands;
  std::map<int64_t, int64_t> sizes;
  Ints allLabels;
  for (const Value input : node.inputs()) {
    require(!terms.empty(), "its equation has too few terms");
    const std::string term = terms.substr(0, terms.find(','));
    terms.erase(0, term.size() + 1);
    Labelled& x = operands.emplace_back(
        Labelled{input, labelsOf(term, std::max<int64_t>(input.rank() - std::ssize(labelsOf(term, 0)), 0))});
    require(std::ssize(x.labels) == input.rank(), "the term '", term, "' does not fit the shape ", input.shape());
    for (int64_t axis = 0; axis < input.rank(); ++axis) {
      int64_t& size = sizes.emplace(x.labels[axis], 1).first->second;
      size = broadcastShapes({size}, {input.size(axis)})[0];
    }
    allLabels = joined(allLabels, x.labels);
    mergeRepeats(x);
  }
  require(terms.empty(), "its equation has too many terms");

  Ints wanted;
  for (const auto& [label, size] : sizes) {
    if (label < 0 || (arrow == std::string::npos && std::ranges::count(allLabels, label) == 1)) wanted.push_back(label);
  }
  if (arrow != std::string::npos) wanted = labelsOf(equation.substr(arrow + 2), std::ssize(wanted));
  Labelled result = operands[0];
  for (size_t next = 1; next < operands.size(); ++next) {
    Ints needed = wanted;
    for (size_t later = next + 1; later < operands.size(); ++later) needed = joined(needed, operands[later].labels);
    result = contract(result, operands[next], needed, sizes);
  }
  keepOnly(result, wanted);
  require(result.labels.size() == wanted.size(), "its equation's result has a label that is repeated or new");
  node.setOutput(result.arranged(wanted));
}

/// Swaps the column with the largest element to the front. Returns that, and the sign that it gives the determinant.
std::pair<Value, Value> withLargestColumnFirst(Value x) {
  const Value chosen = argReduce(ScalarOp::Max, reduce(ScalarOp::Max, abs(x), {-2}), -1);
  const Value isChosen = equal(iota(x.builder(), DType::Int64, x.size(-1), -1, x.rank()), chosen);
  const Value others = sliceAxis(select(isChosen, sliceAxis(x, -1, 0, 1), x), -1, 1, x.size(-1) - 1);
  return {concat({sum(select(isChosen, x, 0), {-1}), others}, -1), select(equal(chosen, 0), scalarLike(x, 1), -1)};
}

/// Gaussian elimination with full pivoting. Pivots of 0 then come last, so a singular matrix has its right gradient.
void Det(const NodeContext& node) {
  Value x = widened(node.input(0));
  require(x.size(-1) == x.size(-2), "its matrices are not square");
  Value product = filled(node.builder(), x.type(), joined(sublist(x.shape(), 0, x.rank() - 2), {1, 1}), 1);
  for (int64_t size = x.size(-1); size > 0; --size) {
    const auto [swapped, sign] = withLargestColumnFirst(x);
    x = swapped;
    const Value chosen = argReduce(ScalarOp::Max, abs(sliceAxis(x, -1, 0, 1)), -2);
    const Value isChosen = equal(iota(node.builder(), DType::Int64, size, -2, x.rank()), chosen);
    const Value pivotRow = sum(select(isChosen, x, 0), {-2});
    const Value pivot = sliceAxis(pivotRow, -1, 0, 1);
    product = product * sign * select(equal(chosen, 0), pivot, -pivot);
    const Value others = sliceAxis(select(isChosen, sliceAxis(x, -2, 0, 1), x), -2, 1, size - 1);
    const Value factors = sliceAxis(others, -1, 0, 1) / select(equal(pivot, 0), 1, pivot);
    x = sliceAxis(others - factors * pivotRow, -1, 1, size - 1);
  }
  node.setOutput(cast(reshape(product, sublist(x.shape(), 0, x.rank() - 2)), node.input(0).type()));
}

}  // namespace

Operators algebraOperators() {
  static constexpr Operator kOperators[] = {
      {"Det", Det, "X"},
      {"Einsum", Einsum, "Inputs...", "equation"},
  };
  return kOperators;
}

}  // namespace gradlet::lower
