// Ordering: a bitonic sort of positions, and the top k.
#include <algorithm>

#include "wgsl/kernels.h"
#include "wgsl/scalars.h"

namespace gradlet::wgsl {
namespace {

/// The most positions that one workgroup sorts by itself.
constexpr int64_t kChunk = 1024;

/// Defines rankOf(row, position), which is lowest for the value that comes first, and precedes(rank, rank).
void defineOrder(Shader& shader, const Ranking& ranking) {
  const std::string value =
      shader.load(shader.input(ranking.values, ranking.type), text("row * ", word(ranking.size), " + position"));
  const std::string_view flip = isSignedInteger(ranking.type) ? " ^ vec2u(0u, 0x80000000u)" : "";
  shader.line("fn rankOf(row: u32, position: u32) -> vec3u { return vec3u(", ranking.descends ? "~(" : "(",
              isFloat(ranking.type) ? text("vec2u(0u, orderOfFloat(", value, "))") : text(value, flip),
              R"(), position); }
fn precedes(a: vec3u, b: vec3u) -> bool { return select(isLess(a.xy, b.xy, false), a.z < b.z, all(a.xy == b.xy)); })");
}

/// Merges runs of each size from `firstRun` to `lastRun`, comparing at distances from `farthest` down to `nearest`.
struct Stages {
  int64_t firstRun;
  int64_t lastRun;
  int64_t farthest;
  int64_t nearest;
};

/// Every comparison puts the lower position first, so the rest of a power of two can be left out.
void addStages(Target& target, const Ranking& ranking, plan::Location location, int64_t padded, Stages stages) {
  const int64_t chunk = std::min(padded, kChunk);
  Shader shader(target.placer);
  defineOrder(shader, ranking);
  const Region order = shader.output(location, DType::Uint32);
  const auto given = [&](int64_t number) { return shader.parameter(static_cast<uint32_t>(number)); };
  const std::array parts{given(stages.firstRun), given(stages.lastRun), given(stages.farthest), given(stages.nearest),
                         word(ranking.size),     word(chunk),           word(padded / chunk),   word(kThreads)};
  shader.beginMain();
  shader.line(filledIn(R"(let row = group / $6;
let first = group % $6 * $5;
let start = row * $4;
for (var i = first + thread; $0 == 2u && i < min(first + $5, $4); i += $7) {)",
                       parts));
  shader.storeBits(order, "start + i", "i");
  shader.line(filledIn(R"(}
for (var run = $0; run <= $1; run *= 2u) {
for (var gap = min(run / 2u, $2); gap >= $3; gap /= 2u) {
storageBarrier();
for (var pair = first / 2u + thread; pair < (first + $5) / 2u; pair += $7) {
let low = pair / gap * 2u * gap + pair % gap;
let high = select(low + gap, low ^ (run - 1u), gap == run / 2u);
if (high >= $4) { continue; })",
                       parts));
  shader.line("let a = ", shader.loadBits(order, "start + low"), ";\nlet b = ", shader.loadBits(order, "start + high"),
              ";\nif (precedes(rankOf(row, a), rankOf(row, b))) { continue; }");
  shader.storeBits(order, "start + low", "b");
  shader.storeBits(order, "start + high", "a");
  shader.line("}\n}\n}");
  target.add(shader, ranking.rows * (padded / chunk));
}

/// The first of each row needs no sort.
void addBest(Target& target, const Ranking& ranking, plan::Location positions) {
  const int64_t team = powerOfTwo(ranking.size / 8, kThreads);
  Shader shader(target.placer);
  defineOrder(shader, ranking);
  shader.line("var<workgroup> ranks: array<vec3u, ", kThreads, ">;");
  shader.beginMain();
  shader.line(filledIn(R"(let member = thread % $0;
let row = group * ($1 / $0) + thread / $0;
var best = vec3u(~0u);
for (var i = member; row < $2 && i < $3; i += $0) {
  let rank = rankOf(row, i);
  if (precedes(rank, best)) { best = rank; }
}
for (var reach = $0 / 2u; reach > 0u; reach /= 2u) {
  if (member >= reach && member < 2u * reach) { ranks[thread] = best; }
  workgroupBarrier();
  if (member < reach && precedes(ranks[thread + reach], best)) { best = ranks[thread + reach]; }
}
if (row >= $2 || member > 0u) { return; })",
                       std::array{word(team), word(kThreads), word(ranking.rows), word(ranking.size)}));
  shader.store(shader.output(positions, DType::Int64), "row", "vec2u(best.z, 0u)");
  target.add(shader, divideRoundingUp(ranking.rows, kThreads / team));
}

}  // namespace

plan::Location addSort(Target& target, const Ranking& ranking) {
  const plan::Location order = target.scratch(ranking.rows * ranking.size * sizeof(uint32_t));
  const int64_t padded = 2 * powerOfTwo(divideRoundingUp<int64_t>(ranking.size, 2), kMaxElements);
  addStages(target, ranking, order, padded, {2, std::min(padded, kChunk), kChunk / 2, 1});
  for (int64_t run = 2 * kChunk; run <= padded; run *= 2) {
    for (int64_t gap = run / 2; gap >= kChunk; gap /= 2)
      addStages(target, ranking, order, padded, {run, run, gap, gap});
    addStages(target, ranking, order, padded, {run, run, kChunk / 2, 1});
  }
  return order;
}

void addKernel(Target& target, const plan::TopK& step) {
  const Ranking ranking{step.type, step.values, step.rows, step.size, step.wantsLargest};
  if (step.k == 1) return addBest(target, ranking, step.positions);
  Shader shader(target.placer);
  const Region order = shader.input(addSort(target, ranking), DType::Uint32);
  shader.forEachIndex(step.rows * step.k);
  shader.store(shader.output(step.positions, DType::Int64), "index",
               shader.load(order, offsetIn({{step.rows, step.size}, {step.k, 1}}, "index")));
  target.addEach(shader, step.rows * step.k);
}

}  // namespace gradlet::wgsl
