// The shaders that look for bad indices and for numbers that are not finite, and what they report.
#include <cmath>

#include "wgsl/kernels.h"

namespace gradlet::wgsl {
namespace {

/// The first detail is inverted, so that the largest is the earliest. Its two low bits say what was found.
void addFiniteCheck(Target& target, Shader& shader, const plan::Check& step, const std::string& number) {
  const Region values = shader.input(step.values, step.type);
  const int64_t lanes = values.isAligned && step.count % 4 == 0 ? 4 : 1;
  shader.forEachIndex(step.count / lanes);
  shader.line("let found = ",
              lanes == 4 ? shader.loadFour(values, "index * 4u") : text("vec4f(", shader.load(values, "index"), ")"),
              ";\nfor (var lane = 0u; lane < ", word(lanes), R"(; lane++) {
  let x = found[lane];
  if (isFinite(x)) { continue; }
  let earlier = atomicLoad(&status[0]);
  if (earlier != 0u && earlier != )",
              number, ") { return; }\n  atomicStore(&status[0], ", number, ");\n  atomicMax(&status[1], ~((index * ",
              word(lanes), " + lane) * 4u + select(u32(hasSignBit(x)), 2u, isNan(x))));\n}");
  target.addEach(shader, step.count / lanes);
}

std::string literalOf(int64_t number) { return text("vec2u(", word(number), ", ", word(number >> 32), ")"); }

/// One workgroup, so that it can agree on the first bad value and report it whole.
void addRangeCheck(Target& target, Shader& shader, const plan::Check& step, const std::string& number) {
  const Region values = shader.input(step.values, step.type);
  shader.line("var<workgroup> first: atomic<u32>;");
  shader.beginMain();
  shader.line("for (var i = thread; i < ", word(step.count), "; i += ", word(kThreads),
              ") {\n  let x = ", shader.load(values, "i"), ";\n  if ((isLess(x, ", literalOf(step.low),
              ", true) || !isLess(x, ", literalOf(step.high), ", true)) && any(x != ", literalOf(step.exempt),
              R"()) { atomicMax(&first, ~i); }
}
workgroupBarrier();
let found = atomicLoad(&first);
if (thread != 0u || found == 0u || atomicLoad(&status[0]) != 0u) { return; }
let x = )",
              shader.load(values, "~found"), ";\natomicStore(&status[0], ", number,
              ");\natomicStore(&status[1], found);\natomicStore(&status[2], x.x);\natomicStore(&status[3], x.y);");
  target.add(shader, 1);
}

}  // namespace

void addKernel(Target& target, const plan::Check& step) {
  Shader shader(target.placer);
  shader.writesStatus = true;
  const std::string number = shader.parameter(static_cast<uint32_t>(target.step + 1));
  (isFloat(step.type) ? addFiniteCheck : addRangeCheck)(target, shader, step, number);
}

plan::Index Status::position(const plan::Check& check) const {
  return static_cast<plan::Index>(~details[0] / (isFloat(check.type) ? 4 : 1));
}

Scalar Status::value(const plan::Check& check) const {
  if (isFloat(check.type)) return {.real = std::array{INFINITY, -INFINITY, NAN, NAN}[~details[0] % 4]};
  return {.integer = static_cast<int64_t>(uint64_t{details[2]} << 32 | details[1])};
}

}  // namespace gradlet::wgsl
