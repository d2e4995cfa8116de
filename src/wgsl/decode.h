// Reads compact weights as float32 inside a shader.
#pragma once

#include "wgsl/shader.h"

namespace gradlet::wgsl {

/// The float32 elements of an operand, which may be encoded.
class FloatSource {
 public:
  /// It may define functions, which it names after `name`, so it must come before `beginMain`.
  FloatSource(Shader& shader, std::string_view name, plan::Location start, const std::optional<plan::Encoded>& encoded);

  /// Whether `four` can be used, at multiples of four.
  bool isAligned() const { return region_.isAligned; }
  std::string one(std::string_view offset) const;
  std::string four(std::string_view offset) const;

 private:
  Shader& shader_;
  /// Empty unless it is encoded.
  std::string decoder_;
  Region region_{};
};

}  // namespace gradlet::wgsl
