#include "model/adaptation_options.h"

namespace gradlet {
namespace {

int64_t positiveCount(const Option& option) {
  if (!option.exists()) option.reject("a whole number above 0");
  return option.integer(0, 1, 1 << 24);
}

HeadOptions parseHead(const Option& option) {
  option.allowOnly({"from", "outputs", "pool"});
  const size_t pool = option["pool"].exists() ? 1 + option["pool"].choice({"mean", "first"}) : 0;
  return {option["from"].text(""), positiveCount(option["outputs"]), static_cast<surgery::Pool>(pool)};
}

LoraOptions parseLora(const Option& option) {
  option.allowOnly({"rank", "alpha", "targets"});
  LoraOptions lora{.rank = positiveCount(option["rank"])};
  lora.alpha = option["alpha"].number(static_cast<double>(lora.rank), 0);
  if (option["targets"].exists()) lora.targets = parsePatterns(option["targets"]);
  return lora;
}

}  // namespace

AdaptationOptions parseAdaptation(const Option& root) {
  AdaptationOptions options;
  if (root["head"].exists()) options.head = parseHead(root["head"]);
  if (root["lora"].exists()) options.lora = parseLora(root["lora"]);
  return options;
}

}  // namespace gradlet
