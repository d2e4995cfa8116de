#include "training/loss_term.h"

#include <algorithm>

#include "ir/ops.h"
#include "model/weights.h"
#include "train/losses.h"

namespace gradlet {
namespace {

using ir::Value;

bool isOneOf(const onnx::Node& node, std::initializer_list<std::string_view> types) {
  return std::ranges::count(types, node.opType) > 0;
}

bool isClassLoss(const onnx::Node& node) {
  return node.opType.starts_with("SoftmaxCrossEntropyLoss") || node.opType.starts_with("NegativeLogLikelihoodLoss");
}

bool isSum(const LossTerm& term) { return !term.weight; }

class TermFinder {
 public:
  TermFinder(lower::Lowering& lowering, const Scope& scope, const TrainingState& state)
      : lowering_(lowering), scope_(scope), state_(state) {}

  LossTerms termsOf(const std::string& name) {
    // Real losses have a few terms. A graph that reuses its sums could have exponentially many.
    constexpr int kMostVisits = 64;
    const Value value = scalar(name);
    const onnx::Node* node = lowering_.producerOf(name);
    LossTerms terms;
    if (node != nullptr && ++visits_ <= kMostVisits && dependsOnBatch(name)) terms = termsOf(*node, value);
    return terms.empty() ? LossTerms{meanOverExamples(value, scope_)} : terms;
  }

 private:
  Value scalar(const std::string& name) { return reshape(cast(lowering_.value(name), DType::Float32), {}); }

  bool dependsOnBatch(const std::string& name) const {
    const onnx::NameSet read = ancestryOf(lowering_.model(), std::span(&name, 1)).values;
    return std::ranges::any_of(lowering_.model().inputs, [&](const onnx::ValueInfo& input) {
      return read.contains(input.name) && state_.find(input.name) == nullptr;
    });
  }

  bool dependsOnParameters(const std::string& name) const {
    return std::ranges::any_of(dataAncestorsOf(lowering_.model(), std::span(&name, 1)),
                               [&](std::string_view read) { return state_.find(read) != nullptr; });
  }

  /// Whether something after the model's last layers may already divide by the batch's size.
  bool mayBeAveraged(const onnx::Node& sum) const {
    std::vector<const onnx::Node*> waiting{&sum};
    onnx::NameSet seen;
    while (!waiting.empty()) {
      const onnx::Node& node = *waiting.back();
      waiting.pop_back();
      if (isOneOf(node, {"ReduceMean", "Div", "Reciprocal", "Shape", "Size"}) || isClassLoss(node)) return true;
      if (std::ranges::any_of(node.inputs, [&](const std::string& input) { return state_.find(input) != nullptr; }))
        continue;
      for (const std::string& input : node.inputs) {
        const onnx::Node* producer = lowering_.producerOf(input);
        if (producer != nullptr && seen.insert(input).second) waiting.push_back(producer);
      }
    }
    return false;
  }

  LossTerms scaled(const std::string& name, ir::Operand factor) {
    LossTerms terms = termsOf(name);
    for (LossTerm& term : terms) term.value = term.value * factor;
    return terms;
  }

  LossTerms termsOfClassLoss(const onnx::Node& node, Value value) {
    const onnx::Attribute* reduction = node.findAttribute("reduction");
    if (reduction != nullptr && reduction->strings == std::vector<std::string>{"sum"}) return {{value}};
    train::ClassOptions options{.ignoreIndex = node.intAttribute("ignore_index", -1)};
    if (!node.input(2).empty()) options.classWeights = lowering_.value(node.input(2));
    // ONNX Runtime's internal forms take the ignored label as an input.
    if (!node.input(3).empty()) {
      for (const int64_t label : value.builder().demand(lowering_.value(node.input(3))).toInts())
        options.ignoreIndex = label;
    }
    const Value weight = labelWeight(lowering_.value(node.input(0)), lowering_.value(node.input(1)), options);
    return {{value, cast(weight, DType::Float32)}};
  }

  LossTerms termsOfMean(const onnx::Node& node, Value value) {
    if (lowering_.value(node.input(0)).rank() == 0) return termsOf(node.input(0));
    // A mean of means is the mean of all.
    const onnx::Node* innermost = &node;
    for (const onnx::Node* inner = &node; inner != nullptr && inner->is("ReduceMean");
         inner = lowering_.producerOf(inner->input(0)))
      innermost = inner;
    return {{value, scalarLike(value, lowering_.value(innermost->input(0)).size())}};
  }

  LossTerms termsOfQuotient(const onnx::Node& node) {
    const Value divisor = scalar(node.input(1));
    if (!dependsOnBatch(node.input(1))) {
      const LossTerms terms = scaled(node.input(0), 1.0 / divisor);
      // Tracing turns the batch's length into a constant, so a sum over a constant is likely a mean.
      return std::ranges::any_of(terms, isSum) ? LossTerms() : terms;
    }
    const onnx::Node* dividend = lowering_.producerOf(node.input(0));
    const bool dividesSum =
        (dividend != nullptr && dividend->is("ReduceSum")) || std::ranges::all_of(termsOf(node.input(0)), isSum);
    if (!dividesSum || dependsOnParameters(node.input(1))) return {};
    // A batch that is masked entirely adds nothing to the others, where 0 / 0 would spoil them.
    const Value sum = scalar(node.input(0));
    return {{sum / select(both(equal(sum, 0), equal(divisor, 0)), 1, divisor), abs(divisor)}};
  }

  /// None, if its form is not known.
  LossTerms termsOf(const onnx::Node& node, Value value) {
    if (isClassLoss(node)) return termsOfClassLoss(node, value);
    if (isOneOf(node, {"Identity", "Cast", "Reshape", "Squeeze", "Unsqueeze"})) return termsOf(node.input(0));
    if (node.is("Neg")) return scaled(node.input(0), -1.0);
    if (node.is("ReduceMean")) return termsOfMean(node, value);
    if (node.is("Div")) return termsOfQuotient(node);
    if (node.is("ReduceSum")) return mayBeAveraged(node) ? LossTerms() : LossTerms{{value}};
    for (const size_t side : {0, 1}) {
      if (node.is("Mul") && !dependsOnBatch(node.input(side)))
        return scaled(node.input(1 - side), scalar(node.input(side)));
    }
    LossTerms terms;
    for (size_t i = 0; isOneOf(node, {"Add", "Sub", "Sum"}) && i < node.inputs.size(); ++i) {
      for (const LossTerm& term : scaled(node.input(i), node.is("Sub") && i > 0 ? -1.0 : 1.0)) terms.push_back(term);
    }
    return terms;
  }

  lower::Lowering& lowering_;
  const Scope& scope_;
  const TrainingState& state_;
  int visits_ = 0;
};

}  // namespace

LossTerms termsOfValue(lower::Lowering& lowering, const std::string& loss, const Scope& scope,
                       const TrainingState& state) {
  const Value value = cast(lowering.value(loss), DType::Float32);
  if (value.size() != 1) return {meanOverExamples(total(value) / static_cast<double>(value.size()), scope)};
  return TermFinder(lowering, scope, state).termsOf(loss);
}

LossTerm meanOverExamples(Value value, const Scope& scope) {
  const auto batched = std::ranges::find_if(scope.feeds(), [](Value feed) { return feed.rank() > 0; });
  return {value, scalarLike(value, batched == scope.feeds().end() ? 1 : batched->size(0))};
}

Value valuesOf(const LossTerms& terms) {
  ir::Values values;
  for (const LossTerm& term : terms) values.push_back(term.value);
  return stack(values, 0);
}

Value weightsOf(const LossTerms& terms) {
  ir::Values weights;
  for (const LossTerm& term : terms)
    weights.push_back(term.weight ? term.weight : scalarLike(term.value, kWeightOfSum));
  return stack(weights, 0);
}

void requireChecksOfFeeds(Scope& scope) {
  const auto& nodes = scope.builder().graph().nodes;
  std::vector<uint8_t> readsState;
  for (const ir::Node& node : nodes) {
    const Value value(&scope.builder(), static_cast<ir::NodeId>(readsState.size()));
    const bool isState = node.op == ir::Op::Input && std::ranges::count(scope.feeds(), value) == 0;
    const bool reads = isState || std::ranges::any_of(node.inputs, [&](ir::NodeId id) { return readsState[id] != 0; });
    readsState.push_back(reads ? 1 : 0);
    if (node.op == ir::Op::Check && !reads) scope.builder().requireCheck(value);
  }
}

}  // namespace gradlet
