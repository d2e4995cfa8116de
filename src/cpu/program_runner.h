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
  /// What an input's register holds, if that input repeats.
  struct Loaded {
    Index period;
    Index phase;
    Index count;
  };

  void* registerAt(size_t index) const { return workspace_.registers[index].bytes.data(); }
  const void* loadInput(size_t index, Index start, Index count, bool mayAlias);
  void storeOutput(const plan::Output& output, Index start, Index count) const;
  float* findDenseOutput(size_t value, Index start) const;
  void execute(const plan::Instruction& instruction, void* result, Index start, Index count) const;
  void runAdam(size_t firstResult, Index count) const;
  void executeScalars(const plan::Instruction& instruction, void* result, Index count) const;

  const plan::MapProgram& program_;
  const Context& context_;
  Workspace& workspace_;
  Index blockLength_;
  size_t adamStart_;
  std::array<const void*, plan::kMaxValues> values_;
  std::array<Loaded, plan::kMaxValues> loaded_;
};

}  // namespace gradlet::cpu
