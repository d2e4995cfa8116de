// Interprets a map program a block at a time, with one vector loop per instruction.
#pragma once

#include "cpu/kernels.h"
#include "cpu/registers.h"
#include "cpu/workspace.h"

namespace gradlet::cpu {

/// The block length at which the program's repeating inputs, such as a bias, need loading only once.
Index blockLengthOf(const plan::MapProgram& program, Index lanes);

class ProgramRunner {
 public:
  ProgramRunner(const plan::MapProgram& program, const Context& context, Workspace& workspace);

  /// Runs positions [start, start + count). `head` holds their head values and may be read past its end.
  void run(Index start, Index count, const float* head = nullptr);
  /// The same for at most kBlockLength positions, after which `value` tells where the results are.
  void runBlock(Index start, Index count, const float* head = nullptr);
  const void* value(plan::ValueId id) const { return values_[id]; }

 private:
  // What is the same for every block is worked out once.
  struct Input {
    /// Set if the whole input is consecutive floats.
    const float* run;
    /// If the input repeats: after how many elements, and which of them its register holds.
    Index period;
    Index phase;
    Index count;
  };

  struct Operation {
    /// Set if this loop does all of the instruction's work.
    Routines::MapLoop loop;
    std::array<plan::ValueId, 3> operands;
    /// Set if the result is an output of consecutive floats.
    float* run;
  };

  void* registerAt(size_t index) const { return workspace_.registers[index].bytes.data(); }
  const float* floatsOf(plan::ValueId id) const { return static_cast<const float*>(values_[id]); }
  const void* loadInput(size_t index, Index start, Index count, bool mayAlias);
  void storeOutput(const plan::Output& output, Index start, Index count) const;
  void execute(const plan::Instruction& instruction, void* result, Index start, Index count) const;
  void runAdam(size_t firstResult, Index count) const;
  void executeScalars(const plan::Instruction& instruction, void* result, Index count) const;

  const plan::MapProgram& program_;
  const Context& context_;
  Workspace& workspace_;
  Index blockLength_;
  size_t adamStart_;
  std::array<const void*, plan::kMaxValues> values_;
  std::array<Input, plan::kMaxValues> inputs_;
  std::array<Operation, plan::kMaxInstructions> operations_;
};

}  // namespace gradlet::cpu
