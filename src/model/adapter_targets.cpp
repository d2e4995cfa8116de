#include "model/adapter_targets.h"

#include <algorithm>
#include <set>

#include "base/detailed_error.h"
#include "format/node_order.h"
#include "surgery/tied_layers.h"

namespace gradlet {
namespace {

using surgery::LinearLayer;
using surgery::Module;
/// Positions among the modules.
using LayerSet = std::set<size_t>;

/// Whether `module` is the last part of the path in the name of a layer's weight, node or module.
bool isLastModule(std::string_view module, std::string_view name) {
  if (name.ends_with(".weight")) name.remove_suffix(std::string_view(".weight").size());
  if (const size_t slash = name.rfind('/'); slash != std::string_view::npos) name = name.substr(0, slash);
  if (!name.ends_with(module)) return false;
  name.remove_suffix(module.size());
  return name.empty() || name.ends_with('.') || name.ends_with('/');
}

class Chooser {
 public:
  Chooser(onnx::Model& model, std::span<const std::string> newWeights)
      : model_(model), layers_(surgery::findLinearLayers(model)), modules_(surgery::findModules(model, layers_)) {
    std::erase_if(modules_,
                  [&](const Module& module) { return std::ranges::count(newWeights, layerOf(module).weight) > 0; });
  }

  std::vector<std::string> names() const {
    std::vector<std::string> names;
    for (const Module& module : modules_) {
      for (std::string& name : namesOf(module, Defaults::Current)) names.push_back(std::move(name));
    }
    return names;
  }

  LayerSet choose(const LoraOptions& lora, Defaults defaults) const {
    if (!lora.targets) return chooseAll(defaults);
    const std::vector<std::string> known = names();
    LayerSet chosen;
    for (NamePattern pattern : *lora.targets) {
      LayerSet matched = defaults == Defaults::FirstRelease ? chooseAmong(pattern.matches, defaults) : LayerSet();
      if (matched.empty()) {
        addLastNameMatches(pattern, known);
        matched =
            chooseAmong(requireMatches(pattern, known, "lora.targets", "module, weight or node of a linear layer"),
                        Defaults::Current);
      }
      chosen.insert(matched.begin(), matched.end());
    }
    return chosen;
  }

  AdapterTargets describe(const LayerSet& chosen) const {
    std::set<std::string> ambiguous;
    for (size_t i = 0; i < modules_.size(); ++i) {
      if (!chosen.contains(i)) ambiguous.insert(lastNameOf(modules_[i].path));
    }
    AdapterTargets targets{.areTransposed = true};
    for (const size_t i : chosen) {
      const Module& module = targets.modules.emplace_back(modules_[i]);
      const LinearLayer& layer = layerOf(module);
      targets.areTransposed = targets.areTransposed && layer.node().is("Gemm") && !layer.isStoredByOutput;
      // A number names the children of every list, whatever they are.
      const std::string last = lastNameOf(module.path);
      const bool isEnough = !ambiguous.contains(last) && last.find_first_not_of("0123456789") != std::string::npos;
      const std::string& name = isEnough ? last : module.path;
      if (std::ranges::count(targets.names, name) == 0) targets.names.push_back(name);
    }
    return targets;
  }

 private:
  const LinearLayer& layerOf(const Module& module) const { return layers_[module.pieces[0].layer]; }

  /// Release 0.1.0 knew only whole layers, and only the names that stand in the file.
  std::vector<std::string> namesOf(const Module& module, Defaults defaults) const {
    std::vector<std::string> names = module.isWholeLayer ? layerOf(module).names : std::vector<std::string>();
    if (defaults == Defaults::Current && std::ranges::count(names, module.path) == 0) names.push_back(module.path);
    return names;
  }

  /// As in PEFT, "query" means every module of that name.
  void addLastNameMatches(NamePattern& pattern, std::span<const std::string> known) const {
    if (!pattern.isExact || pattern.source.empty()) return;
    for (const std::string& name : known) {
      if (isLastModule(pattern.source, name)) pattern.matches.push_back(name);
    }
    // A name that stands in the file means only what it names.
    const auto hasName = [&](const LinearLayer& layer) { return std::ranges::count(layer.names, pattern.source) > 0; };
    if (std::ranges::any_of(layers_, hasName)) pattern.matches = {pattern.source};
  }

  LayerSet chooseAmong(std::span<const std::string> matches, Defaults defaults) const {
    const onnx::NameSet wanted(matches.begin(), matches.end());
    LayerSet chosen;
    for (size_t i = 0; i < modules_.size(); ++i) {
      for (const std::string& name : namesOf(modules_[i], defaults)) {
        if (wanted.contains(name)) chosen.insert(i);
      }
    }
    return keepFinest(std::move(chosen));
  }

  LayerSet chooseAll(Defaults defaults) const {
    std::vector<surgery::Table> tables = surgery::findTables(model_);
    const bool isCurrent = defaults == Defaults::Current;
    // That release saw a tie only where a Gather read the weight itself.
    std::erase_if(tables, [&](const surgery::Table& table) {
      return !isCurrent && !(table.gather->is("Gather") && table.gather->input(0) == table.initializer->name);
    });
    LayerSet chosen;
    for (size_t i = 0; i < modules_.size(); ++i) {
      const LinearLayer& layer = layerOf(modules_[i]);
      if (sharesTable(layer, tables)) continue;
      if (isCurrent ? !copiesTable(model_, layer, tables) : modules_[i].isWholeLayer) chosen.insert(i);
    }
    return keepFinest(std::move(chosen));
  }

  /// /v_proj/ also matches "qkv_proj", but means only its slice.
  LayerSet keepFinest(LayerSet chosen) const {
    std::vector<int64_t> smallest(layers_.size(), INT64_MAX);
    for (const size_t i : chosen) {
      for (const Module::Piece& piece : modules_[i].pieces)
        smallest[piece.layer] = std::min(smallest[piece.layer], modules_[i].outputSize());
    }
    std::erase_if(chosen, [&](size_t i) {
      return std::ranges::any_of(modules_[i].pieces, [&](const Module::Piece& piece) {
        // The slices of one layer differ in size, but do not overlap.
        return piece.count == layers_[piece.layer].outputSize && smallest[piece.layer] < modules_[i].outputSize();
      });
    });
    return chosen;
  }

  const onnx::Model& model_;
  std::vector<LinearLayer> layers_;
  std::vector<Module> modules_;
};

}  // namespace

AdapterTargets findAdapterTargets(onnx::Model& model, const LoraOptions& lora, std::span<const std::string> newWeights,
                                  Defaults defaults) {
  const Chooser chooser(model, newWeights);
  const LayerSet chosen = chooser.choose(lora, defaults);
  if (chosen.empty()) failOnOption("lora", "The option 'lora' found no MatMul or Gemm with a weight matrix to adapt.");
  AdapterTargets targets = chooser.describe(chosen);
  targets.differFromFirstRelease = chosen != chooser.choose(lora, Defaults::FirstRelease);
  return targets;
}

std::vector<std::string> targetNamesOf(onnx::Model& model) { return Chooser(model, {}).names(); }

}  // namespace gradlet
