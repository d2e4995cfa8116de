// Chooses the next token from a language model's logits.
#pragma once

#include <cstdint>
#include <span>

namespace gradlet {

/// The filters apply in this order, as in transformers.
struct Sampling {
  /// 0 takes the likeliest token.
  double temperature = 0;
  int64_t topK = INT64_MAX;
  double topP = 1;

  /// `draw` is from 0 up to but not including 1.
  int64_t choose(std::span<const float> logits, double draw) const;
};

}  // namespace gradlet
