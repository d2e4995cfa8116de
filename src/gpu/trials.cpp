#include "gpu/trials.h"

#include "gpu/commands.h"

namespace gradlet::gpu {
namespace {

constexpr plan::Index kDepth = 128;

/// A layer's forward pass, with as many rows as columns. A sum of this depth is never cut into parts.
plan::Plan squareProduct(plan::Index side) {
  const size_t operandSize = side * kDepth * sizeof(float);
  return {.steps = {{plan::MatMul{
                         .left = {.lines = {{side, kDepth}}, .depth = {{kDepth, 1}}},
                         .right = {.start = {.offset = operandSize}, .lines = {{side, 1}}, .depth = {{kDepth, side}}},
                         .output = {.offset = 2 * operandSize}},
                     -1}},
          .arenaSize = 2 * operandSize + side * side * sizeof(float)};
}

}  // namespace

Json describeTrials(const wgsl::Capabilities& device) {
  plan::Index largeSide = 2048;
  while (largeSide > 64 && squareProduct(largeSide).arenaSize > device.bufferSize) largeSide /= 2;
  Commands commands;
  const int32_t arena = commands.newNumber();
  commands.createBuffer(arena, squareProduct(largeSide).arenaSize);
  commands.createBuffer(kScratchBuffer, kAlignment);
  const auto place = [&](plan::Location location, bool /*isWritten*/) {
    return Place{location.buffer == plan::kArena ? arena : kScratchBuffer, location.offset};
  };

  Json trials = Json::array();
  for (const bool hasMany : {false, true}) {
    Json candidates = Json::array();
    // The smallest tile cannot win on a large product, nor the largest on a small one.
    for (size_t tiling = hasMany ? 1 : 0; tiling < wgsl::kTilings.size() - (hasMany ? 0 : 1); ++tiling) {
      wgsl::Setting setting{device};
      setting.tilings.prefer(tiling, tiling);
      const auto translation = wgsl::translate(squareProduct(hasMany ? largeSide : largeSide / 4), setting, place);
      if (!translation) continue;
      const int32_t program = commands.newNumber();
      commands.createProgram(program, *translation);
      candidates.add(Json::object({{"tiling", tiling}, {"program", program}}));
    }
    trials.add(candidates);
  }
  return Json::object({{"commands", commands.take()}, {"trials", trials}});
}

}  // namespace gradlet::gpu
