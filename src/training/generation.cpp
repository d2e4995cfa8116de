#include "training/generation.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/error.h"
#include "base/random.h"

namespace gradlet {
namespace {

constexpr int64_t kDefaultTokens = 256;
/// An idle decoder keeps its plans for the next prompt, unless its caches would take this much from training.
constexpr uint64_t kLargestKeptCaches = 64 << 20;

std::shared_ptr<Decoder> takeDecoder(Recipe& recipe) {
  require(recipe.language.model != nullptr, "Generating needs a session that was made from a plain model.");
  auto idle = std::ranges::find(recipe.decoders, false, &Decoder::isBusy);
  if (idle == recipe.decoders.end())
    idle = recipe.decoders.insert(idle, std::make_shared<Decoder>(recipe.language, *recipe.state));
  (*idle)->restart();
  (*idle)->isBusy = true;
  return *idle;
}

/// A file that declares no vocabulary leaves this to its own lookup.
void requireInVocabulary(const Ints& ids, const LanguageModel& language) {
  int64_t size = INT32_MAX;
  for (const onnx::ValueInfo& output : language.model->outputs) {
    if (output.name == language.logits && output.shape && output.shape->size() == 3 && output.shape->back().size > 0)
      size = output.shape->back().size;
  }
  for (const int64_t id : ids)
    require(id >= 0 && id < size, "A token id must be from 0 to ", size - 1, ", but the prompt has ", id, ".");
}

}  // namespace

Generation::Generation(TrainingSession& session, Ints prompt, const Option& options)
    : ids_(std::move(prompt)),
      tokensLeft_(options["maxTokens"].integer(kDefaultTokens, 0)),
      sampling_{.temperature = options["temperature"].number(0, 0),
                .topK = options["topK"].integer(0, 0),
                .topP = options["topP"].number(1, 0, 1)} {
  options.allowOnly({"maxTokens", "temperature", "topK", "topP", "stop", "seed"});
  require(!ids_.empty(), "The prompt needs at least one token.");
  if (sampling_.topK == 0) sampling_.topK = INT64_MAX;
  for (const Option& id : options["stop"].items()) stop_.push_back(id.integer(0, 0));
  Recipe& recipe = session.recipe();
  if (recipe.language.model) requireInVocabulary(ids_, recipe.language);
  // Without a seed, each call differs, and the session's own seed decides them all.
  RandomStream& random = session.state().evaluationRandom;
  key_ = options["seed"].exists() ? scrambleKey(options["seed"].integer(0))
                                  : scrambleKey(scrambleKey(random.seed()) - random.position());
  decoder_ = takeDecoder(recipe);
  random.advance();
}

int64_t Generation::advance(TrainingSession& session) {
  if (tokensLeft_ == 0) {
    finish(session);
    return kEnd;
  }
  session.requireValues();
  if (decoder_.expired()) decoder_ = takeDecoder(session.recipe());
  const std::span<const float> logits = decoder_.lock()->advance(session.runtime(), ids_);
  if (logits.empty()) return kNotYet;
  const double draw = std::ldexp(static_cast<double>(scrambleKey(key_ + ids_.size()) >> 11), -53);
  // The decoder has moved on, so a failure from here on ends the text.
  const int64_t left = std::exchange(tokensLeft_, 0);
  const int64_t id = sampling_.choose(logits, draw);
  if (std::ranges::count(stop_, id) > 0) return advance(session);
  tokensLeft_ = left - 1;
  ids_.push_back(id);
  return id;
}

void Generation::finish(TrainingSession& session) {
  const std::shared_ptr<Decoder> decoder = std::exchange(decoder_, {}).lock();
  if (!decoder) return;
  std::vector<std::shared_ptr<Decoder>>& decoders = session.recipe().decoders;
  const bool isSpare = std::ranges::count(decoders, false, &Decoder::isBusy) > 0;
  decoder->isBusy = false;
  if (!isSpare && decoder->cacheBytes() <= kLargestKeptCaches) return;
  decoder->giveUpCaches(session.runtime());
  std::erase(decoders, decoder);
}

}  // namespace gradlet
