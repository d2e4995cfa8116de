// Attention and its gradients, with the scores only ever in workgroup memory, as in FlashAttention.
//
// A workgroup owns 64 queries and passes the keys 32 at a time. For the gradients of keys and values it is the other
// way round. A thread has 4 by 4 of a tile's scores: one of the others in each column of a mat4x4f.
#include <algorithm>

#include "wgsl/blocks.h"
#include "wgsl/kernels.h"

namespace gradlet::wgsl {
namespace {

constexpr int64_t kOwned = 64;

constexpr std::string_view kDeclarations = R"(const ownQuads = 16u;
const otherQuads = 8u;
const tile = 4u * otherQuads;
const lowest = -0x1.fffffep127f;
var<workgroup> ownSlice: array<vec4f, 16u * ownQuads>;
var<workgroup> otherSlice: array<vec4f, 16u * otherQuads>;
var<workgroup> weights: array<vec4f, tile * ownQuads>;
var<workgroup> votes: atomic<u32>;
var<workgroup> latestVote: u32;
fn isWanted(isWantedHere: bool, otherStart: u32, thread: u32) -> bool {
  if (isWantedHere) { atomicMax(&votes, otherStart + 1u); }
  workgroupBarrier();
  if (thread == 0u) { latestVote = atomicLoad(&votes); }
  return workgroupUniformLoad(&latestVote) == otherStart + 1u;
}
fn isVisible(bias: vec4f, own: u32, other: u32) -> vec4<bool> {
  return (bitcast<vec4u>(bias) != vec4u(0xff800000u)) & (own + vec4u(0, 1, 2, 3) < vec4u(sizes.owned)) &
         vec4(other < sizes.others);
}
fn mayCount(bias: vec4f, peak: vec4f) -> vec4<bool> { return !(bias < min(peak, vec4f()) - 5000.0); })";

/// The dot products of a tile's lines of two operands.
constexpr std::string_view kDots = R"(fn $name(batch: u32, ownStart: u32, otherStart: u32, thread: u32) -> mat4x4f {
  let quad = thread / 4u % ownQuads;
  let k = thread % 4u * 4u;
  let ownPlace = $ownLines(batch, ownStart + quad * 4u);
  let otherPlace = $otherLines(batch, otherStart + quad * 4u);
  var sums = mat4x4f();
  for (var start = 0u; start < $features; start += 16u) {
    if (thread < 4u * ownQuads) {
      let block = $ownBlock(ownPlace, start + k);
      for (var i = 0u; i < 4u; i++) { ownSlice[(k + i) * ownQuads + quad] = block[i]; }
    } else if (quad < otherQuads) {
      let block = $otherBlock(otherPlace, start + k);
      for (var i = 0u; i < 4u; i++) { otherSlice[(k + i) * otherQuads + quad] = block[i]; }
    }
    workgroupBarrier();
    for (var i = 0u; i < 16u; i++) {
      sums = addOuter(sums, otherSlice[i * otherQuads + thread % otherQuads], ownSlice[i * ownQuads + thread / otherQuads]);
    }
    workgroupBarrier();
  }
  return sums;
})";

/// Adds `weights` times the tile's lines of an operand to a thread's sums: its four lines, by every eighth quad of
/// features.
constexpr std::string_view kMix = R"(alias $nameSums = array<mat4x4f, $blocks>;
fn $nameMix(sums: ptr<function, $nameSums>, batch: u32, otherStart: u32, thread: u32) {
  let quad = thread % $quads;
  let k = thread / $quads * 4u;
  let place = $nameLines(batch, quad * 4u);
  for (var first = 0u; first < tile; first += $chunk) {
    if (k < $chunk) {
      let block = $nameBlock(place, otherStart + first + k);
      for (var i = 0u; i < 4u; i++) { ownSlice[(k + i) * $quads + quad] = block[i]; }
    }
    workgroupBarrier();
    for (var i = 0u; i < $chunk; i++) {
      let weight = weights[(first + i) * ownQuads + thread / otherQuads];
      for (var n = 0u; n < $blocks; n++) {
        let features = ownSlice[i * $quads + min(n * otherQuads + thread % otherQuads, $quads - 1u)];
        (*sums)[n] = addOuter((*sums)[n], weight, features);
      }
    }
    workgroupBarrier();
  }
})";

constexpr std::string_view kFindTiles = R"(let batch = group / sizes.tiles;
let ownStart = group % sizes.tiles * 4u * ownQuads;
let x = thread % otherQuads;
let y = thread / otherQuads;
let own = ownStart + 4u * y;
let biasPlace = biasLines(batch, own);
let factorPlace = factorLines(batch, own);)";

/// Opens the loop over the others. It skips a tile whose bias rules all of it out.
constexpr std::string_view kBeginTile = R"(for (var otherStart = 0u; otherStart < sizes.others; otherStart += tile) {
let other = otherStart + 4u * x;
let bias = biasBlock(biasPlace, other);
$setUp
var counts = false;
for (var j = 0u; j < 4u; j++) { counts |= any(isVisible(bias[j], own, other + j) & mayCount(bias[j], $peak)); }
if (!isWanted(counts, otherStart, thread)) { continue; }
let factor = factorBlock(factorPlace, other);
var scores = scoresOf(batch, ownStart, otherStart, thread);
for (var j = 0u; j < 4u; j++) { scores[j] = scores[j] * factor[j] + bias[j]; })";

/// The softmax goes on from tile to tile: what has been summed shrinks whenever the peak rises.
constexpr std::string_view kForwardTile = R"(for (var j = 0u; j < 4u; j++) {
  weights[(4u * x + j) * ownQuads + y] = select(vec4f(lowest), scores[j], isVisible(bias[j], own, other + j));
}
workgroupBarrier();
let formerPeak = peak;
for (var j = 0u; j < tile; j++) { peak = max(peak, weights[j * ownQuads + y]); }
workgroupBarrier();
for (var j = 0u; j < 4u; j++) {
  weights[(4u * x + j) * ownQuads + y] = select(vec4f(), expOfFour(scores[j] - peak), isVisible(bias[j], own, other + j));
}
let shrinkage = expOfFour(formerPeak - peak);
for (var n = 0u; n < $blocks; n++) {
  for (var i = 0u; i < 4u; i++) { outputs[n][i] *= shrinkage[i]; }
}
valuesMix(&outputs, batch, otherStart, thread);
total *= shrinkage;
for (var j = 0u; j < tile; j++) { total += weights[j * ownQuads + y]; }
}
let share = select(1.0 / max(total, vec4f(1.0)), vec4f(), total == vec4f());)";

constexpr std::string_view kBackwardSetUp = R"(let statistics = statisticsBlock(statisticsLines(batch, $query), 0u);
let peaks = spread(statistics[0]);)";

/// Afterwards `scores` are the softmax's weights, and `slopes` the gradients of the dot products.
constexpr std::string_view kBackwardTile = R"(let shares = spread(statistics[1]);
let means = spread(meansBlock(meansLines(batch, $query), 0u)[0]);
var slopes = weightGradientsOf(batch, ownStart, otherStart, thread);
for (var j = 0u; j < 4u; j++) {
  scores[j] = select(vec4f(), expOfFour(scores[j] - peaks[j]) * shares[j], isVisible(bias[j], own, other + j));
  slopes[j] = scores[j] * (slopes[j] - means[j]) * factor[j];
})";

plan::Matrices transposed(plan::Matrices matrices) {
  std::swap(matrices.lines, matrices.depth);
  return matrices;
}

int64_t blocksOf(int64_t features) { return divideRoundingUp<int64_t>(features, 32); }

class AttentionShader {
 public:
  AttentionShader(Target& target, const plan::Attention& step)
      : shader(target.placer),
        step_(step),
        ownsKeys_(step.role == AttentionRole::KeyAndValueGradients),
        features_(lengthOf(step.queries.depth)),
        valueFeatures_(lengthOf(step.values.depth)) {
    const int64_t owned = lengthOf((ownsKeys_ ? step.keys : step.queries).lines);
    const int64_t tiles = divideRoundingUp(owned, kOwned);
    workgroups = tiles * lengthOf(step.queries.batch);
    shader.defineSizes(
        {{"owned", owned}, {"others", lengthOf((ownsKeys_ ? step.queries : step.keys).lines)}, {"tiles", tiles}});
    shader.line(kDeclarations);
    defineBlocks(shader, "factor", ownsKeys_ ? transposed(step.factor) : step.factor, Reading::Singly);
    defineBlocks(shader, "bias", ownsKeys_ ? transposed(step.bias) : step.bias, Reading::Singly);
    defineDots("scoresOf", "query", step.queries, "key", step.keys);
    if (step.role == AttentionRole::Output) {
      addForward();
    } else {
      addBackward();
    }
  }

  Shader shader;
  int64_t workgroups;

 private:
  void defineDots(std::string_view name, std::string_view queryName, const plan::Matrices& ofQueries,
                  std::string_view keyName, const plan::Matrices& ofKeys) {
    defineBlocks(shader, queryName, ofQueries);
    defineBlocks(shader, keyName, ofKeys);
    shader.fill(kDots, {{"name", name},
                        {"own", ownsKeys_ ? keyName : queryName},
                        {"other", ownsKeys_ ? queryName : keyName},
                        {"features", word(lengthOf(ofKeys.depth))}});
  }

  void defineMix(std::string_view name, const plan::Matrices& matrices) {
    const int64_t features = lengthOf(matrices.depth);
    defineBlocks(shader, name, transposed(matrices));
    // That many lines fit in the slice of the own lines, which is free by then.
    const int64_t chunk = 1024 / powerOfTwo(std::max<int64_t>(features, 32), kMostAttentionFeatures);
    shader.fill(
        kMix,
        {{"name", name}, {"blocks", word(blocksOf(features))}, {"quads", word(features / 4)}, {"chunk", word(chunk)}});
  }

  /// Opens a loop over the thread's lines, in which `start` is where line `i` of the result begins.
  void beginLines(int64_t width) {
    shader.line(
        "for (var i = 0u; i < 4u && own + i < sizes.owned; i++) {\nlet start = (batch * sizes.owned + own + i) * ",
        word(width), ";");
  }

  void storeSums(std::string_view value, int64_t firstColumn, int64_t features) {
    shader.line("for (var n = 0u; 4u * (n * otherQuads + x) < ", word(features), "; n++) {");
    shader.storeFour(shader.output(step_.output, DType::Float32),
                     text("start + ", word(firstColumn), " + 4u * (n * otherQuads + x)"), value);
    shader.line("}");
  }

  void mixInto(std::string_view sums, std::string_view tileValues, std::string_view operand) {
    shader.fill(R"(for (var j = 0u; j < 4u; j++) { weights[(4u * x + j) * ownQuads + y] = $values[j]; }
$operandMix(&$sums, batch, otherStart, thread);)",
                {{"values", tileValues}, {"operand", operand}, {"sums", sums}});
  }

  void addForward() {
    defineMix("values", step_.values);
    shader.beginMain();
    shader.line(kFindTiles, "\nvar peak = vec4f(lowest);\nvar total = vec4f();\nvar outputs = valuesSums();");
    shader.fill(kBeginTile, {{"setUp", ""}, {"peak", "peak"}});
    shader.fill(kForwardTile, {{"blocks", word(blocksOf(valueFeatures_))}});
    beginLines(valueFeatures_ + kAttentionStatistics);
    storeSums("outputs[n][i] * share[i]", 0, valueFeatures_);
    shader.line("if (x == 0u) {");
    shader.storeFour(shader.output(step_.output, DType::Float32), text("start + ", word(valueFeatures_)),
                     "vec4f(peak[i], share[i], 0.0, 0.0)");
    shader.line("}\n}");
  }

  void addBackward() {
    defineDots("weightGradientsOf", "gradient", step_.outputGradients, "value", step_.values);
    defineBlocks(shader, "statistics", step_.statistics);
    defineBlocks(shader, "means", step_.meanGradients, Reading::Singly);
    defineMix("partners", ownsKeys_ ? step_.queries : step_.keys);
    if (ownsKeys_) defineMix("gradients", step_.outputGradients);
    shader.line("fn spread(byQuery: vec4f) -> mat4x4f { return ", ownsKeys_ ? "transpose" : "",
                "(mat4x4f(byQuery, byQuery, byQuery, byQuery)); }");
    const std::string_view query = ownsKeys_ ? "other" : "own";
    shader.beginMain();
    shader.line(kFindTiles, "\nvar ownGradients = partnersSums();",
                ownsKeys_ ? "\nvar valueGradients = gradientsSums();" : "");
    shader.fill(kBeginTile, {{"setUp", filledIn(kBackwardSetUp, {{"query", query}})}, {"peak", "peaks[j]"}});
    shader.fill(kBackwardTile, {{"query", query}});
    mixInto("ownGradients", "slopes", "partners");
    if (ownsKeys_) mixInto("valueGradients", "scores", "gradients");
    shader.line("}");
    beginLines(features_ + (ownsKeys_ ? valueFeatures_ : 0));
    storeSums("ownGradients[n][i]", 0, features_);
    if (ownsKeys_) storeSums("valueGradients[n][i]", features_, valueFeatures_);
    shader.line("}");
  }

  const plan::Attention& step_;
  bool ownsKeys_;
  int64_t features_;
  int64_t valueFeatures_;
};

}  // namespace

void addKernel(Target& target, const plan::Attention& step) {
  const AttentionShader attention(target, step);
  target.add(attention.shader, attention.workgroups);
}

}  // namespace gradlet::wgsl
