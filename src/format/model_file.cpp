#include "format/model_file.h"

#include <algorithm>
#include <utility>

#include "format/file_kind.h"
#include "format/node_order.h"

namespace gradlet::onnx {
namespace {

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
    const bool isFused = node.domain == kMicrosoftDomain && (node.opType == "FusedGemm" || node.opType == "FusedConv");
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

}  // namespace

void ModelReader::append(Bytes chunk) {
  // An old checkpoint is recognised only whole, so this is generous.
  constexpr size_t kKeptStart = 1 << 20;
  constexpr size_t kSignatureEnd = 8;
  explaining([&] {
    require(!hasEnded_, "its file has ended already");
    const size_t earlier = start_.size();
    const auto keep = [&](size_t total) {
      const Bytes kept = chunk.subspan(start_.size() - earlier);
      const size_t count = std::min(kept.size(), total - std::min(total, start_.size()));
      start_.insert(start_.end(), kept.begin(), kept.begin() + static_cast<ptrdiff_t>(count));
    };
    keep(kKeptStart);
    if (isOrtModel(start_)) return keep(SIZE_MAX);
    if (start_.size() < kSignatureEnd) return;
    if (earlier < kSignatureEnd) onnx_.append(Bytes(start_).first(earlier), parsed_);
    onnx_.append(chunk, parsed_);
  });
}

void ModelReader::endFile() {
  if (std::exchange(hasEnded_, true)) return;
  Model& model = parsed_.model;
  if (isOrtModel(start_)) model = parseOrtModel(start_);
  onnx_.requireEnd();
  if (model.outputs.empty() || model.opsets.empty()) {
    fail(ErrorCode::InvalidProtobuf, "it is cut off or is not an ONNX model (it has no ",
         model.outputs.empty() ? "graph outputs)" : "opset)");
  }
  model.hasExternalData = !parsed_.tensors.external().isEmpty();
  flatten(model, std::exchange(parsed_.functions, {}));
  splitFusedNodes(model);
  sortNodes(model);
}

std::vector<std::string> ModelReader::missingSideFiles() {
  explaining([&] { endFile(); });
  return parsed_.tensors.external().missingPaths();
}

void ModelReader::appendToSideFile(std::string_view path, Bytes chunk) {
  explaining([&] {
    endFile();
    parsed_.tensors.external().append(path, chunk);
  });
}

Model ModelReader::finish() {
  explaining([&] {
    endFile();
    parsed_.tensors.external().finish();
  });
  return std::move(parsed_.model);
}

void ModelReader::explaining(FunctionRef<void()> work) {
  require(!std::exchange(hasFailed_, true), "Reading the ", role_, " has failed already.");
  try {
    work();
  } catch (const Error& error) {
    const std::string_view kind = describeFileKind(start_);
    if (error.code() == ErrorCode::InvalidProtobuf && !kind.empty() && !kind.ends_with("model")) {
      fail(error.code(), "Cannot read the ", role_, ": expected an ONNX model, but the file is ", kind, ".");
    }
    fail(error.code(), "Cannot read the ", role_, ": ", error.what(), ".");
  }
  hasFailed_ = false;
}

Model readModel(Bytes file, std::string_view role, const SideFiles& sideFiles) {
  ModelReader reader(role);
  reader.append(file);
  for (const auto& [path, contents] : sideFiles) reader.appendToSideFile(path, contents);
  return reader.finish();
}

}  // namespace gradlet::onnx
