#include "model/adaptation_options.h"

namespace gradlet {
namespace {

int64_t positiveCount(const Option& option) {
  if (!option.exists()) option.reject("a whole number above 0");
  return option.integer(0, 1, 1 << 24);
}

HeadOptions parseHead(const Option& option) {
  option.allowOnly({"from", "outputs", "pool", "normalize", "featureAxis"});
  const size_t pool = option["pool"].exists() ? 1 + option["pool"].choice({"mean", "first"}) : 0;
  HeadOptions head{.from = option["from"].text(""),
                   .outputs = option["outputs"].exists() ? positiveCount(option["outputs"]) : 0,
                   .pool = static_cast<surgery::Pool>(pool),
                   .normalizes = option["normalize"].flag(false)};
  if (option["featureAxis"].exists()) head.featureAxis = option["featureAxis"].integer(0);
  return head;
}

LoraOptions parseLora(const Option& option) {
  option.allowOnly({"rank", "alpha", "dropout", "targets"});
  constexpr int64_t kUsualRank = 8;
  LoraOptions lora{.rank = option["rank"].exists() ? positiveCount(option["rank"]) : kUsualRank};
  lora.alpha = option["alpha"].number(static_cast<double>(lora.rank), 0);
  lora.dropout = option["dropout"].number(0);
  if (lora.dropout < 0 || static_cast<float>(lora.dropout) >= 1) option["dropout"].reject("at least 0 and below 1");
  if (option["targets"].exists()) lora.targets = parsePatterns(option["targets"]);
  return lora;
}

}  // namespace

AdaptationOptions parseAdaptation(const Option& root) {
  AdaptationOptions options{.keepsBatchSize = root["keepBatchSize"].flag(false)};
  if (root["head"].exists()) options.head = parseHead(root["head"]);
  if (root["lora"].exists()) options.lora = parseLora(root["lora"]);
  return options;
}

}  // namespace gradlet
