#include "lower/recurrent_activations.h"

#include <algorithm>

#include "ir/activations.h"

namespace gradlet::lower {
namespace {

using namespace ir;

struct Known {
  std::string_view name;
  size_t settingCount;
  RecurrentActivation withDefaults;
};

constexpr Known kKnown[] = {
    {"sigmoid", 0, {[](Value x, double, double) { return sigmoid(x); }}},
    {"tanh", 0, {[](Value x, double, double) { return tanh(x); }}},
    {"relu", 0, {[](Value x, double, double) { return relu(x); }}},
    {"softsign", 0, {[](Value x, double, double) { return x / (abs(x) + 1); }}},
    {"softplus", 0, {[](Value x, double, double) { return softplus(x); }}},
    {"leakyrelu", 1, {[](Value x, double alpha, double) { return leakyRelu(x, alpha); }, 0.01}},
    {"thresholdedrelu", 1, {[](Value x, double alpha, double) { return select(lessOrEqual(x, alpha), 0, x); }, 1}},
    {"elu", 1, {[](Value x, double alpha, double) { return exponentialLinear(x, alpha, 1); }, 1}},
    {"affine", 2, {[](Value x, double alpha, double beta) { return x * alpha + beta; }, 1, 0}},
    {"scaledtanh", 2, {[](Value x, double alpha, double beta) { return tanh(x * beta) * alpha; }, 1, 1}},
    {"hardsigmoid", 2, {hardSigmoid, 0.2, 0.5}},
};

/// Each function that takes an alpha or a beta takes the next one from the node's lists.
std::vector<RecurrentActivation> namedActivations(const NodeSettings& node) {
  std::vector<RecurrentActivation> activations;
  const auto takeNext = [&](const char* list, size_t& next, double& setting) {
    if (node.has(list) && next < node.attribute(list).floats.size()) setting = node.attribute(list).floats[next++];
  };
  if (!node.has("activations")) return activations;
  for (size_t alphas = 0, betas = 0; const std::string& name : node.attribute("activations").strings) {
    const auto* known = std::ranges::find(kKnown, lowercase(name), &Known::name);
    refuseIf(known == std::end(kKnown), "the activation '", name, "' is not supported");
    RecurrentActivation& activation = activations.emplace_back(known->withDefaults);
    if (known->settingCount > 0) takeNext("activation_alpha", alphas, activation.alpha);
    if (known->settingCount > 1) takeNext("activation_beta", betas, activation.beta);
  }
  return activations;
}

}  // namespace

std::vector<RecurrentActivation> activationsOf(const NodeSettings& node, size_t direction, size_t count) {
  const std::vector<RecurrentActivation> named = namedActivations(node);
  std::vector<RecurrentActivation> own;
  for (size_t i = 0; i < count; ++i) {
    const size_t index = direction * count + i;
    own.push_back(index < named.size() ? named[index] : kKnown[i == 0 && count > 1 ? 0 : 1].withDefaults);
  }
  return own;
}

void checkActivations(const NodeSettings& node) { namedActivations(node); }

}  // namespace gradlet::lower
