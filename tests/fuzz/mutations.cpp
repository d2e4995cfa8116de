// Changes that leave a model readable. Most changes of single bytes break its lengths, and get no further.
#include <algorithm>
#include <cmath>
#include <map>
#include <random>

#include "format/model_file.h"
#include "harness.h"
#include "lower/operator.h"

extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t room);

namespace gradlet::fuzzing {
namespace {

using namespace onnx;

/// Attributes from earlier files, by operator. They bring names and texts that chance would not spell.
std::map<std::string, std::vector<Attribute>>& seenAttributes() {
  static std::map<std::string, std::vector<Attribute>> attributes;
  return attributes;
}

class Mutator {
 public:
  Mutator(Model& model, unsigned seed) : model_(model), random_(seed) {}

  void mutate() {
    const std::vector<Node*> nodes = allNodesOf(model_);
    if (!nodes.empty()) remember(*anyOf(nodes));
    if (below(12) == 0 && !model_.initializers.empty()) return makeInput();
    const size_t kind = below(10);
    if (kind < 5 && !nodes.empty()) return mutate(*anyOf(nodes));
    if (kind < 8 && !model_.initializers.empty()) return mutate(anyOf(model_.initializers).value);
    if (kind < 9 && !model_.inputs.empty()) return mutate(anyOf(model_.inputs));
    model_.opsets[0].version = lower::kOldestOpset + static_cast<int64_t>(below(21));
  }

 private:
  size_t below(size_t bound) { return random_() % bound; }
  template <class List>
  std::ranges::range_reference_t<List> anyOf(List& list) {
    return list[below(std::size(list))];
  }

  int64_t integer() {
    static constexpr int64_t kEdges[] = {16,        255,       1000,      65536,     1 << 30,
                                         INT32_MAX, INT32_MIN, 1LL << 32, INT64_MAX, INT64_MIN};
    return below(4) == 0 ? anyOf(kEdges) : static_cast<int64_t>(below(9)) - 3;
  }
  float real() {
    static constexpr float kEdges[] = {0, -1, 0.5F, 3, 1e-30F, 1e9F, -1e30F, INFINITY, -INFINITY, NAN};
    return anyOf(kEdges);
  }
  DType type() { return dtypeFromOnnx(1 + static_cast<int64_t>(below(below(2) == 0 ? 11 : 26))); }

  template <class Item, class Make>
  void edit(std::vector<Item>& list, const Make& make) {
    const size_t kind = list.empty() ? 0 : below(6);
    const auto place = list.begin() + static_cast<ptrdiff_t>(below(list.size() + (kind == 0 ? 1 : 0)));
    if (kind == 0) {
      list.insert(place, make());
    } else if (kind == 1) {
      list.erase(place);
    } else {
      *place = make();
    }
  }

  std::string valueName() {
    std::vector<std::string> names = namesOf(model_.inputs);
    names.emplace_back();
    for (const Initializer& initializer : model_.initializers) names.push_back(initializer.name);
    if (!model_.nodes.empty()) names.push_back(anyOf(model_.nodes).output());
    return anyOf(names);
  }

  void remember(const Node& node) {
    constexpr size_t kMostRemembered = 64;
    if (node.attributes.empty() || !isOperator(node.opType)) return;
    const Attribute& attribute = anyOf(node.attributes);
    if (!attribute.graphs.empty() || !attribute.tensors.empty()) return;
    std::vector<Attribute>& seen = seenAttributes()[node.opType];
    (seen.size() < kMostRemembered ? seen.emplace_back() : anyOf(seen)) = attribute;
  }

  static bool isOperator(std::string_view name) {
    return std::ranges::any_of(lower::operatorFamilies(), [&](const lower::OperatorFamily& family) {
      return std::ranges::count(family.operators(), name, &lower::Operator::name) > 0;
    });
  }

  void borrowAttribute(Node& node) {
    const auto seen = seenAttributes().find(node.opType);
    if (seen == seenAttributes().end()) return;
    const Attribute& borrowed = anyOf(seen->second);
    std::erase_if(node.attributes, [&](const Attribute& own) { return own.name == borrowed.name; });
    node.attributes.push_back(borrowed);
  }

  /// What is fed is not folded, so it reaches the compiler and the checks that run with the plan.
  void makeInput() {
    const auto chosen = model_.initializers.begin() + static_cast<ptrdiff_t>(below(model_.initializers.size()));
    if (!chosen->value) return;
    std::vector<Dimension> shape;
    for (const int64_t size : chosen->value.shape()) shape.push_back({.size = size});
    model_.inputs.push_back({.name = chosen->name, .type = chosen->value.type(), .shape = shape});
    model_.initializers.erase(chosen);
  }

  void mutate(Node& node) {
    static constexpr const char* kAttributes[] = {"axis",         "axes",           "pads",      "strides",
                                                  "dilations",    "group",          "keepdims",  "kernel_shape",
                                                  "output_shape", "output_padding", "ceil_mode", "num_heads",
                                                  "block_size",   "batch_dims",     "layout"};
    if (below(6) == 0) return borrowAttribute(node);
    const size_t kind = below(10);
    if (kind < 5 && !node.attributes.empty()) {
      Attribute& attribute = anyOf(node.attributes);
      if (!attribute.tensors.empty()) return mutate(attribute.tensors[0]);
      if (!attribute.floats.empty()) return edit(attribute.floats, [&] { return real(); });
      edit(attribute.ints, [&] { return integer(); });
    } else if (kind < 6) {
      edit(node.attributes, [&] { return intAttribute(anyOf(kAttributes), integer()); });
    } else if (kind < 8) {
      edit(node.inputs, [&] { return valueName(); });
    } else if (kind < 9) {
      edit(node.outputs, [&] { return below(2) == 0 ? "" : text("new", below(100)); });
      if (!node.outputs.empty() && !node.outputs.back().empty()) model_.outputs[0] = {.name = node.outputs.back()};
    } else {
      const std::span families = lower::operatorFamilies();
      const lower::OperatorFamily& family = anyOf(families);
      const lower::Operators operators = family.operators();
      node.opType = anyOf(operators).name;
      node.domain = family.domain;
    }
  }

  void mutate(Tensor& tensor) {
    if (!tensor) return;
    const size_t kind = below(6);
    if (kind < 3 && tensor.size() > 0) {
      const auto index = static_cast<int64_t>(below(tensor.size()));
      tensor.setNumber(index, isFloat(tensor.type()) ? real() : static_cast<double>(integer()));
    } else if (kind == 3) {
      tensor = tensor.converted(type());
    } else {
      Shape shape = tensor.shape();
      edit(shape, [&] { return static_cast<int64_t>(below(5)); });
      const Tensor resized(tensor.type(), shape);
      for (size_t i = 0; tensor.size() > 0 && i < resized.byteSize(); ++i)
        resized.data()[i] = tensor.data()[i % tensor.byteSize()];
      tensor = resized;
    }
  }

  void mutate(ValueInfo& input) {
    if (below(4) == 0 || !input.shape) {
      input.type = type();
    } else {
      edit(*input.shape, [&] { return Dimension{.size = integer()}; });
    }
  }

  Model& model_;
  std::minstd_rand random_;
};

}  // namespace
}  // namespace gradlet::fuzzing

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t room, unsigned seed) {
  using namespace gradlet;
  Tensor file;
  const auto mutateGraph = [&] {
    onnx::Model model = onnx::readModel(fuzzing::bytesAt(data, size));
    // Several changes at once get past checks that two shapes agree.
    fuzzing::Mutator mutator(model, seed);
    for (unsigned count = 0; count <= seed / 4 % 3; ++count) mutator.mutate();
    file = onnx::writeModel(model).readAll();
  };
  const bool isMutated = seed % 4 != 0 && fuzzing::attempt(mutateGraph);
  if (!isMutated || file.byteSize() > room) return LLVMFuzzerMutate(data, size, room);
  file.copyTo(data);
  return file.byteSize();
}
