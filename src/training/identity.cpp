#include "training/identity.h"

#include <unordered_map>
#include <unordered_set>

#include "base/checksum.h"
#include "base/error.h"
#include "base/random.h"
#include "format/node_order.h"

namespace gradlet {
namespace {

constexpr std::string_view kOptimizerProperty = "gradlet.optimizer";
/// It has a line for each of Identity::moduleNames, with a tab between the two names.
constexpr std::string_view kModulesProperty = "gradlet.lora.modules";

/// The property "gradlet.base" has two such codes for each weight: of its name, and of its elements.
constexpr size_t kCodeLength = 8;

std::string codeOf(uint32_t number) {
  std::string code;
  for (int shift = 28; shift >= 0; shift -= 4) code += "0123456789abcdef"[number >> shift & 15];
  return code;
}

std::string codeOf(const std::string& name) {
  Checksum checksum;
  checksum.add(std::as_bytes(std::span(name)));
  return codeOf(static_cast<uint32_t>(checksum.value()));
}

uint32_t fingerprintOf(const Tensor& weight) {
  const size_t size = weight.byteSize();
  const Backing* elsewhere = weight.loadedData() == nullptr ? weight.backing() : nullptr;
  const uint64_t sum =
      elsewhere != nullptr ? elsewhere->fingerprint : fingerprintOfPiece(size, 0, {weight.data(), size});
  return static_cast<uint32_t>(scrambleKey(sum + size));
}

const std::string* findText(const Checkpoint& saved, std::string_view name) {
  const auto found = saved.properties.find(name);
  return found == saved.properties.end() ? nullptr : std::get_if<std::string>(&found->second);
}

std::string listLines(std::span<const std::pair<std::string, std::string>> pairs) {
  std::string lines;
  for (const auto& [first, second] : pairs) lines += text(first, "\t", second, "\n");
  return lines;
}

onnx::NameSet namesOf(std::span<const Parameter> parameters, bool trainableOnly) {
  onnx::NameSet names;
  for (const Parameter& parameter : parameters) {
    if (parameter.trainable || !trainableOnly) names.insert(parameter.name);
  }
  return names;
}

/// An older checkpoint shows only whether its optimizer is a kind of SGD or of Adam. Empty if it shows nothing.
std::string_view guessOptimizer(const Checkpoint& saved) {
  for (const Parameter& parameter : saved.parameters) {
    if (!parameter.moments.empty()) return parameter.moments.size() == 2 ? "adam" : "sgd";
  }
  // Artifacts without an optimizer have no moments either, but they take no steps and keep the first rate.
  const bool hasRun = saved.completedSteps > 0 || saved.initialLearningRate != 0.001F;
  return hasRun && saved.properties.contains(kLearningRateProperty) ? "sgd" : "";
}

/// The end of a sentence about the first parameter that trains on one side only. Empty if there is none.
std::string describeOtherTrainable(const Checkpoint& saved, std::span<const Parameter> live) {
  for (const bool isSaved : {true, false}) {
    const onnx::NameSet others = namesOf(isSaved ? live : saved.parameters, true);
    for (const Parameter& parameter : isSaved ? saved.parameters : live) {
      if (parameter.trainable && !others.contains(parameter.name))
        return text("'", parameter.name,
                    isSaved ? "' trained then, and is frozen now" : "' trains now, and did not then");
    }
  }
  return {};
}

}  // namespace

void Identity::noteBase(const onnx::Model& source, const onnx::Model& adapted, std::span<const Parameter> parameters) {
  // Shapes, masks and other constants are left out, because two exports of one model may differ in those.
  onnx::NameSet used = namesOf(parameters, false);
  for (const onnx::Initializer& initializer : adapted.initializers) {
    const Tensor& value = initializer.value;
    if (sizeOf(value.type()) == 1 && value.type() != DType::Bool && value.shape().size() > 1)
      used.insert(initializer.name);
  }
  for (const onnx::Initializer& weight : source.initializers) {
    if (weight.value) base.push_back({weight.name, fingerprintOf(weight.value), used.contains(weight.name)});
  }
}

void Identity::noteBase(const Checkpoint& start) {
  for (const Parameter& parameter : start.parameters) {
    if (!start.isNominal) base.push_back({parameter.name, fingerprintOf(parameter.value), true});
  }
}

void Identity::noteModules(std::span<const surgery::Adapter> adapters) {
  for (const auto& [module, down, up] : adapters)
    moduleNames.insert(moduleNames.end(), {{down, module + ".lora_A"}, {up, module + ".lora_B"}});
}

Checkpoint Identity::withOwnNames(Checkpoint saved) const {
  const std::string* lines = findText(saved, kModulesProperty);
  if (lines == nullptr || *lines == listLines(moduleNames)) return saved;
  const std::string all = '\n' + *lines;
  for (Parameter& parameter : saved.parameters) {
    const std::string start = text("\n", parameter.name, "\t");
    const size_t line = all.find(start);
    if (line == std::string::npos) continue;
    const std::string_view rest = std::string_view(all).substr(line + start.size());
    for (const auto& [own, byModule] : moduleNames) {
      if (rest.substr(0, rest.find('\n')) == byModule) parameter.name = own;
    }
  }
  return saved;
}

void Identity::recordIn(Checkpoint& saved) const {
  const onnx::NameSet held = namesOf(saved.parameters, false);
  std::string codes;
  for (const Weight& weight : base) {
    if (weight.isUsed && !held.contains(weight.name)) codes += codeOf(weight.name) + codeOf(weight.fingerprint);
  }
  saved.properties[std::string(kBaseProperty)] = codes;
  for (const auto& [name, value] : settings) saved.properties[text(kOwnPropertyPrefix, name)] = value;
  if (!moduleNames.empty()) saved.properties[std::string(kModulesProperty)] = listLines(moduleNames);
  if (saved.hasOptimizerState && !optimizer.empty()) saved.properties[std::string(kOptimizerProperty)] = optimizer;
  if (followsFirstRelease) saved.properties[std::string(kFirstReleaseProperty)] = int64_t{1};
}

void Identity::requireSameSettings(const Checkpoint& saved) const {
  for (const auto& [name, value] : settings) {
    const std::string* stored = findText(saved, text(kOwnPropertyPrefix, name));
    const Mismatch kind = name.starts_with("head") ? Mismatch::Head : Mismatch::Lora;
    if (stored == nullptr || *stored == value || saved.allowed.has(kind)) continue;
    const bool changesShapes = name == "lora.rank" || name == "head.outputs";
    fail(ErrorCode::InvalidArgument, "The checkpoint was made for another model, or with other options: its '", name,
         "' is ", *stored, ", but this session's is ", value, ".", changesShapes ? "" : adviceToAllow(kind));
  }
}

void Identity::requireSameBase(const Checkpoint& saved, std::span<const Parameter> live) const {
  const std::string* codes = findText(saved, kBaseProperty);
  if (codes == nullptr || codes->empty() || saved.allowed.has(Mismatch::Base)) return;
  // An export may name the same weights otherwise, so where a name is unknown, its elements may be under any.
  std::unordered_map<std::string, std::string> nameByCode;
  std::unordered_set<std::string> known;
  const auto note = [&](const std::string& name, uint32_t fingerprint) {
    nameByCode[codeOf(name)] = name;
    known.insert(codeOf(fingerprint));
    known.insert(codeOf(name) + codeOf(fingerprint));
  };
  for (const Weight& weight : base) note(weight.name, weight.fingerprint);
  for (const Parameter& parameter : live) {
    const bool isReplaced = parameter.hasChanged && parameter.value.loadedData() != nullptr;
    if (isReplaced) note(parameter.name, fingerprintOf(parameter.value));
  }
  size_t differing = 0;
  std::string example;
  for (size_t start = 0; start + 2 * kCodeLength <= codes->size(); start += 2 * kCodeLength) {
    const std::string both = codes->substr(start, 2 * kCodeLength);
    const auto named = nameByCode.find(both.substr(0, kCodeLength));
    if (known.contains(named != nameByCode.end() ? both : both.substr(kCodeLength))) continue;
    ++differing;
    if (example.empty() && named != nameByCode.end()) example = text(", such as '", named->second, "'");
  }
  require(differing == 0, "The checkpoint was made for another model: this base model differs in ", differing,
          " of the ", codes->size() / (2 * kCodeLength), " weights that the checkpoint relies on", example, ".",
          moduleNames.empty() ? "" : " exportAdapter and loadAdapter move adapters to another export of the model.",
          adviceToAllow(Mismatch::Base));
}

bool Identity::takesOptimizerState(const Checkpoint& saved, std::span<const Parameter> live) const {
  if (!saved.hasOptimizerState || optimizer.empty()) return true;
  const std::string* recorded = findText(saved, kOptimizerProperty);
  const std::string_view kind = recorded != nullptr ? *recorded : guessOptimizer(saved);
  std::string difference;
  if (recorded != nullptr ? kind != optimizer : !optimizer.starts_with(kind)) {
    difference = text("its optimizer is ", optimizer);
  } else if (recorded != nullptr) {
    difference = describeOtherTrainable(saved, live);
  }
  require(difference.empty() || saved.allowed.has(Mismatch::Optimizer), "The checkpoint's optimizer state for ", kind,
          " does not fit this session: ", difference,
          ". Use the options that it was made with, or a checkpoint without optimizer state.",
          adviceToAllow(Mismatch::Optimizer));
  return difference.empty();
}

}  // namespace gradlet
