#include "training/adapter_files.h"

#include <algorithm>
#include <array>
#include <cfloat>
#include <cmath>

#include "base/error.h"
#include "base/json.h"
#include "format/safetensors.h"
#include "model/adapter_targets.h"

namespace gradlet {
namespace {

constexpr const char* kConfigFile = "adapter_config.json";
constexpr const char* kWeightsFile = "adapter_model.safetensors";
constexpr std::string_view kKeyPrefix = "base_model.model.";
constexpr std::array<std::string_view, 2> kKeySuffixes{".lora_A.weight", ".lora_B.weight"};

void namingFile(std::string_view name, FunctionRef<void()> read) {
  try {
    read();
  } catch (const Error& error) {
    if (error.code() != ErrorCode::InvalidArgument) throw;
    fail(ErrorCode::InvalidArgument, "Cannot use ", name, ". ", error.what());
  }
}

/// These change what the same tensors mean, so taking them for plain adapters would give another model unnoticed.
void requirePlainLora(const Option& config) {
  const std::string type = config["peft_type"].text("LORA");
  require(type == "LORA", "Its peft_type is '", type, "', but only 'LORA' is supported.");
  const auto requireUnset = [](bool isSet, std::string_view name) {
    require(!isSet, "It sets '", name, "', which is not supported.");
  };
  requireUnset(config["use_dora"].flag(false), "use_dora");
  // An empty object has one nameless member.
  requireUnset(config["alpha_pattern"].exists() && !config["alpha_pattern"][""].exists(), "alpha_pattern");
  for (const char* name : {"layer_replication", "alora_invocation_tokens"})
    requireUnset(!config[name].items().empty(), name);
  const Option start = config["init_lora_weights"];
  for (const char* method : {"pissa", "olora", "corda", "loftq"}) {
    require(!start.isText() || !start.text().starts_with(method), "Its init_lora_weights is '", method,
            "', which changes the base model's weights. Have PEFT convert it to a plain adapter first.");
  }
}

/// The alpha that gives the file's scale when it is divided by `rank`.
double readAlpha(Bytes file, int64_t rank) {
  const OptionTree tree = parseOptionTree({reinterpret_cast<const char*>(file.data()), file.size()});
  const Option config(tree);
  requirePlainLora(config);
  require(config["lora_alpha"].exists(), "It has no 'lora_alpha'.");
  const double alpha = config["lora_alpha"].number(0, 0, FLT_MAX);
  return config["use_rslora"].flag(false) ? alpha * std::sqrt(static_cast<double>(rank)) : alpha;
}

/// A and B, by module.
using Pairs = std::map<std::string, std::array<Tensor, 2>>;

Pairs readPairs(Bytes file) {
  Pairs pairs;
  for (const auto& [key, tensor] : readSafetensors(file)) {
    const size_t side = key.ends_with(kKeySuffixes[0]) ? 0 : 1;
    require(key.ends_with(kKeySuffixes[side]), "Its tensor '", key,
            "' is not the lora_A or lora_B weight of a linear layer, and only those can be loaded.");
    std::string module = key.substr(0, key.size() - kKeySuffixes[side].size());
    if (module.starts_with(kKeyPrefix)) module.erase(0, kKeyPrefix.size());
    pairs[module][side] = tensor;
  }
  require(!pairs.empty(), "It holds no adapters.");
  for (const auto& [module, pair] : pairs) {
    require(pair[0].shape().size() == 2 && pair[1].shape().size() == 2, "It lacks the matrix ",
            pair[0].shape().size() == 2 ? "lora_B" : "lora_A", " of '", module, "'.");
  }
  return pairs;
}

std::string adviceFor(const Pairs& pairs) {
  std::vector<std::string> targets;
  for (const auto& [module, pair] : pairs) {
    if (std::ranges::count(targets, lastNameOf(module)) == 0) targets.push_back(lastNameOf(module));
  }
  return text(" The file's 'lora.rank' is ", pairs.begin()->second[0].shape()[0], ", and its 'lora.targets' are ",
              quotedList(targets), ".");
}

/// One side may have been made from a model with a wrapper, such as BERT inside a classifier. The result is the end of
/// `pairs` unless exactly one module has that name, but for such a prefix.
Pairs::iterator findPair(Pairs& pairs, const std::string& module) {
  auto found = pairs.find(module);
  if (found != pairs.end()) return found;
  for (auto each = pairs.begin(); each != pairs.end(); ++each) {
    if (!each->first.ends_with("." + module) && !module.ends_with("." + each->first)) continue;
    if (found != pairs.end()) return pairs.end();
    found = each;
  }
  return found;
}

std::vector<Parameter> matchAdapters(const TrainingState& state, Pairs pairs) {
  const std::string advice = adviceFor(pairs);
  require(!state.adapters.list.empty(), "This session has no adapters to load into. Open it with the option 'lora'.",
          advice);
  std::vector<Parameter> parameters;
  std::string missing;
  for (const auto& [module, down, up] : state.adapters.list) {
    const auto found = findPair(pairs, module);
    if (found == pairs.end()) {
      if (missing.empty()) missing = module;
      continue;
    }
    for (size_t side = 0; side < 2; ++side) {
      const Parameter& live = *state.at(side == 0 ? down : up).parameter;
      const Tensor& stored = found->second[side];
      require(stored.shape() == live.value.shape(), "The adapter does not fit: its '", module, kKeySuffixes[side],
              "' has shape ", stored.shape(), ", but this session's has ", live.value.shape(), ".", advice);
      parameters.push_back({.name = live.name, .value = stored.converted(live.shownType())});
    }
    pairs.erase(found);
  }
  require(pairs.empty(), "The adapter does not fit: it has '", pairs.empty() ? "" : pairs.begin()->first,
          "', for which this session has none.", advice);
  require(missing.empty(), "The adapter does not fit: it lacks this session's '", missing, "'.", advice);
  return parameters;
}

Json describe(const AdapterSet& adapters) {
  return Json::object({{"peft_type", "LORA"},
                       {"task_type", adapters.isForLanguageModel ? Json("CAUSAL_LM") : Json()},
                       {"base_model_name_or_path", Json()},
                       {"r", adapters.options.rank},
                       {"lora_alpha", adapters.alpha},
                       {"lora_dropout", adapters.options.dropout},
                       {"target_modules", Json::array(adapters.targetNames)},
                       {"fan_in_fan_out", adapters.areTransposed},
                       {"bias", "none"},
                       {"inference_mode", true}});
}

}  // namespace

std::vector<store::OutputFile> exportAdapter(TrainingSession& session) {
  const TrainingState& state = session.state();
  require(!state.adapters.list.empty(), "This session has no adapters to export. Open it with the option 'lora'.");
  std::vector<Tensor> live;
  for (const auto& [module, down, up] : state.adapters.list)
    live.insert(live.end(), {state.at(down).parameter->value, state.at(up).parameter->value});
  // A GPU is asked for all of them at once.
  session.runtime().fetch(live);
  NamedTensors tensors;
  size_t trained = 0;
  for (const auto& [module, down, up] : state.adapters.list) {
    for (size_t side = 0; side < 2; ++side) {
      const std::string& name = side == 0 ? down : up;
      Tensor& tensor = tensors[text(kKeyPrefix, module, kKeySuffixes[side])];
      require(!tensor, "Two adapters belong to the module '", module, "', and PEFT's files have room for only one.");
      tensor = session.parameter(name).converted(DType::Float32).clone();
      trained += state.at(name).gradient ? 1 : 0;
    }
  }
  if (const size_t others = state.entries(true).size() - trained; others > 0) {
    session.runtime().log().write(LogLevel::Warning, "The adapter's files leave out the ", others,
                                  " other parameters that train, such as a head's. A checkpoint holds them too.");
  }
  return {{kConfigFile, {tensorOfText(describe(state.adapters).text() + '\n')}},
          layOutSafetensors(kWeightsFile, tensors)};
}

void loadAdapter(TrainingSession& session, Bytes config, Bytes weights) {
  TrainingState& state = session.state();
  double alpha = 0;
  Pairs pairs;
  namingFile(kConfigFile, [&] { alpha = readAlpha(config, state.adapters.options.rank); });
  namingFile(kWeightsFile, [&] { pairs = readPairs(weights); });
  // As a checkpoint of this very session, it passes every check of what a checkpoint belongs to.
  Checkpoint saved = checkpointOf(state, {.optimizerState = false, .trainableOnly = true});
  saved.parameters = matchAdapters(state, std::move(pairs));
  session.load(saved);
  state.setAdapterAlpha(session.runtime(), alpha);
}

}  // namespace gradlet
