// The shaders that look for bad indices and for numbers that are not finite, and what they report.
#include <cmath>

#include "plan/violation.h"
#include "wgsl/kernels.h"

namespace gradlet::wgsl {
namespace {

constexpr int64_t kElementsOfWorkgroup = 4 * kThreads;

/// The first detail is a position in the whole dispatch. It is inverted, so that the largest is the earliest, and its
/// two low bits say what was found.
void addFiniteCheck(Target& target, Shader& shader, const plan::Check& step) {
  const Region values = shader.input(step.values, step.type);
  shader.defineSizes({{"elements", step.count}});
  shader.forEachIndex(divideRoundingUp<int64_t>(step.count, 4));
  if (values.isAligned) shader.line("let four = ", shader.loadFour(values, "index * 4u"), ";");
  shader.fill(R"(for (var lane = 0u; lane < min(4u, sizes.elements - index * 4u); lane++) {
  let x = $element;
  if (isFinite(x)) { continue; }
  let earlier = atomicLoad(&status[0]);
  if (earlier != 0u && earlier != sizes.dispatch) { return; }
  atomicStore(&status[0], sizes.dispatch);
  let position = (sizes.firstGroup * threads + index) * 4u + lane;
  atomicMax(&status[1], ~(position * 4u + select(u32(hasSignBit(x)), 2u, isNan(x))));
})",
              {{"element", values.isAligned ? "four[lane]" : shader.load(values, "index * 4u + lane")}});
  target.addCheck(shader, divideRoundingUp<int64_t>(step.count, kElementsOfWorkgroup), step, true);
}

std::string wideParameter(Shader& shader, int64_t number) {
  const std::string low = shader.parameter(number);
  return text("vec2u(", low, ", ", shader.parameter(number >> 32), ")");
}

/// One workgroup, so that it can agree on the first bad value and report it whole.
void addRangeCheck(Target& target, Shader& shader, const plan::Check& step) {
  const Region values = shader.input(step.values, step.type);
  shader.defineSizes({{"elements", step.count}});
  shader.line("var<workgroup> first: atomic<u32>;\nfn valueAt(i: u32) -> vec2u { return ", shader.load(values, "i"),
              "; }");
  shader.beginMain();
  shader.fill(R"(for (var i = thread; i < sizes.elements; i += threads) {
  let x = valueAt(i);
  if ((isLess(x, $low, true) || !isLess(x, $high, true)) && any(x != $exempt)) { atomicMax(&first, ~i); }
}
workgroupBarrier();
let found = atomicLoad(&first);
if (thread != 0u || found == 0u || atomicLoad(&status[0]) != 0u) { return; }
let x = valueAt(~found);
atomicStore(&status[0], sizes.dispatch);
atomicStore(&status[1], found);
atomicStore(&status[2], x.x);
atomicStore(&status[3], x.y);)",
              {{"low", wideParameter(shader, step.low)},
               {"high", wideParameter(shader, step.high)},
               {"exempt", wideParameter(shader, step.exempt)}});
  target.addCheck(shader, 1, step, false);
}

}  // namespace

void addKernel(Target& target, const plan::Check& step) {
  Shader shader(target.placer);
  shader.writesStatus = true;
  (isFloat(step.type) ? addFiniteCheck : addRangeCheck)(target, shader, step);
}

void Status::report(std::span<const PlacedCheck> checks) const {
  const uint32_t found = ~details[0];
  const PlacedCheck* failed = nullptr;
  for (const PlacedCheck& placed : checks) {
    if (placed.dispatch + 1 == dispatchNumber && placed.firstWorkgroup * kElementsOfWorkgroup <= found / 4)
      failed = &placed;
  }
  if (failed == nullptr)
    fail(ErrorCode::RuntimeException, "The GPU reported the failure of a check that does not exist.");
  if (!isFloat(failed->check.type)) {
    plan::reportViolation(failed->check, static_cast<plan::Index>(found),
                          {.integer = static_cast<int64_t>(uint64_t{details[2]} << 32 | details[1])});
  }
  plan::reportViolation(failed->check,
                        static_cast<plan::Index>(found / 4 - failed->firstWorkgroup * kElementsOfWorkgroup),
                        {.real = std::array{INFINITY, -INFINITY, NAN, NAN}[found % 4]});
}

}  // namespace gradlet::wgsl
