#include "format/model_file.h"

#include <algorithm>
#include <utility>

#include "format/file_kind.h"
#include "format/node_order.h"

namespace gradlet::onnx {
namespace {

Attribute floatAttribute(std::string name, float value) {
  return {.name = std::move(name), .kind = Attribute::Kind::Float, .floats = {value}};
}

/// Takes the activation, with its settings, out of a FusedGemm or a FusedConv.
Node takeActivation(Node& fused, Model& model) {
  Node activation{.name = fused.name + "/activation", .opType = "Identity", .outputs = fused.outputs};
  std::vector<float> settings;
  for (const Attribute& attribute : std::exchange(fused.attributes, {})) {
    const std::string_view name = attribute.name;
    if (name == "activation" && !attribute.strings.empty()) {
      activation.opType = attribute.strings[0];
    } else if (name == "activation_params") {
      settings = attribute.floats;
    } else if (name.starts_with("activation_") && !attribute.floats.empty()) {
      activation.attributes.push_back(
          floatAttribute(std::string(name.substr(name.find('_') + 1)), attribute.floats[0]));
    } else {
      fused.attributes.push_back(attribute);
    }
  }
  const bool isClip = activation.opType == "Clip";
  activation.inputs.emplace_back();
  for (size_t i = 0; i < std::min<size_t>(settings.size(), 2); ++i) {
    const std::string name = isClip ? (i == 0 ? "min" : "max") : (i == 0 ? "alpha" : "beta");
    if (isClip && model.opsetVersion("") >= 11) {
      activation.inputs.push_back(text(fused.outputs[0], "/", name));
      model.initializers.push_back({activation.inputs.back(), Tensor::scalar(DType::Float32, settings[i])});
    } else {
      activation.attributes.push_back(floatAttribute(name, settings[i]));
    }
  }
  return activation;
}

/// ONNX Runtime's optimizer leaves these in the files that it saves. The compiler fuses the standard nodes
/// again by itself, and an exported model then runs anywhere.
void splitFusedNodes(Model& model) {
  for (size_t i = 0, count = model.nodes.size(); i < count; ++i) {
    Node& node = model.nodes[i];
    const bool isFused = node.domain == "com.microsoft" && (node.opType == "FusedGemm" || node.opType == "FusedConv");
    if (!isFused || node.outputs.size() != 1) continue;
    std::vector<Node> added{takeActivation(node, model)};
    node.domain.clear();
    node.opType.erase(0, std::string_view("Fused").size());
    node.outputs[0] += "/linear";
    added[0].inputs[0] = node.outputs[0];
    if (node.inputs.size() > 3 && !node.inputs[3].empty()) {
      added[0].inputs[0] += "/sum";
      added.push_back({.opType = "Add", .inputs = {node.outputs[0], node.inputs[3]}, .outputs = {added[0].inputs[0]}});
    }
    node.inputs.resize(std::min<size_t>(node.inputs.size(), 3));
    model.nodes.insert(model.nodes.end(), added.begin(), added.end());
  }
}

/// Old exporters list the weights among the inputs too.
void dropInitializedInputs(Model& model) {
  NameSet initialized;
  for (const Initializer& initializer : model.initializers) initialized.insert(initializer.name);
  std::erase_if(model.inputs, [&](const ValueInfo& input) { return initialized.contains(input.name); });
}

}  // namespace

Model readModel(Bytes file, std::string_view role, const SideFiles& sideFiles) {
  try {
    Model model = isOrtModel(file) ? parseOrtModel(file) : parseOnnxModel(file, sideFiles);
    if (model.outputs.empty() || model.opsets.empty()) {
      fail(ErrorCode::InvalidProtobuf, "it is cut off or is not an ONNX model (it has no ",
           model.outputs.empty() ? "graph outputs)" : "opset)");
    }
    dropInitializedInputs(model);
    splitFusedNodes(model);
    sortNodes(model);
    return model;
  } catch (const Error& error) {
    const std::string_view kind = describeFileKind(file);
    if (error.code() == ErrorCode::InvalidProtobuf && !kind.empty() && !kind.ends_with("model")) {
      fail(error.code(), "Cannot read the ", role, ": expected an ONNX model, but the file is ", kind, ".");
    }
    fail(error.code(), "Cannot read the ", role, ": ", error.what(), ".");
  }
}

}  // namespace gradlet::onnx
