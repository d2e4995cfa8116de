#include <unordered_map>

#include "format/flat_file.h"
#include "format/model_file.h"
#include "ort_model_generated.h"

namespace gradlet::onnx {
namespace {

ValueInfo readDeclaration(FlatFile& file, const stored::Declaration& declaration) {
  ValueInfo value{.name = file.read(declaration.name())};
  if (declaration.type() == nullptr) return value;
  value.isSequence = declaration.type()->detail_type() == stored::TypeDetail::SequenceType;
  const stored::TensorType* tensor = declaration.type()->detail_as_TensorType();
  if (tensor == nullptr) return value;
  value.type = dtypeFromOnnx(tensor->element_type());
  if (tensor->shape() == nullptr) return value;
  std::vector<Dimension> shape;
  forEach(tensor->shape()->list(), [&](const stored::Dimension& dimension) {
    const stored::Size* size = dimension.size();
    shape.push_back(size == nullptr ? Dimension()
                                    : Dimension{size->kind() == 1 ? size->number() : -1, file.read(size->symbol())});
  });
  value.shape = std::move(shape);
  return value;
}

Attribute readAttribute(FlatFile& file, const stored::Attribute& source) {
  Attribute attribute{.name = file.read(source.name()),
                      .kind = static_cast<Attribute::Kind>(source.kind()),
                      .ints = file.read(source.integers()),
                      .floats = file.read(source.reals()),
                      .strings = file.read(source.texts())};
  if (attribute.kind == Attribute::Kind::Float) attribute.floats = {source.real()};
  if (attribute.kind == Attribute::Kind::Int) attribute.ints = {source.integer()};
  if (attribute.kind == Attribute::Kind::String) attribute.strings = {file.read(source.text())};
  if (source.array() != nullptr) attribute.tensors = {file.read(*source.array())};
  return attribute;
}

Node readNode(FlatFile& file, const stored::Node& source) {
  Node node{.name = file.read(source.name()),
            .domain = file.read(source.domain()),
            .opType = file.read(source.op_type()),
            .inputs = file.read(source.inputs()),
            .outputs = file.read(source.outputs())};
  forEach(source.attributes(),
          [&](const stored::Attribute& attribute) { node.attributes.push_back(readAttribute(file, attribute)); });
  return node;
}

}  // namespace

Model parseOrtModel(Bytes bytes) {
  FlatFile file(bytes, [](flatbuffers::Verifier& verifier) { return stored::VerifyModelFileBuffer(verifier); });
  const stored::ModelFile& root = *stored::GetModelFile(file.data());
  const std::string version = file.read(root.version());
  if (version != "5" && version != "6") {
    fail(ErrorCode::NotImplemented, "it has .ort format version '", version,
         "', and 5 and 6 are supported; use the .onnx file");
  }
  require(root.model() != nullptr && root.model()->graph() != nullptr, "it has no graph");
  const stored::Graph& graph = *root.model()->graph();
  if (graph.sparse_initializers() != nullptr && !graph.sparse_initializers()->empty()) {
    fail(ErrorCode::NotImplemented, "sparse initializers are not supported");
  }

  Model model;
  model.irVersion = root.model()->ir_version();
  forEach(root.model()->opsets(),
          [&](const stored::Opset& opset) { model.opsets.push_back({file.read(opset.domain()), opset.version()}); });
  forEach(graph.nodes(), [&](const stored::Node& node) { model.nodes.push_back(readNode(file, node)); });
  forEach(graph.initializers(), [&](const stored::Array& array) {
    model.initializers.push_back({file.read(array.name()), file.read(array)});
  });
  forEach(graph.declarations(),
          [&](const stored::Declaration& declaration) { model.hints.push_back(readDeclaration(file, declaration)); });

  std::unordered_map<std::string_view, const ValueInfo*> declared;
  for (const ValueInfo& value : model.hints) declared[value.name] = &value;
  const auto declarationOf = [&](const std::string& name) {
    return declared.contains(name) ? *declared[name] : ValueInfo{.name = name};
  };
  for (const std::string& name : file.read(graph.inputs())) model.inputs.push_back(declarationOf(name));
  for (const std::string& name : file.read(graph.outputs())) model.outputs.push_back(declarationOf(name));
  return model;
}

}  // namespace gradlet::onnx
