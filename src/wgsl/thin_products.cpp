// Products with so few rows or columns that tiles would be nearly empty.
#include "wgsl/decode.h"
#include "wgsl/product.h"

namespace gradlet::wgsl {
namespace {

/// In a depthwise convolution the batches are the channels, and four of them are neighbours.
bool runsAcrossBatches(const Product& product) {
  const auto runs = [&](const plan::Matrices& side) {
    return walksInFours(side.batch) && stridesByFours(side.lines) && stridesByFours(side.depth);
  };
  const plan::MatMul& step = product.step;
  return product.columns == 1 && (step.rowsFirst || product.rows == 1) && runs(step.left) && runs(step.right);
}

/// Declares `side`At, the offset of the sum's step `first`. Returns the code that moves it to the next step, which
/// counts through the loops of a convolution's window with no division.
std::string beginWalk(Shader& shader, std::string_view side, const plan::Matrices& matrices, std::string_view line) {
  const plan::Walk& walk = matrices.depth;
  const std::string batchOffset = shader.offsetsOf(matrices.batch).at("batch");
  const std::string lineOffset = shader.offsetsOf(matrices.lines).at(line);
  shader.line("var ", side, "At = ", batchOffset, " + ", lineOffset, " + ", shader.offsetsOf(walk).at("first"), ";");
  std::string advance;
  std::string closing;
  int64_t inner = 1;
  int64_t covered = 0;
  for (size_t i = walk.size(); i-- > 0; inner *= walk[i].size) {
    advance += text(side, "At += ", shader.parameter(walk[i].stride - covered), ";\n");
    covered = int64_t{walk[i].size} * walk[i].stride;
    if (i == 0) break;
    const std::string counter = text(side, "Count", i);
    const std::string size = shader.parameter(walk[i].size);
    shader.line("var ", counter, " = first / ", shader.parameter(inner), " % ", size, ";");
    advance +=
        filledIn("$counter++;\nif ($counter == $size) {\n$counter = 0u;\n", {{"counter", counter}, {"size", size}});
    closing += "}";
  }
  return advance + closing;
}

}  // namespace

/// The threads of a workgroup share the sums of a few columns, and neighbouring threads read neighbouring weights.
void addFewRows(Target& target, const Product& product) {
  const int64_t lanes = powerOfTwo(divideRoundingUp<int64_t>(product.depth, 4), 32);
  const int64_t quads = kThreads / lanes;
  const int64_t across = divideRoundingUp(product.columns, 4 * quads);
  Shader shader(target.placer);
  shader.defineConstants({{"rows", product.rows}});
  shader.defineSizes({{"lanes", lanes}, {"quads", quads}, {"across", across}});
  defineRowDelivery(target, shader, product);
  defineBlocks(shader, "left", product.step.left);
  defineBlocks(shader, "right", product.step.right);
  shader.line("var<workgroup> shares: array<vec4f, rows * threads>;");
  shader.beginMain();
  shader.line(runsAlongSum(product.step.right) ? "let lane = thread % sizes.lanes;\nlet quad = thread / sizes.lanes;"
                                               : "let lane = thread / sizes.quads;\nlet quad = thread % sizes.quads;",
              R"(
let batch = group / sizes.across;
let column = (group % sizes.across * sizes.quads + quad) * 4u;
let leftPlace = leftLines(batch, 0u);
let rightPlace = rightLines(batch, column);
var sums = array<vec4f, rows>();
for (var k = lane * 4u; k < sizes.depth; k += sizes.lanes * 4u) {
  let weights = rightBlock(rightPlace, k);
  let factors = transpose(leftBlock(leftPlace, k));
  for (var row = 0u; row < rows; row++) { sums[row] += weights * factors[row]; }
}
for (var row = 0u; row < rows; row++) { shares[row * threads + lane * sizes.quads + quad] = sums[row]; }
workgroupBarrier();
if (lane < rows) {
  var sum = vec4f();
  for (var i = 0u; i < sizes.lanes; i++) { sum += shares[lane * threads + i * sizes.quads + quad]; }
  deliverRow(0u, batch, lane, column, sum);
})");
  target.add(shader, across * product.batches);
}

/// Each thread has a result of its own.
void addDirect(Target& target, const Product& product) {
  const plan::MatMul& step = product.step;
  Shader shader(target.placer);
  const FloatSource left(shader, "left", step.left.start, step.left.encoded);
  const FloatSource right(shader, "right", step.right.start, step.right.encoded);
  const int64_t lanes = runsAcrossBatches(product) && left.isAligned() && right.isAligned() ? 4 : 1;
  defineDelivery(target, shader, product, lanes);
  const int64_t threads = product.count() / lanes * product.parts;
  shader.forEachIndex(threads);
  shader.fill(R"(let part = index * $lanes / sizes.results;
let position = index * $lanes % sizes.results;
let column = position % sizes.columns;
let $inner = position / sizes.columns % sizes.$count;
let $outer = position / sizes.columns / sizes.$count;
let first = part * sizes.partDepth;)",
              {{"lanes", word(lanes)},
               {"inner", step.rowsFirst ? "batch" : "row"},
               {"outer", step.rowsFirst ? "row" : "batch"},
               {"count", step.rowsFirst ? "batches" : "rows"}});
  std::string advance = beginWalk(shader, "left", step.left, "row");
  advance += beginWalk(shader, "right", step.right, "column");
  shader.fill(R"(var sum = vec4f();
for (var k = first; k < min(first + sizes.partDepth, sizes.depth); k++) {
  sum += $left * $right;
  $advance
}
deliver(part, position, sum);)",
              {{"left", lanes == 4 ? left.four("leftAt") : left.one("leftAt")},
               {"right", lanes == 4 ? right.four("rightAt") : right.one("rightAt")},
               {"advance", advance}});
  target.addEach(shader, threads);
}

}  // namespace gradlet::wgsl
