// Ordering: two sorts of positions, and the top k.
#include <algorithm>

#include "wgsl/kernels.h"

namespace gradlet::wgsl {
namespace {

/// The most positions that one workgroup sorts by itself.
constexpr int64_t kChunk = 1024;

/// Defines rankOf(row, position), which is lowest for the value that comes first, and precedes(rank, rank).
void defineOrder(Shader& shader, const Ranking& ranking) {
  shader.defineSizes({{"rows", ranking.rows}, {"length", ranking.size}});
  const std::string value = shader.load(shader.input(ranking.values, ranking.type), "row * sizes.length + position");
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
  shader.defineSizes({{"firstRun", stages.firstRun},
                      {"lastRun", stages.lastRun},
                      {"farthest", stages.farthest},
                      {"nearest", stages.nearest},
                      {"chunk", chunk},
                      {"chunks", padded / chunk}});
  shader.beginMain();
  shader.line(R"(let row = group / sizes.chunks;
let first = group % sizes.chunks * sizes.chunk;
let start = row * sizes.length;
for (var i = first + thread; sizes.firstRun == 2u && i < min(first + sizes.chunk, sizes.length); i += threads) {)");
  shader.storeBits(order, "start + i", "i");
  shader.line(R"(}
for (var run = sizes.firstRun; run <= sizes.lastRun; run *= 2u) {
for (var gap = min(run / 2u, sizes.farthest); gap >= sizes.nearest; gap /= 2u) {
storageBarrier();
for (var pair = first / 2u + thread; pair < (first + sizes.chunk) / 2u; pair += threads) {
let low = pair / gap * 2u * gap + pair % gap;
let high = select(low + gap, low ^ (run - 1u), gap == run / 2u);
if (high >= sizes.length) { continue; })");
  shader.line("let a = ", shader.loadBits(order, "start + low"), ";\nlet b = ", shader.loadBits(order, "start + high"),
              ";\nif (precedes(rankOf(row, a), rankOf(row, b))) { continue; }");
  shader.storeBits(order, "start + low", "b");
  shader.storeBits(order, "start + high", "a");
  shader.line("}\n}\n}");
  target.add(shader, ranking.rows * (padded / chunk));
}

/// Each value counts those that precede it. That is more work than a bitonic sort, but one dispatch with no barrier.
void addCounting(Target& target, const Ranking& ranking, plan::Location location) {
  Shader shader(target.placer);
  defineOrder(shader, ranking);
  shader.forEachIndex(ranking.rows * ranking.size);
  shader.line(R"(let row = index / sizes.length;
let own = rankOf(row, index % sizes.length);
var place = row * sizes.length;
for (var other = 0u; other < sizes.length; other++) { place += u32(precedes(rankOf(row, other), own)); })");
  shader.storeBits(shader.output(location, DType::Uint32), "place", "own.z");
  target.addEach(shader, ranking.rows * ranking.size);
}

/// The first of each row needs no sort.
void addBest(Target& target, const Ranking& ranking, plan::Location positions) {
  const int64_t team = powerOfTwo(ranking.size / 8, kThreads);
  Shader shader(target.placer);
  defineOrder(shader, ranking);
  shader.line("var<workgroup> ranks: array<vec3u, ", kThreads, ">;");
  shader.beginMain();
  shader.defineSizes({{"team", team}});
  shader.line(R"(let member = thread % sizes.team;
let row = (group * threads + thread) / sizes.team;
var best = vec3u(~0u);
for (var i = member; row < sizes.rows && i < sizes.length; i += sizes.team) {
  let rank = rankOf(row, i);
  if (precedes(rank, best)) { best = rank; }
}
for (var reach = sizes.team / 2u; reach > 0u; reach /= 2u) {
  if (member >= reach && member < 2u * reach) { ranks[thread] = best; }
  workgroupBarrier();
  if (member < reach && precedes(ranks[thread + reach], best)) { best = ranks[thread + reach]; }
}
if (row >= sizes.rows || member > 0u) { return; })");
  shader.store(shader.output(positions, DType::Int64), "row", "vec2u(best.z, 0u)");
  target.add(shader, divideRoundingUp(ranking.rows, kThreads / team));
}

}  // namespace

plan::Location addSort(Target& target, const Ranking& ranking) {
  const plan::Location order = target.scratch(ranking.rows * ranking.size * sizeof(uint32_t));
  constexpr int64_t kMostComparisons = 1 << 24;
  if (ranking.rows * ranking.size <= kMostComparisons / ranking.size) {
    addCounting(target, ranking, order);
    return order;
  }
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
               shader.load(order, shader.offsetsOf({{step.rows, step.size}, {step.k, 1}}).at("index")));
  target.addEach(shader, step.rows * step.k);
}

}  // namespace gradlet::wgsl
