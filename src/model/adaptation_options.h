// The options 'head', 'lora' and 'keepBatchSize'.
#pragma once

#include "model/defaults.h"
#include "model/name_pattern.h"
#include "surgery/head.h"

namespace gradlet {

struct HeadOptions {
  std::string from;     // empty for the default
  int64_t outputs = 0;  // 0 for no layer
  surgery::Pool pool = surgery::Pool::None;
  bool normalizes = false;
  std::optional<int64_t> featureAxis;
};

struct LoraOptions {
  int64_t rank = 0;
  double alpha = 0;
  double dropout = 0;
  std::optional<NamePatterns> targets;
};

struct AdaptationOptions {
  std::optional<HeadOptions> head;
  std::optional<LoraOptions> lora;
  bool keepsBatchSize = false;
  /// A loss that is a graph is joined to the model, and must see all rows at once.
  bool mayRunInTurn = true;
  /// Values that the losses and the option 'outputs' name, with an empty name for the default output. They stay when
  /// a head cuts the model.
  std::vector<std::string> keptValues;
  std::optional<int64_t> seed;
};

/// `root` is the whole tree of options.
AdaptationOptions parseAdaptation(const Option& root);

}  // namespace gradlet
