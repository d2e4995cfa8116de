#include "wgsl/blocks.h"

#include "wgsl/decode.h"

namespace gradlet::wgsl {
namespace {

// A GPU's compiler unrolls these loops. Unrolled here, they would take a software renderer seconds to compile.
constexpr std::string_view kBlocks = R"(struct $nameFound { offsets: vec4u, exist: vec4<bool> }
fn $nameLines(batch: u32, line: u32) -> $nameFound {
  let lines = line + vec4u(0, 1, 2, 3);
  return $nameFound(vec4u($lineOffsets) + $batchOffset, lines < vec4u($lineCount));
}
fn $nameBlock(lines: $nameFound, k: u32) -> mat4x4f {
  let steps = k + vec4u(0, 1, 2, 3);
  let stepOffsets = vec4u($stepOffsets);
  let hasStep = steps < vec4u($stepCount);
  var block = mat4x4f();
  for (var i = 0u; i < $stepReads; i++) {
    for (var j = 0u; j < $lineReads; j++) {
      if (lines.exist[j] & hasStep[i]) { $read; }
    }
  }
  return $result;
})";

}  // namespace

void defineBlocks(Shader& shader, std::string_view name, const plan::Matrices& matrices, Reading reading) {
  const FloatSource source(shader, name, matrices.start, matrices.encoded);
  const bool isAligned = reading == Reading::ByFours && source.isAligned() && stridesByFours(matrices.batch);
  const bool byLines = isAligned && walksInFours(matrices.lines) && stridesByFours(matrices.depth);
  const bool byDepth = !byLines && isAligned && walksInFours(matrices.depth) && stridesByFours(matrices.lines);
  const std::string_view index = "lines.offsets[j] + stepOffsets[i]";
  shader.fill(kBlocks, {{"name", name},
                        {"batchOffset", shader.offsetsOf(matrices.batch).at("batch")},
                        {"lineOffsets", shader.offsetsOf(matrices.lines).at("lines")},
                        {"stepOffsets", shader.offsetsOf(matrices.depth).at(byDepth ? "k" : "steps")},
                        {"lineCount", shader.parameter(lengthOf(matrices.lines))},
                        {"stepCount", shader.parameter(lengthOf(matrices.depth))},
                        {"stepReads", byDepth ? "1u" : "4u"},
                        {"lineReads", byLines ? "1u" : "4u"},
                        {"read", byLines || byDepth ? "block[i + j] = " + source.four(index)
                                                    : "block[i][j] = " + source.one(index)},
                        {"result", byDepth ? "transpose(block)" : "block"}});
}

}  // namespace gradlet::wgsl
