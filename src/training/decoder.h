// Runs a causal language model on a few more tokens, with their past in a cache that stays on the device.
//
// The model's own graph does the attention. Its past inputs get the whole cache, whose capacity is fixed, and its mask
// hides the unused part. The mask and the positions are computed from a fed count, so one plan serves every token.
#pragma once

#include <map>
#include <memory>
#include <span>
#include <string>
#include <vector>

#include "runtime/computation.h"
#include "training/training_state.h"

namespace gradlet {

/// What a decoder needs of a recipe.
struct LanguageModel {
  std::shared_ptr<const onnx::Model> model;
  std::string logits;
  lower::Precision precision = lower::Precision::AsDeclared;
};

class Decoder {
 public:
  /// Fails if the model is not one that maps token ids to logits.
  Decoder(LanguageModel source, const TrainingState& state);
  Decoder(const Decoder&) = delete;
  Decoder& operator=(const Decoder&) = delete;
  ~Decoder() = default;

  /// Reads some of the ids that it has not yet seen, in one call of `runtime`. Returns the logits that follow `ids` if
  /// it has now seen them all, and otherwise nothing. `ids` must begin with those of earlier calls.
  std::span<const float> advance(Runtime& runtime, std::span<const int64_t> ids);
  /// Forgets the ids.
  void restart();
  /// Lets a device free the caches once this is destroyed.
  void giveUpCaches(Runtime& runtime) const;
  uint64_t cacheBytes() const;

  bool isBusy = false;

 private:
  /// Where the tokens so far lie in the cache.
  enum class Layout : uint8_t {
    /// The model has no past, so all of the ids run again.
    None,
    /// At its end. The model joins the new ones to it, so distances and windows come out as with left padding.
    AtEnd,
    /// At its start. GroupQueryAttention writes the new ones after as many as the mask counts.
    AtStart,
    /// Likewise, but the model counts positions by the length of its past. It gets only those, in a plan for each.
    Exact,
  };

  /// One past input, and the output that continues it.
  struct Past {
    size_t input;
    size_t lengthAxis;
    std::string present;
  };

  /// The sizes of a run, which are the variant of its plan.
  struct Sizes {
    int64_t tokens;        // with their padding; 0 only moves the cache to a larger one
    int64_t pastCapacity;  // 0 for the first run
    int64_t capacity;
    int64_t exactPast;

    /// The length of the mask.
    int64_t total(Layout layout) const;
  };

  void findPasts();
  Layout chooseLayout() const;
  Sizes chooseSizes(int64_t count) const;
  int64_t roomFor(int64_t needed, int64_t wanted) const;
  void submit(Runtime& runtime, std::span<const int64_t> ids);
  void run(Runtime& runtime, const Sizes& sizes, std::span<const int64_t> ids);

  ir::Values define(Scope& scope, const Sizes& sizes);
  ir::Value inputFor(const onnx::ValueInfo& input, const ir::Values& feeds, const Sizes& sizes) const;
  ir::Value cacheOf(Scope& scope, size_t index, int64_t capacity, ir::Value like);
  void storePast(Scope& scope, size_t index, ir::Value present, const Sizes& sizes);

  LanguageModel source_;
  const TrainingState& state_;
  std::vector<onnx::ValueInfo> inputs_;
  size_t idsInput_ = 0;
  std::vector<Past> pasts_;
  std::vector<std::string> targets_;  // the logits, then the presents
  Layout layout_ = Layout::None;
  std::map<int64_t, std::vector<Tensor>> cachesByCapacity_;
  Computation computation_;

  int64_t seen_ = 0;
  int64_t capacity_ = 0;
  /// The least length at which a run has failed, as one does beyond a table of positions.
  int64_t tooLong_ = INT32_MAX;
  // A GPU reads the feeds after the call that submitted them.
  Ints fedIds_;
  Ints fedCounts_;
  Tensor logits_;
  /// They follow all of the ids, and have not been returned yet. A GPU's come between two calls.
  bool hasLogits_ = false;
};

}  // namespace gradlet
