// The general product. A workgroup stages slices of both operands in its memory, and its threads sum in registers.
#include "wgsl/product.h"

namespace gradlet::wgsl {
namespace {

constexpr std::string_view kFullQuads = R"(alias Quad = vec4f;
fn staged(values: vec4f) -> Quad { return values; }
fn unstaged(quad: Quad) -> vec4f { return quad; })";

constexpr std::string_view kHalfQuads = R"(alias Quad = vec4<f16>;
fn staged(values: vec4f) -> Quad { return Quad(values); }
fn unstaged(quad: Quad) -> vec4f { return vec4f(quad); })";

constexpr std::string_view kPackedQuads = R"(alias Quad = vec2u;
fn staged(values: vec4f) -> Quad { return Quad(pack2x16float(values.xy), pack2x16float(values.zw)); }
fn unstaged(quad: Quad) -> vec4f { return vec4f(unpack2x16float(quad.x), unpack2x16float(quad.y)); })";

/// A thread fetches at most one block of each operand's slice. Neighbouring threads take neighbours in memory.
constexpr std::string_view kFindBlock = R"(let $sideNumber = $thread;
let $sideIsMine = $sideNumber < $sideQuads * tileDepth / 4u;
let $sideQuad = $quad;
let $sideStep = $step * 4u;
let $sidePlace = $sideLines(batch, $sideStart + $sideQuad * 4u);
var $sideNext = mat4x4f();)";

constexpr std::string_view kFetchBlock =
    "if ($sideIsMine && start < end) { $sideNext = $sideBlock($sidePlace, start + $sideStep); }";

constexpr std::string_view kStageBlock = R"(for (var i = 0u; i < 4u && $sideIsMine; i++) {
  $sideSlice[($sideStep + i) * $sideQuads + $sideQuad] = staged($sideNext[i]);
})";

void findBlock(Shader& shader, std::string_view side, const plan::Matrices& matrices, std::string_view thread) {
  const std::string number = text(side, "Number");
  const bool isAlongSum = runsAlongSum(matrices);
  shader.fill(kFindBlock, {{"side", side},
                           {"thread", thread},
                           {"quad", isAlongSum ? number + " / (tileDepth / 4u)" : text(number, " % ", side, "Quads")},
                           {"step", isAlongSum ? number + " % (tileDepth / 4u)" : text(number, " / ", side, "Quads")}});
}

std::string sumsOf(int64_t row, int64_t column) { return text("sums", row, column); }

void addUpSlices(Shader& shader, Tiling tiling) {
  shader.line("for (var k = 0u; k < tileDepth; k++) {");
  for (int64_t row = 0; row < tiling.rowBlocks; ++row)
    shader.line("let a", row, " = unstaged(leftSlice[k * leftQuads + ", word(row), " * threadRows + y]);");
  for (int64_t column = 0; column < tiling.columnBlocks; ++column) {
    shader.line("let b", column, " = unstaged(rightSlice[k * rightQuads + ", word(column), " * threadColumns + x]);");
    for (int64_t row = 0; row < tiling.rowBlocks; ++row)
      shader.line(sumsOf(row, column), " = addOuter(", sumsOf(row, column), ", a", row, ", b", column, ");");
  }
  shader.line("}");
}

}  // namespace

void addTiled(Target& target, const Product& product, Tiling tiling) {
  const int64_t down = divideRoundingUp(product.rows, tiling.rows());
  const int64_t across = divideRoundingUp(product.columns, tiling.columns());
  // A short sum is seldom a layer. It may be positions times frequencies, which float16 would spoil.
  const bool isMixed = target.setting.isMixed && product.depth > kTileDepth;
  Shader shader(target.placer, tiling.threads());
  shader.usesHalves = isMixed && target.setting.device.hasHalves;
  shader.defineConstants({{"tileDepth", kTileDepth},
                          {"threadRows", tiling.threadRows},
                          {"threadColumns", tiling.threadColumns},
                          {"columnBlocks", tiling.columnBlocks},
                          {"blocks", tiling.rowBlocks * tiling.columnBlocks},
                          {"leftQuads", tiling.rows() / 4},
                          {"rightQuads", tiling.columns() / 4}});
  shader.defineSizes({{"down", down}, {"across", across}});
  defineRowDelivery(target, shader, product);
  defineBlocks(shader, "left", product.step.left, product.reading);
  defineBlocks(shader, "right", product.step.right, product.reading);
  shader.line(shader.usesHalves ? kHalfQuads : (isMixed ? kPackedQuads : kFullQuads), R"(
var<workgroup> leftSlice: array<Quad, tileDepth * leftQuads>;
var<workgroup> rightSlice: array<Quad, tileDepth * rightQuads>;)");

  shader.beginMain();
  shader.line(R"(let rightStart = group % sizes.across * rightQuads * 4u;
let leftStart = group / sizes.across % sizes.down * leftQuads * 4u;
let matrix = group / (sizes.down * sizes.across);
let batch = matrix % sizes.batches;
let part = matrix / sizes.batches;
let x = thread % threadColumns;
let y = thread / threadColumns;
let first = part * sizes.partDepth;
let end = min(first + sizes.partDepth, sizes.depth);)");
  findBlock(shader, "left", product.step.left, "thread");
  findBlock(shader, "right", product.step.right, "(thread + rightQuads * tileDepth / 4u) % threads");
  std::string allSums;
  for (int64_t block = 0; block < tiling.rowBlocks * tiling.columnBlocks; ++block) {
    const std::string sums = sumsOf(block / tiling.columnBlocks, block % tiling.columnBlocks);
    shader.line("var ", sums, " = mat4x4f();");
    allSums += sums + ", ";
  }
  // The next slices are on their way from memory while the last are added up.
  shader.line("for (var start = first; start < end + tileDepth; start += tileDepth) {");
  for (const char* side : {"left", "right"}) shader.fill(kFetchBlock, {{"side", side}});
  shader.line("if (start > first) {");
  addUpSlices(shader, tiling);
  shader.line("}\nworkgroupBarrier();");
  for (const char* side : {"left", "right"}) shader.fill(kStageBlock, {{"side", side}});
  shader.fill(R"(workgroupBarrier();
}
let results = array($sums);
for (var i = 0u; i < 4u * blocks; i++) {
  let block = i / 4u;
  let row = leftStart + (block / columnBlocks * threadRows + y) * 4u + i % 4u;
  let column = rightStart + (block % columnBlocks * threadColumns + x) * 4u;
  deliverRow(part, batch, row, column, results[block][i % 4u]);
})",
              {{"sums", allSums}});
  target.add(shader, down * across * product.batches * product.parts);
}

}  // namespace gradlet::wgsl
