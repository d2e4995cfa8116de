// The options 'head' and 'lora'.
#pragma once

#include "model/name_pattern.h"
#include "surgery/head.h"

namespace gradlet {

struct HeadOptions {
  std::string from;  // empty to replace the last linear layer
  int64_t outputs = 0;
  surgery::Pool pool = surgery::Pool::None;
};

struct LoraOptions {
  int64_t rank = 0;
  double alpha = 0;
  std::optional<NamePatterns> targets;
};

struct AdaptationOptions {
  std::optional<HeadOptions> head;
  std::optional<LoraOptions> lora;
  /// Values that the losses and the option 'outputs' name. They stay when a head cuts the model.
  std::vector<std::string> keptValues;
  std::optional<int64_t> seed;
};

/// `root` is the whole tree of options.
AdaptationOptions parseAdaptation(const Option& root);

}  // namespace gradlet
