#include "wgsl/map_program.h"

#include "wgsl/kernels.h"
#include "wgsl/scalars.h"

namespace gradlet::wgsl {
namespace {

std::string positionOf(int64_t lane) { return lane == 0 ? "position" : "position + " + word(lane); }

void emitLoad(Shader& shader, const plan::View& view, plan::ValueId value, int64_t lanes) {
  const Region region = shader.input(view.start, view.type);
  const plan::Walk& walk = view.walk;
  const bool isVector = lanes == 4 && view.type == DType::Float32 && region.isAligned && walksInFours(walk);
  const bool repeats = !walk.empty() && walk.back().stride == 0 && walk.back().size % lanes == 0;
  if (isVector) shader.line("let four", value, " = ", shader.loadFour(region, offsetIn(walk, "position")), ";");
  for (int64_t lane = 0; lane < lanes; ++lane) {
    std::string loaded = text("four", value, "[", lane, "]");
    if (!isVector)
      loaded = repeats && lane > 0 ? nameOf(value, 0) : shader.load(region, offsetIn(walk, positionOf(lane)));
    shader.line("let ", nameOf(value, lane), " = ", loaded, ";");
  }
}

void emitStore(Shader& shader, const plan::Output& output, int64_t lanes) {
  const plan::View& view = output.view;
  const Region region = shader.output(view.start, view.type);
  const std::string first = offsetIn(view.walk, "position");
  const bool isRun = lanes == 4 && region.isAligned && walksInFours(view.walk);
  std::array<std::string, 4> names;
  for (int64_t lane = 0; lane < lanes; ++lane) names[lane] = nameOf(output.value, lane);
  if (isRun && view.type == DType::Float32)
    return shader.storeFour(region, first, filledIn("vec4f($0, $1, $2, $3)", names));
  if (isRun && sizeOf(view.type) == 1) {
    for (std::string& name : names) name = toBits(view.type, name);
    return shader.storeFourBytes(region, first, filledIn("$0 | ($1 << 8u) | ($2 << 16u) | ($3 << 24u)", names));
  }
  for (int64_t lane = 0; lane < lanes; ++lane) shader.store(region, offsetIn(view.walk, positionOf(lane)), names[lane]);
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
  const int64_t lanes = lanesFor(step.count);
  Shader shader(target.placer);
  shader.forEachIndex(step.count / lanes);
  shader.line("let position = index * ", word(lanes), ";");
  emitProgram(shader, step.program, lanes);
  target.addEach(shader, step.count / lanes);
}

}  // namespace gradlet::wgsl
