// One text that is being generated, with a session's live weights.
#pragma once

#include <memory>

#include "base/option_tree.h"
#include "training/decoder.h"
#include "training/sampling.h"
#include "training/training_session.h"

namespace gradlet {

class Generation {
 public:
  /// What `advance` returns in place of a token.
  static constexpr int64_t kEnd = -1;
  static constexpr int64_t kNotYet = -2;

  /// `options` are those of generate in the JavaScript API.
  Generation(TrainingSession& session, Ints prompt, const Option& options);

  /// Runs the model at most once.
  int64_t advance(TrainingSession& session);
  /// Gives the cache back to the session. It is done of itself at the end.
  void finish(TrainingSession& session);

 private:
  Ints ids_;
  int64_t tokensLeft_;
  Sampling sampling_;
  Ints stop_;
  uint64_t key_ = 0;
  /// It goes with the session's recipe, which loading a checkpoint may replace.
  std::weak_ptr<Decoder> decoder_;
};

}  // namespace gradlet
