// Matrix products, and with them convolutions, whose patches are only another walk.
#include <algorithm>

#include "wgsl/decode.h"
#include "wgsl/kernels.h"
#include "wgsl/map_program.h"
#include "wgsl/scalars.h"

namespace gradlet::wgsl {
namespace {

/// A workgroup loads this many steps of the sum into its memory at a time.
constexpr int64_t kTileDepth = 16;
/// A shorter sum is not worth a second dispatch.
constexpr int64_t kShortestPart = 128;

struct Sizes {
  int64_t batches;
  int64_t rows;
  int64_t columns;
  int64_t depth;

  int64_t count() const { return batches * rows * columns; }
};

/// A product with few results and a long sum, as a weight's gradient is, is cut along the sum.
struct Split {
  int64_t parts;
  int64_t length;

  static Split of(int64_t depth, int64_t threads) {
    const int64_t wanted = std::max<int64_t>(std::min(depth / kShortestPart, kBusyThreads / threads), 1);
    const int64_t length = roundUp(divideRoundingUp(depth, wanted), kTileDepth);
    return {divideRoundingUp(depth, length), length};
  }
};

plan::MapProgram storingTo(plan::Location location, int64_t count) {
  return {.outputs = {{plan::kHead, {DType::Float32, location, {{static_cast<plan::Index>(count), 1}}}}}};
}

/// Defines finish(position, results), for the first `lanes` of the results.
void defineFinish(Shader& shader, const plan::MapProgram& program, int64_t lanes) {
  shader.line("fn finish(position: u32, results: vec4f) {");
  for (int64_t lane = 0; lane < lanes; ++lane)
    shader.line("let ", nameOf(plan::kHead, lane), " = results[", lane, "];");
  emitProgram(shader, program, lanes);
  shader.line("}");
}

/// Defines `name`(batch, line, k): four lines by four steps of the sum, a step in each column, zeros beyond the edges.
/// Returns whether memory runs along the sum.
bool defineBlock(Shader& shader, std::string_view name, const plan::Matrices& matrices) {
  const FloatSource source(shader, name, matrices.start, matrices.encoded);
  const bool isAligned = source.isAligned() && stridesByFours(matrices.batch);
  const bool byLines = isAligned && walksInFours(matrices.lines) && stridesByFours(matrices.depth);
  const bool byDepth = !byLines && isAligned && walksInFours(matrices.depth) && stridesByFours(matrices.lines);
  shader.line("fn ", name, "(batch: u32, line: u32, k: u32) -> mat4x4f {\nlet lines = line + vec4u(0, 1, 2, 3);",
              "\nlet steps = k + vec4u(0, 1, 2, 3);\nlet hasLine = lines < vec4u(", word(lengthOf(matrices.lines)),
              ");\nlet hasStep = steps < vec4u(", word(lengthOf(matrices.depth)), ");\nlet lineAt = vec4u(",
              offsetIn(matrices.lines, "lines"), ") + ", offsetIn(matrices.batch, "batch"), ";\nlet stepAt = vec4u(",
              offsetIn(matrices.depth, "steps"), ");\nvar block = mat4x4f();");
  // A GPU's compiler unrolls these loops. Unrolled here, they would take a software renderer seconds to compile.
  const std::string index = "lineAt[j] + stepAt[i]";
  shader.line("for (var i = 0u; i < ", byDepth ? "1u" : "4u", "; i++) {\nfor (var j = 0u; j < ", byLines ? "1u" : "4u",
              "; j++) {\nif (hasLine[j] && hasStep[i]) { ",
              byLines || byDepth ? "block[i + j] = " + source.four(index) : "block[i][j] = " + source.one(index),
              "; }\n}\n}");
  shader.line(byDepth ? "return transpose(block);\n}" : "return block;\n}");
  return !matrices.depth.empty() && matrices.depth.back().stride == 1;
}

/// Brings a slice of `quads` * 4 lines into the workgroup array `name`s, a block for each thread from `firstThread` on.
void emitSliceLoad(Shader& shader, std::string_view name, int64_t quads, bool runsAlongSum, int64_t firstThread) {
  const std::array parts{text(name), word(quads), word(kTileDepth / 4), word(firstThread)};
  shader.line(filledIn(text("if (thread >= $3 && thread - $3 < $1 * $2) {\nlet number = thread - $3;\n",
                            runsAlongSum ? "let quad = number / $2;\nlet k = number % $2 * 4u;"
                                         : "let quad = number % $1;\nlet k = number / $1 * 4u;",
                            R"(
let block = $0(batch, $0Start + quad * 4u, start + k);
for (var i = 0u; i < 4u; i++) { $0s[(k + i) * $1 + quad] = block[i]; }
})"),
                       parts));
}

/// A workgroup computes up to 64 by 64 results, and each of its threads 8 by 4 of them in registers.
struct Tiling {
  int64_t threadRows;
  int64_t threadColumns;
  int64_t down;
  int64_t across;

  explicit Tiling(const Sizes& sizes)
      : threadRows(powerOfTwo(divideRoundingUp<int64_t>(sizes.rows, 8), 8)),
        threadColumns(powerOfTwo(divideRoundingUp<int64_t>(sizes.columns, 4), 16)) {
    // Narrow results leave threads, and room in workgroup memory, for more rows.
    if (threadColumns < 16 && sizes.rows > 64) threadRows = 16;
    down = divideRoundingUp(sizes.rows, 8 * threadRows);
    across = divideRoundingUp(sizes.columns, 4 * threadColumns);
  }
};

std::string positionIn(const plan::MatMul& step, const Sizes& sizes) {
  return text("part * ", word(sizes.count()), " + ",
              step.rowsFirst ? text("(row * ", word(sizes.batches), " + batch)")
                             : text("(batch * ", word(sizes.rows), " + row)"),
              " * ", word(sizes.columns), " + column");
}

void defineFinishRow(Shader& shader, const plan::MatMul& step, const Sizes& sizes) {
  shader.line(
      "fn finishRow(part: u32, batch: u32, row: u32, column: u32, results: vec4f) {\nif (row >= ", word(sizes.rows),
      " || column >= ", word(sizes.columns), ") { return; }\nlet position = ", positionIn(step, sizes), ";");
  if (lanesFor(sizes.columns) == 4) return shader.line("finish(position, results);\n}");
  shader.line("for (var i = 0u; i < min(4u, ", word(sizes.columns),
              " - column); i++) { finish(position + i, vec4f(results[i])); }\n}");
}

void addTiled(Target& target, const plan::MatMul& step, const Sizes& sizes, Split split,
              const plan::MapProgram& after) {
  const Tiling tiling(sizes);
  const int64_t leftQuads = 2 * tiling.threadRows;
  const int64_t tiles = tiling.down * tiling.across;
  Shader shader(target.placer);
  defineFinish(shader, after, lanesFor(sizes.columns));
  defineFinishRow(shader, step, sizes);
  const bool leftRunsAlongSum = defineBlock(shader, "left", step.left);
  const bool rightRunsAlongSum = defineBlock(shader, "right", step.right);
  shader.line("var<workgroup> lefts: array<vec4f, ", kTileDepth * leftQuads, ">;\nvar<workgroup> rights: array<vec4f, ",
              kTileDepth * tiling.threadColumns, ">;");
  shader.beginMain();
  const std::array parts{word(tiling.threadRows), word(tiling.threadColumns), word(tiling.down), word(tiling.across),
                         word(sizes.batches),     word(split.length),         word(sizes.depth), word(kTileDepth)};
  shader.line(filledIn(R"(let rightStart = group % $3 * $1 * 4u;
let leftStart = group / $3 % $2 * $0 * 8u;
let batch = group / ($2 * $3) % $4;
let part = group / ($2 * $3 * $4);
let x = thread % $1;
let y = thread / $1;
var upper = mat4x4f();
var lower = mat4x4f();
for (var start = part * $5; start < min((part + 1u) * $5, $6); start += $7) {)",
                       parts));
  emitSliceLoad(shader, "left", leftQuads, leftRunsAlongSum, 0);
  emitSliceLoad(shader, "right", tiling.threadColumns, rightRunsAlongSum, kThreads / 2);
  shader.line(filledIn(R"(workgroupBarrier();
for (var k = 0u; k < $7 && y < $0; k++) {
  let a = lefts[k * 2u * $0 + y];
  let b = lefts[k * 2u * $0 + $0 + y];
  let c = rights[k * $1 + x];
  upper += mat4x4f(a.x * c, a.y * c, a.z * c, a.w * c);
  lower += mat4x4f(b.x * c, b.y * c, b.z * c, b.w * c);
}
workgroupBarrier();
}
let results = array(upper, lower);
for (var i = 0u; i < 8u && y < $0; i++) {
  finishRow(part, batch, leftStart + (i / 4u * $0 + y) * 4u + i % 4u, rightStart + x * 4u, results[i / 4u][i % 4u]);
})",
                       parts));
  target.add(shader, tiles * sizes.batches * split.parts);
}

/// With few rows, as in generating a token, each weight is read once. So the threads of a workgroup share the sums of a
/// few columns, and neighbouring threads read neighbouring weights.
void addFewRows(Target& target, const plan::MatMul& step, const Sizes& sizes, const plan::MapProgram& after) {
  const int64_t lanes = powerOfTwo(divideRoundingUp<int64_t>(sizes.depth, 4), 32);
  const int64_t quads = kThreads / lanes;
  const int64_t across = divideRoundingUp(sizes.columns, 4 * quads);
  Shader shader(target.placer);
  defineFinish(shader, after, lanesFor(sizes.columns));
  defineFinishRow(shader, step, sizes);
  defineBlock(shader, "left", step.left);
  const bool runsAlongSum = defineBlock(shader, "right", step.right);
  shader.line("const lanes = ", word(lanes), ";\nconst quads = ", word(quads), ";\nconst across = ", word(across),
              ";\nconst rows = ", word(sizes.rows), ";\nconst depth = ", word(sizes.depth),
              ";\nvar<workgroup> shares: array<vec4f, rows * quads * lanes>;");
  shader.beginMain();
  shader.line(runsAlongSum ? "let lane = thread % lanes;\nlet quad = thread / lanes;"
                           : "let lane = thread / quads;\nlet quad = thread % quads;",
              R"(
let batch = group / across;
let column = (group % across * quads + quad) * 4u;
var sums = array<vec4f, rows>();
for (var k = lane * 4u; k < depth; k += lanes * 4u) {
  let weights = right(batch, column, k);
  let factors = transpose(left(batch, 0u, k));
  for (var row = 0u; row < rows; row++) { sums[row] += weights * factors[row]; }
}
for (var row = 0u; row < rows; row++) { shares[(row * lanes + lane) * quads + quad] = sums[row]; }
workgroupBarrier();
if (lane < rows) {
  var sum = vec4f();
  for (var i = 0u; i < lanes; i++) { sum += shares[(lane * lanes + i) * quads + quad]; }
  finishRow(0u, batch, lane, column, sum);
})");
  target.add(shader, across * sizes.batches);
}

/// In a depthwise convolution the batches are the channels, and four of them are neighbours.
bool runsAcrossBatches(const plan::MatMul& step, const Sizes& sizes) {
  const auto runs = [&](const plan::Matrices& side) {
    return walksInFours(side.batch) && stridesByFours(side.lines) && stridesByFours(side.depth);
  };
  return sizes.columns == 1 && (step.rowsFirst || sizes.rows == 1) && runs(step.left) && runs(step.right);
}

/// With one row or one column there is nothing to share in workgroup memory. Each thread has a result of its own.
void addDirect(Target& target, const plan::MatMul& step, const Sizes& sizes, Split split,
               const plan::MapProgram& after) {
  Shader shader(target.placer);
  const FloatSource left(shader, "left", step.left.start, step.left.encoded);
  const FloatSource right(shader, "right", step.right.start, step.right.encoded);
  const int64_t lanes = runsAcrossBatches(step, sizes) && left.isAligned() && right.isAligned() ? 4 : 1;
  const auto element = [&](const FloatSource& source, const plan::Matrices& side, std::string_view line) {
    const std::string index =
        text(offsetIn(side.batch, "batch"), " + ", offsetIn(side.lines, line), " + ", offsetIn(side.depth, "k"));
    return lanes == 4 ? source.four(index) : source.one(index);
  };
  defineFinish(shader, after, lanes);
  const int64_t threads = sizes.count() / lanes * split.parts;
  shader.forEachIndex(threads);
  const std::array parts{word(lanes),
                         word(sizes.count()),
                         word(sizes.columns),
                         word(step.rowsFirst ? sizes.batches : sizes.rows),
                         text(step.rowsFirst ? "batch" : "row"),
                         text(step.rowsFirst ? "row" : "batch"),
                         word(split.length),
                         word(sizes.depth),
                         element(left, step.left, "row"),
                         element(right, step.right, "column")};
  shader.line(filledIn(R"(let position = index * $0;
let part = position / $1;
let column = position % $2;
let $4 = position / $2 % $3;
let $5 = position % $1 / $2 / $3;
var sum = vec4f();
for (var k = part * $6; k < min((part + 1u) * $6, $7); k++) { sum += $8 * $9; }
finish(position, sum);)",
                       parts));
  target.addEach(shader, threads);
}

void addSumOfParts(Target& target, plan::Location sums, int64_t parts, int64_t count, const plan::MapProgram& after) {
  const int64_t lanes = lanesFor(count);
  Shader shader(target.placer);
  defineFinish(shader, after, lanes);
  const Region region = shader.input(sums, DType::Float32);
  const std::string index = text("part * ", word(count), " + position");
  shader.forEachIndex(count / lanes);
  shader.line("let position = index * ", word(lanes), ";\nvar sum = vec4f();\nfor (var part = 0u; part < ", word(parts),
              "; part++) { sum += ", lanes == 4 ? shader.loadFour(region, index) : shader.load(region, index),
              "; }\nfinish(position, sum);");
  target.addEach(shader, count / lanes);
}

}  // namespace

void addKernel(Target& target, const plan::MatMul& step) {
  const Sizes sizes{lengthOf(step.left.batch), lengthOf(step.left.lines), lengthOf(step.right.lines),
                    lengthOf(step.left.depth)};
  const plan::MapProgram after = step.epilogue.outputs.empty() ? storingTo(step.output, sizes.count()) : step.epilogue;
  // A sum that is far longer than the row is wide needs more workgroups than the columns give.
  if (sizes.rows <= 4 && sizes.columns >= 4 && sizes.depth >= 32 && sizes.depth <= 512 * sizes.columns)
    return addFewRows(target, step, sizes, after);
  const bool isDirect = sizes.rows == 1 || sizes.columns == 1;
  const Tiling tiling(sizes);
  const int64_t threads = isDirect ? sizes.count() : tiling.down * tiling.across * sizes.batches * kThreads;
  const uint64_t resultSize = sizes.count() * sizeof(float);
  const auto mostParts = static_cast<int64_t>(std::max<uint64_t>(target.limits.bufferSize / resultSize, 1));
  // A tile's thread does so much that fewer of them are enough.
  const Split split = Split::of(sizes.depth, std::max(threads * (isDirect ? 1 : 4), kBusyThreads / mostParts + 1));
  const auto addProduct = isDirect ? addDirect : addTiled;
  if (split.parts == 1) return addProduct(target, step, sizes, split, after);
  const plan::Location sums = target.scratch(split.parts * resultSize);
  addProduct(target, step, sizes, split, storingTo(sums, split.parts * sizes.count()));
  addSumOfParts(target, sums, split.parts, sizes.count(), after);
}

}  // namespace gradlet::wgsl
