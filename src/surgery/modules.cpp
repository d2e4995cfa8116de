#include "surgery/modules.h"

#include <algorithm>
#include <array>
#include <unordered_map>

#include "base/text.h"
#include "surgery/tied_layers.h"

namespace gradlet::surgery {
namespace {

constexpr std::string_view kWeightSuffix = ".weight";
constexpr std::string_view kBuilderBlocks = "model.layers.";

/// "/layers.0/mlp/mlp.2/MatMul" is in "layers.0.mlp.2": the child of a Sequential repeats its parent's name.
std::string scopeOf(std::string_view nodeName) {
  std::string path;
  std::string_view parent;
  for (size_t start = 1, end = 0; (end = nodeName.find('/', start)) != std::string_view::npos; start = end + 1) {
    const std::string_view part = nodeName.substr(start, end - start);
    const bool repeats = !parent.empty() && part.starts_with(text(parent, "."));
    path += repeats ? text(part.substr(parent.size())) : text(path.empty() ? "" : ".", part);
    parent = part;
  }
  return path;
}

std::string pathOf(const LinearLayer& layer, bool isTied) {
  if (!layer.module.empty()) return layer.module;
  const std::string& weight = layer.weight;
  const bool isParameter = weight.ends_with(kWeightSuffix) && !weight.ends_with(".MatMul.weight");
  std::string scope = layer.names.back().starts_with('/') ? scopeOf(layer.names.back()) : "";
  if (!scope.empty() && (isTied || !isParameter)) return scope;
  return isParameter ? weight.substr(0, weight.size() - kWeightSuffix.size()) : weight;
}

/// A layer that the builder may have fused or parted, and its parts.
struct Fusion {
  std::string_view parent;
  std::string_view whole;
  std::array<std::string_view, 3> parts;
  size_t partCount;
};

constexpr std::array kFusions{Fusion{".self_attn.", "qkv_proj", {"q_proj", "k_proj", "v_proj"}, 3},
                              Fusion{".mlp.", "gate_up_proj", {"gate_proj", "up_proj"}, 2}};

/// Gives the modules in one decoder block of onnxruntime-genai's builder the names that transformers has for them.
class BuilderBlock {
 public:
  BuilderBlock(std::string path, std::vector<Module>& modules, std::span<const LinearLayer> layers)
      : path_(std::move(path)), modules_(modules), layers_(layers) {}

  void rename() {
    const std::string attention = path_ + ".attn.";
    for (Module& module : modules_) {
      if (module.path.starts_with(attention)) module.path.insert(path_.size() + 1, "self_");
    }
    // Of the builder's decoders only Phi-1 and Phi-2 have an fc1.
    if (Module* output = find(".self_attn.", "o_proj"); output != nullptr && find(".mlp.", "fc1") != nullptr)
      output->path = path_ + ".self_attn.dense";
  }

  /// `shares` are the sizes of the parts, in any unit.
  void addOtherReading(const Fusion& fusion, std::array<int64_t, 3> shares) {
    if (const Module* whole = find(fusion.parent, fusion.whole)) return addSlices(fusion, whole->pieces[0], shares);
    Module joined{.path = text(path_, fusion.parent, fusion.whole)};
    for (size_t i = 0; i < fusion.partCount; ++i) {
      const Module* part = find(fusion.parent, fusion.parts[i]);
      if (part == nullptr) return;
      Module::Piece piece = part->pieces[0];
      if (i > 0 && layers_[piece.layer].inputSize != layers_[joined.pieces[0].layer].inputSize) return;
      piece.ownStart = i > 0 ? joined.outputSize() : 0;
      joined.pieces.push_back(piece);
    }
    modules_.push_back(std::move(joined));
  }

 private:
  Module* find(std::string_view parent, std::string_view name) {
    const auto found = std::ranges::find(modules_, text(path_, parent, name), &Module::path);
    return found != modules_.end() && found->isWholeLayer ? &*found : nullptr;
  }

  void addSlices(const Fusion& fusion, Module::Piece whole, std::array<int64_t, 3> shares) {
    const int64_t total = shares[0] + shares[1] + shares[2];
    if (whole.count % total != 0) return;
    int64_t start = 0;
    for (size_t i = 0; i < fusion.partCount; ++i) {
      const int64_t count = whole.count / total * shares[i];
      modules_.push_back({text(path_, fusion.parent, fusion.parts[i]), {{whole.layer, start, 0, count}}});
      start += count;
    }
  }

  std::string path_;
  std::vector<Module>& modules_;
  std::span<const LinearLayer> layers_;
};

}  // namespace

std::vector<Module> findModules(const onnx::Model& model, std::span<const LinearLayer> layers) {
  const std::vector<Table> tables = findTables(model);
  std::vector<Module> modules;
  std::unordered_map<std::string, std::string_view> weightOf;
  for (const LinearLayer& layer : layers) {
    std::string path = pathOf(layer, sharesTable(layer, tables));
    // A module that multiplies by several weights itself has no name for each.
    if (weightOf.emplace(path, layer.weight).first->second != layer.weight) path = layer.weight;
    modules.push_back({std::move(path), {{modules.size(), 0, 0, layer.outputSize}}, true});
  }
  for (const onnx::Node& node : model.nodes) {
    const int64_t heads = node.intAttribute("num_heads", 0);
    const int64_t sharedHeads = node.intAttribute("kv_num_heads", heads);
    if (std::min(heads, sharedHeads) <= 0 || std::max(heads, sharedHeads) > INT32_MAX) continue;
    const std::string scope = scopeOf(node.name);
    if (!node.opType.ends_with("Attention") || !scope.starts_with(kBuilderBlocks) || !scope.ends_with(".attn"))
      continue;
    BuilderBlock block(scope.substr(0, scope.rfind('.')), modules, layers);
    block.rename();
    block.addOtherReading(kFusions[0], {heads, sharedHeads, sharedHeads});
    block.addOtherReading(kFusions[1], {1, 1, 0});
  }
  std::ranges::sort(modules, {}, [](const Module& module) {
    return std::array{static_cast<int64_t>(module.pieces[0].layer), module.pieces[0].start, module.outputSize()};
  });
  return modules;
}

}  // namespace gradlet::surgery
