// The second pass: decides which tasks share a step, and in which order the steps run.
#pragma once

#include "compile/tasks.h"

namespace gradlet::compile {

/// The tasks of one step, in execution order: maps, which may follow a product or lead into a reduction;
/// or any other task alone.
using Group = std::vector<TaskId>;

struct Schedule {
  std::vector<Group> groups;
  /// By task: its group, or -1 for sources.
  std::vector<int32_t> groupOf;
  /// By task: the last group that reads it from memory, or -1.
  std::vector<int32_t> lastReader;
  int32_t lastCheck = -1;
};

/// Turns a * b + c, (a - b) * c and (a - b) squared into one task each, where nothing else uses the inner result.
void fuseArithmetic(TaskList& list);

Schedule makeSchedule(const TaskList& list, bool fuse);

}  // namespace gradlet::compile
