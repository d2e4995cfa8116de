#include "cpu/program_runner.h"

#include <numeric>
#include <tuple>

#include "base/random.h"
#include "base/scalar_math.h"
#include "cpu/walk.h"

namespace gradlet::cpu {
namespace {

/// After how many elements the walk starts over; 0 if it never does.
Index periodOf(WalkRef walk) { return !walk.empty() && walk[0].stride == 0 ? plan::lengthOf(walk.subspan(1)) : 0; }

/// Those that the operation lacks repeat its last, so that all three can be read.
std::array<plan::ValueId, 3> operandsOf(const plan::Instruction& instruction) {
  std::array<plan::ValueId, 3> operands = instruction.operands;
  for (int i = arityOf(instruction.op); i < 3; ++i) operands[i] = operands[i - 1];
  return operands;
}

/// Whether the vector loop for floats gives the instruction's result, but for rounding to a short float.
bool worksAsFloats(const plan::Instruction& instruction) {
  const DType type = instruction.resultType;
  if (!isHeldAsFloat(instruction.operandType)) return false;
  if (type == DType::Float32 || isShortFloat(type)) return true;
  return instruction.op != ScalarOp::Cast &&
         (type == DType::Bool || instruction.op == ScalarOp::Copy || instruction.op == ScalarOp::Select);
}

Routines::MapLoop loopOf(const plan::Instruction& instruction, const Routines& routines) {
  const ScalarOp op = instruction.op == ScalarOp::Cast ? ScalarOp::Copy : instruction.op;
  return worksAsFloats(instruction) ? routines.map[static_cast<size_t>(op)] : nullptr;
}

Scalar reinterpretScalar(Scalar value, DType from, DType to) {
  std::array<std::byte, 8> element{};
  storeScalar(from, element.data(), 0, value);
  return narrowScalar(to, loadScalar(to, element.data(), 0));
}

/// Where the three instructions of an AdamBlock start. Past the end if the program has none.
size_t findAdam(const plan::MapProgram& program) {
  const auto isUniform = [&](plan::ValueId value) {
    return value != plan::kHead && value <= program.inputs.size() && periodOf(program.inputs[value - 1].walk) == 1;
  };
  for (size_t i = 0; i + 2 < program.instructions.size(); ++i) {
    const auto& [first, second, ratio] =
        std::tie(program.instructions[i], program.instructions[i + 1], program.instructions[i + 2]);
    const size_t firstValue = 1 + program.inputs.size() + i;
    if (first.op == ScalarOp::MovingAverage && second.op == ScalarOp::MovingSquare &&
        ratio.op == ScalarOp::DivideByRoot && first.resultType == DType::Float32 &&
        first.operands[1] == second.operands[1] && ratio.operands[0] == firstValue &&
        ratio.operands[1] == firstValue + 1 && isUniform(first.operands[2]) && isUniform(second.operands[2]) &&
        isUniform(ratio.operands[2])) {
      return i;
    }
  }
  return plan::kMaxInstructions;
}

/// Whether the block lies in one stretch of consecutive elements.
bool isWithinRun(WalkRef walk, Index start, Index count) {
  if (walk.empty() || count == 1) return true;
  return walk.back().stride == 1 && (walk.size() == 1 || start % walk.back().size + count <= walk.back().size);
}

}  // namespace

Index blockLengthOf(const plan::MapProgram& program, Index lanes) {
  Index unit = lanes;
  for (const plan::View& input : program.inputs) {
    const Index period = periodOf(input.walk);
    // A block that is an even part of a long period never has to be pieced together.
    const Index parts = divideRoundingUp(period, kBlockLength);
    const Index part = period > 1 && period % parts == 0 ? period / parts : 1;
    if (std::lcm(unit, part) <= kBlockLength) unit = std::lcm(unit, part);
  }
  return kBlockLength / unit * unit;
}

// NOLINTNEXTLINE(cppcoreguidelines-pro-type-member-init): only the entries in use are set.
ProgramRunner::ProgramRunner(const plan::MapProgram& program, const Context& context, Workspace& workspace)
    : program_(program),
      context_(context),
      workspace_(workspace),
      blockLength_(blockLengthOf(program, context.routines.lanes)),
      adamStart_(findAdam(program)) {
  const auto runOf = [&](const plan::View& view) {
    return view.type == DType::Float32 && plan::isRun(view.walk) ? context.at<float>(view.start) : nullptr;
  };
  for (size_t i = 0; i < program.inputs.size(); ++i)
    inputs_[i] = {runOf(program.inputs[i]), periodOf(program.inputs[i].walk), 0, 0};
  for (size_t i = 0; i < program.instructions.size(); ++i) {
    const plan::Instruction& instruction = program.instructions[i];
    const bool isPlain = !isShortFloat(instruction.resultType) && (i < adamStart_ || i > adamStart_ + 2);
    operations_[i] = {isPlain ? loopOf(instruction, context.routines) : nullptr, operandsOf(instruction), nullptr};
  }
  const size_t firstResult = 1 + program.inputs.size();
  for (const plan::Output& output : program.outputs) {
    if (output.value >= firstResult && runOf(output.view) != nullptr)
      operations_[output.value - firstResult].run = runOf(output.view);
  }
}

void ProgramRunner::run(Index start, Index count, const float* head) {
  constexpr Index kWorthSplitting = 64;
  for (Index done = 0; done < count;) {
    Index length = std::min(blockLength_, count - done);
    // A ragged block has to be copied through registers, so it is kept short.
    if (length > kWorthSplitting) length &= -context_.routines.lanes;
    runBlock(start + done, length, head != nullptr ? head + done : nullptr);
    done += length;
  }
}

void ProgramRunner::runBlock(Index start, Index count, const float* head) {
  // Vector loops work on memory in place, unless they would run past the end of the block.
  const Index padded = (count + context_.routines.lanes - 1) & -context_.routines.lanes;
  const size_t inputCount = program_.inputs.size();
  const size_t instructionCount = program_.instructions.size();
  const bool inPlace = padded == count || instructionCount == 0;
  size_t next = plan::kHead;
  values_[next++] = head;
  for (size_t i = 0; i < inputCount; ++i)
    values_[next++] =
        inPlace && inputs_[i].run != nullptr ? inputs_[i].run + start : loadInput(i, start, count, inPlace);
  for (size_t i = 0; i < instructionCount; ++i) {
    const auto& [loop, operands, run] = operations_[i];
    void* result = inPlace && run != nullptr ? run + start : registerAt(program_.instructions[i].resultRegister);
    values_[next++] = result;
    if (loop != nullptr) {
      loop(static_cast<float*>(result), floatsOf(operands[0]), floatsOf(operands[1]), floatsOf(operands[2]), padded);
    } else if (i < adamStart_ || i > adamStart_ + 2) {
      execute(program_.instructions[i], result, start, count);
    } else if (i == adamStart_ + 2) {
      runAdam(next - 3, count);
    }
  }
  for (const plan::Output& output : program_.outputs) storeOutput(output, start, count);
}

void ProgramRunner::runAdam(size_t firstResult, Index count) const {
  const auto operand = [&](size_t instruction, size_t index) {
    return floatsOf(program_.instructions[adamStart_ + instruction].operands[index]);
  };
  // NOLINTNEXTLINE(cppcoreguidelines-pro-type-const-cast): runBlock has just chosen these places for writing.
  const auto result = [&](size_t index) {
    return static_cast<float*>(const_cast<void*>(values_[firstResult + index]));
  };
  context_.routines.adamDirection({operand(0, 1), operand(0, 0), operand(1, 0), *operand(0, 2), *operand(1, 2),
                                   *operand(2, 2), result(0), result(1), result(2)},
                                  count);
}

const void* ProgramRunner::loadInput(size_t index, Index start, Index count, bool mayAlias) {
  void* target = registerAt(index);
  Input& input = inputs_[index];
  if (input.period > 0) {
    start %= input.period;
    if (start == input.phase && count <= input.count) return target;
  }
  const plan::View& view = program_.inputs[index];
  const auto* floats = context_.at<const float>(view.start);
  if (mayAlias && view.type == DType::Float32 && isWithinRun(view.walk, start, count)) {
    return floats + plan::offsetAt(view.walk, start);
  }
  input.phase = start;
  input.count = count;

  auto* lanes = static_cast<float*>(target);
  if (view.type == DType::Float32) {
    forEachPatch(view.walk, start, count, [&](const Patch& patch) {
      context_.routines.copy({lanes + patch.done, patch.columns, 1},
                             {floats + patch.offset, patch.rowStride, patch.columnStride}, patch.rows, patch.columns);
    });
  } else {
    loadRegister({view.type, context_.at(view.start), view.walk, start, count}, target);
  }
  return target;
}

void ProgramRunner::storeOutput(const plan::Output& output, Index start, Index count) const {
  const plan::View& view = output.view;
  const void* source = values_[output.value];
  const auto* lanes = static_cast<const float*>(source);
  if (view.type == DType::Float32) {
    auto* floats = context_.at<float>(view.start);
    if (plan::isRun(view.walk) && lanes == floats + start) return;
    forEachPatch(view.walk, start, count, [&](const Patch& patch) {
      context_.routines.copy({floats + patch.offset, patch.rowStride, patch.columnStride},
                             {lanes + patch.done, patch.columns, 1}, patch.rows, patch.columns);
    });
  } else {
    storeRegister({view.type, context_.at(view.start), view.walk, start, count}, source);
  }
}

void ProgramRunner::execute(const plan::Instruction& instruction, void* result, Index start, Index count) const {
  const Routines& routines = context_.routines;
  const Index padded = (count + routines.lanes - 1) & -routines.lanes;
  const auto operand = [&](int index) { return floatsOf(operandsOf(instruction)[index]); };
  if (instruction.op == ScalarOp::Random) {
    const auto key = static_cast<uint64_t>(readRegister(DType::Int64, operand(0), 0).integer);
    return routines.random(static_cast<float*>(result), scrambleKey(key), start, padded);
  }
  const Routines::MapLoop loop = loopOf(instruction, routines);
  if (loop == nullptr) return executeScalars(instruction, result, count);
  loop(static_cast<float*>(result), operand(0), operand(1), operand(2), padded);
  roundToShortFloat(instruction.resultType, static_cast<float*>(result), count);
}

void ProgramRunner::executeScalars(const plan::Instruction& instruction, void* result, Index count) const {
  const ScalarOp op = instruction.op;
  const DType type = instruction.operandType;
  for (Index i = 0; i < count; ++i) {
    std::array<Scalar, 3> operands{};
    for (int index = 0; index < arityOf(op); ++index) {
      const bool isCondition = op == ScalarOp::Select && index == 0;
      operands[index] = readRegister(isCondition ? DType::Bool : type, values_[instruction.operands[index]], i);
    }
    Scalar value{};
    if (op == ScalarOp::Cast) {
      value = convertScalar(operands[0], type, instruction.resultType);
    } else if (op == ScalarOp::Reinterpret) {
      value = reinterpretScalar(operands[0], type, instruction.resultType);
    } else {
      value = narrowScalar(instruction.resultType, applyScalar(op, type, operands[0], operands[1], operands[2]));
    }
    writeRegister(instruction.resultType, result, i, value);
  }
}

}  // namespace gradlet::cpu
