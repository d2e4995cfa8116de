// Gather and its adjoint.
#include "wgsl/decode.h"
#include "wgsl/kernels.h"

namespace gradlet::wgsl {
namespace {

/// Gives each thread `lanes` elements of [outer, count, inner], of which `slab`, `row` and `column` are the first.
void forEachOfRows(Shader& shader, const plan::Indexing& step, int64_t lanes) {
  shader.forEachIndex(step.outer * step.count * step.inner / lanes);
  shader.defineSizes({{"lanes", lanes}, {"columns", step.inner}, {"rows", step.count}, {"tableRows", step.size}});
  shader.line(R"(let position = index * sizes.lanes;
let column = position % sizes.columns;
let row = position / sizes.columns % sizes.rows;
let slab = position / sizes.columns / sizes.rows;)");
}

std::string elementOf(std::string_view rows, std::string_view row) {
  return text("(slab * sizes.", rows, " + ", row, ") * sizes.columns + column");
}

void addFill(Target& target, const plan::Scatter& step) {
  const int64_t count = step.outer * step.size * step.inner;
  Shader shader(target.placer);
  const Region table = shader.output(step.table, step.type);
  const bool isByFours = step.type == DType::Float32 && table.isAligned && count % 4 == 0;
  const std::string low = word(step.identityBytes);
  shader.forEachIndex(isByFours ? count / 4 : count);
  if (isByFours) {
    shader.storeFour(table, "index * 4u", text("vec4f(floatOf(", low, "))"));
  } else {
    shader.storeBits(table, "index",
                     sizeOf(step.type) == 8 ? text("vec2u(", low, ", ", word(step.identityBytes >> 32), ")") : low);
  }
  target.addEach(shader, isByFours ? count / 4 : count);
}

}  // namespace

void addKernel(Target& target, const plan::Gather& step) {
  Shader shader(target.placer);
  const Region rows = shader.output(step.rows, step.type);
  const std::string source =
      elementOf("tableRows", shader.load(shader.input(step.indices, DType::Int64), "row") + ".x");
  int64_t lanes = 1;
  if (step.type != DType::Float32) {
    forEachOfRows(shader, step, lanes);
    shader.storeBits(rows, "position", shader.loadBits(shader.input(step.table, step.type), source));
  } else if (const FloatSource table(shader, "table", step.table, step.encoded);
             table.isAligned() && rows.isAligned && step.inner % 4 == 0) {
    lanes = 4;
    forEachOfRows(shader, step, lanes);
    shader.storeFour(rows, "position", table.four(source));
  } else {
    forEachOfRows(shader, step, lanes);
    shader.store(rows, "position", table.one(source));
  }
  target.addEach(shader, step.outer * step.count * step.inner / lanes);
}

/// There are no atomics for floats, and their order would vary. So the rows are sorted by index, and the thread at the
/// first of each run of equal indices combines that run, in the order that the CPU does.
void addKernel(Target& target, const plan::Scatter& step) {
  addFill(target, step);
  Shader shader(target.placer);
  const Region order = shader.input(addSort(target, {DType::Int64, step.indices, 1, step.count, false}), DType::Uint32);
  const Region table = shader.output(step.table, step.type);
  shader.line("fn indexAt(rank: u32) -> u32 { return ",
              shader.load(shader.input(step.indices, DType::Int64), shader.loadBits(order, "rank")), ".x; }");
  const Region rows = shader.input(step.rows, step.type);
  const bool isByFours = step.type == DType::Float32 && step.op == ScalarOp::Add && step.inner % 4 == 0 &&
                         table.isAligned && rows.isAligned;
  const auto load = [&](const Region& region, const std::string& index) {
    return isByFours ? shader.loadFour(region, index) : shader.load(region, index);
  };
  forEachOfRows(shader, step, isByFours ? 4 : 1);
  shader.fill(R"(let chosen = indexAt(row);
if (row > 0u && indexAt(row - 1u) == chosen) { return; }
let place = $place;
var result = $identity;
for (var rank = row; rank < sizes.rows && indexAt(rank) == chosen; rank++) {
  let term = $term;
  result = $combined;
})",
              {{"place", elementOf("tableRows", "chosen")},
               {"identity", load(table, "place")},
               {"term", load(rows, elementOf("rows", shader.loadBits(order, "rank")))},
               {"combined", apply(step.op, step.type, step.type, std::array<std::string, 2>{"result", "term"})}});
  (shader.*(isByFours ? &Shader::storeFour : &Shader::store))(table, "place", "result");
  target.addEach(shader, step.outer * step.count * step.inner / (isByFours ? 4 : 1));
}

}  // namespace gradlet::wgsl
