// Reads an operand of a product, four lines by four steps of the sum at a time.
#pragma once

#include "wgsl/shader.h"

namespace gradlet::wgsl {

enum class Reading : uint8_t {
  /// Four neighbours at once, where the sizes allow that.
  ByFours,
  /// One by one, so that the shader is the same whatever the sizes are.
  Singly,
};

/// Defines `name`Lines(batch, line), which finds four lines, and `name`Block(lines, k), which reads four steps of them:
/// a step in each column of a mat4x4f, and zeros beyond the edges.
void defineBlocks(Shader& shader, std::string_view name, const plan::Matrices& matrices,
                  Reading reading = Reading::ByFours);

inline bool runsAlongSum(const plan::Matrices& matrices) {
  return !matrices.depth.empty() && matrices.depth.back().stride == 1;
}

}  // namespace gradlet::wgsl
