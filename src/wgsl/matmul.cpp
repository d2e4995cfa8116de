// Chooses the shader for a matrix product. Convolutions are products too, whose patches are only another walk.
#include <algorithm>
#include <utility>

#include "wgsl/kernels.h"
#include "wgsl/map_program.h"
#include "wgsl/product.h"

namespace gradlet::wgsl {
namespace {

/// A shorter sum is not worth a second dispatch.
constexpr int64_t kShortestPart = 128;

/// It must not depend on the tiling, since it decides the order of the sum.
void split(Product& product, bool isDirect, uint64_t largestBuffer) {
  constexpr int64_t kUsualSide = 64;
  // A tile's thread does so much that it counts as four.
  const int64_t threads = isDirect ? product.count()
                                   : divideRoundingUp(product.rows, kUsualSide) *
                                         divideRoundingUp(product.columns, kUsualSide) * product.batches * 4 * kThreads;
  const auto mostParts = static_cast<int64_t>(largestBuffer / (product.count() * sizeof(float)));
  const int64_t wanted =
      std::max<int64_t>(std::min({product.depth / kShortestPart, kBusyThreads / threads, mostParts}), 1);
  product.partDepth = roundUp(divideRoundingUp(product.depth, wanted), kTileDepth);
  product.parts = divideRoundingUp(product.depth, product.partDepth);
}

/// Defines finish(position, results).
void defineFinish(Shader& shader, const plan::MapProgram& program, int64_t lanes) {
  shader.line("fn finish(position: u32, results: vec4f) {");
  for (int64_t lane = 0; lane < lanes; ++lane)
    shader.line("let ", nameOf(plan::kHead, lane), " = results[", lane, "];");
  emitProgram(shader, program, lanes);
  shader.line("}");
}

plan::Location partialSumsOf(Target& target, const Product& product) {
  return target.scratch((product.parts > 1 ? product.parts * product.count() : 1) * sizeof(float));
}

void addSumOfParts(Target& target, const Product& product) {
  const int64_t lanes = lanesFor(product.count());
  Shader shader(target.placer);
  defineFinish(shader, product.after, lanes);
  const Region sums = shader.input(partialSumsOf(target, product), DType::Float32);
  const std::string_view index = "part * sizes.results + position";
  shader.defineSizes({{"parts", product.parts}, {"results", product.count()}});
  shader.forEachIndex(product.count() / lanes);
  shader.fill(R"(let position = index * $lanes;
var sum = vec4f();
for (var part = 0u; part < sizes.parts; part++) { sum += $term; }
finish(position, sum);)",
              {{"lanes", word(lanes)}, {"term", lanes == 4 ? shader.loadFour(sums, index) : shader.load(sums, index)}});
  target.addEach(shader, product.count() / lanes);
}

}  // namespace

void defineDelivery(Target& target, Shader& shader, const Product& product, int64_t lanes) {
  shader.defineSizes({{"batches", product.batches},
                      {"rows", product.rows},
                      {"columns", product.columns},
                      {"depth", product.depth},
                      {"results", product.count()},
                      {"parts", product.parts},
                      {"partDepth", product.partDepth}});
  defineFinish(shader, product.after, lanes);
  // Whether the sum is cut depends on the batch, so one shader does both.
  shader.line(R"(fn deliver(part: u32, position: u32, results: vec4f) {
if (sizes.parts == 1u) { finish(position, results); return; }
let index = part * sizes.results + position;)");
  const Region sums = shader.output(partialSumsOf(target, product), DType::Float32);
  if (lanes == 4) {
    shader.storeFour(sums, "index", "results");
  } else {
    shader.store(sums, "index", "results.x");
  }
  shader.line("}");
}

void defineRowDelivery(Target& target, Shader& shader, const Product& product) {
  const int64_t lanes = product.reading == Reading::ByFours ? lanesFor(product.columns) : 1;
  defineDelivery(target, shader, product, lanes);
  shader.fill(R"(fn deliverRow(part: u32, batch: u32, row: u32, column: u32, results: vec4f) {
if (row >= sizes.rows || column >= sizes.columns) { return; }
let position = ($line) * sizes.columns + column;)",
              {{"line", product.step.rowsFirst ? "row * sizes.batches + batch" : "batch * sizes.rows + row"}});
  shader.line(lanes == 4 ? "deliver(part, position, results);\n}"
                         : R"(for (var i = 0u; i < min(4u, sizes.columns - column); i++) {
  deliver(part, position + i, vec4f(results[i]));
}
})");
}

void addKernel(Target& target, const plan::MatMul& step) {
  Product product{step,
                  lengthOf(step.left.batch),
                  lengthOf(step.left.lines),
                  lengthOf(step.right.lines),
                  lengthOf(step.left.depth),
                  step.epilogue};
  if (step.epilogue.outputs.empty()) {
    product.after = {
        .outputs = {{plan::kHead, {DType::Float32, step.output, {{static_cast<plan::Index>(product.count()), 1}}}}}};
  }
  const bool isOfPlanes = std::exchange(target.isAfterWinograd, false);
  // A sum that is far longer than the row is wide needs more workgroups than the columns give.
  if (product.rows <= 4 && product.columns >= 4 && product.depth >= 32 && product.depth <= 512 * product.columns)
    return addFewRows(target, product);
  const bool isDirect = product.rows == 1 || product.columns == 1;
  split(product, isDirect, target.setting.device.bufferSize);
  // In a batch of plain matrices, as in attention, any of the sizes may be the length of a text.
  const bool hasLengths = product.batches > 1 && !isOfPlanes && !step.rowsFirst;
  if (isDirect) {
    addDirect(target, product);
  } else if (hasLengths) {
    product.reading = Reading::Singly;
    addTiled(target, product, target.setting.tilings.forFewResults());
  } else {
    addTiled(target, product, target.setting.tilings.choose(product.rows, product.columns, runsAlongSum(step.left)));
  }
  if (product.parts > 1) addSumOfParts(target, product);
}

}  // namespace gradlet::wgsl
