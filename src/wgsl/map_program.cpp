#include "wgsl/map_program.h"

#include <algorithm>

#include "wgsl/kernels.h"

namespace gradlet::wgsl {
namespace {

std::string positionOf(int64_t lane) { return lane == 0 ? "position" : "position + " + word(lane); }

void emitLoad(Shader& shader, const plan::View& view, plan::ValueId value, int64_t lanes) {
  const Region region = shader.input(view.start, view.type);
  const plan::Walk& walk = view.walk;
  const bool isVector = lanes == 4 && view.type == DType::Float32 && region.isAligned && walksInFours(walk);
  const bool repeats = !walk.empty() && walk.back().stride == 0 && walk.back().size % lanes == 0;
  const Offsets offsets = shader.offsetsOf(walk);
  if (isVector) shader.line("let four", value, " = ", shader.loadFour(region, offsets.at("position")), ";");
  for (int64_t lane = 0; lane < lanes; ++lane) {
    std::string loaded = text("four", value, "[", lane, "]");
    if (!isVector) loaded = repeats && lane > 0 ? nameOf(value, 0) : shader.load(region, offsets.at(positionOf(lane)));
    shader.line("let ", nameOf(value, lane), " = ", loaded, ";");
  }
}

void emitStore(Shader& shader, const plan::Output& output, int64_t lanes) {
  const plan::View& view = output.view;
  const Region region = shader.output(view.start, view.type);
  const Offsets offsets = shader.offsetsOf(view.walk);
  const std::string first = offsets.at("position");
  const bool isRun = lanes == 4 && region.isAligned && walksInFours(view.walk);
  std::array<std::string, 4> names;
  for (int64_t lane = 0; lane < lanes; ++lane) names[lane] = nameOf(output.value, lane);
  const auto joined = [&](std::string_view pattern) {
    return filledIn(pattern, {{"first", names[0]}, {"second", names[1]}, {"third", names[2]}, {"fourth", names[3]}});
  };
  if (isRun && view.type == DType::Float32)
    return shader.storeFour(region, first, joined("vec4f($first, $second, $third, $fourth)"));
  if (isRun && sizeOf(view.type) == 1) {
    for (std::string& name : names) name = toBits(view.type, name);
    return shader.storeFourBytes(region, first,
                                 joined("$first | ($second << 8u) | ($third << 16u) | ($fourth << 24u)"));
  }
  for (int64_t lane = 0; lane < lanes; ++lane) shader.store(region, offsets.at(positionOf(lane)), names[lane]);
}

/// A map that computes something writes whole tensors, whose memory is padded. If it reads in order too, it may as well
/// go on to a multiple of four, and then tensors of all sizes share its shader.
void roundUpIfDense(plan::Map& step) {
  const auto isFlat = [](const plan::View& view) {
    return view.walk.empty() || (view.walk.size() == 1 && (view.walk[0].stride == 0 || view.walk[0].stride == 1));
  };
  plan::MapProgram& program = step.program;
  if (program.instructions.empty() || step.count == 1 || !std::ranges::all_of(program.inputs, isFlat)) return;
  step.count = roundUp<plan::Index>(step.count, 4);
  for (plan::View& input : program.inputs) input.walk = {{step.count, input.walk.empty() ? 0 : input.walk[0].stride}};
  for (plan::Output& output : program.outputs) output.view.walk = {{step.count, 1}};
}

/// Copies that differ only in how many loops they have then share a shader, and often a dispatch.
void evenOutLoops(plan::Walk& walk) {
  constexpr size_t kUsualLoops = 3;
  if (walk.empty() || (walk.size() == 1 && walk[0].stride == 0)) return;
  while (walk.size() < kUsualLoops) walk.insert(walk.begin(), {1, 4});
}

}  // namespace

std::string nameOf(plan::ValueId value, int64_t lane) { return text("v", value, "_", lane); }

void emitProgram(Shader& shader, const plan::MapProgram& program, int64_t lanes) {
  plan::ValueId next = plan::kHead + 1;
  for (const plan::View& input : program.inputs) emitLoad(shader, input, next++, lanes);
  for (const plan::Instruction& instruction : program.instructions) {
    for (int64_t lane = 0; lane < lanes; ++lane) {
      std::vector<std::string> operands(arityOf(instruction.op));
      for (size_t i = 0; i < operands.size(); ++i) operands[i] = nameOf(instruction.operands[i], lane);
      shader.line("let ", nameOf(next, lane), " = ",
                  apply(instruction.op, instruction.operandType, instruction.resultType, operands, positionOf(lane)),
                  ";");
    }
    ++next;
  }
  for (const plan::Output& output : program.outputs) emitStore(shader, output, lanes);
}

void addKernel(Target& target, const plan::Map& step) {
  plan::Map map = step;
  roundUpIfDense(map);
  if (map.program.instructions.empty()) {
    evenOutLoops(map.program.inputs[0].walk);
    evenOutLoops(map.program.outputs[0].view.walk);
  }
  const int64_t lanes = lanesFor(map.count);
  Shader shader(target.placer);
  shader.forEachIndex(map.count / lanes);
  shader.line("let position = index * ", word(lanes), ";");
  emitProgram(shader, map.program, lanes);
  target.addJob(shader, divideRoundingUp<int64_t>(map.count / lanes, kThreads), accessesOf(step, 1));
}

}  // namespace gradlet::wgsl
