// Saves memory by computing a value again for its late readers, in place of keeping it for them.
//
// A task that is repeated gives the same bits, since random numbers are hashes of a key and a position.
#pragma once

#include "compile/tasks.h"

namespace gradlet::compile {

/// Repeats the inner work of each of the graph's blocks for the readers outside it.
void recomputeBlocks(TaskList& list);

/// Cuts the work before the peak of memory, as a rule the forward pass, into segments. A value that passes from one
/// segment to another is a checkpoint, from which the rest can be computed again after the peak.
class Checkpoints {
 public:
  explicit Checkpoints(const TaskList& list);

  /// The bytes that are kept across the peak.
  uint64_t savedBytes() const { return savedBytes_; }
  /// The last task of each of about `count` segments that save equally much, placed where little passes between them.
  /// The work after the last of them is too near the peak to gain anything.
  std::vector<TaskId> cut(int64_t count) const;
  /// The first `wholeCount` segments are repeated whole. Of the others, only the element-wise work on values that are
  /// kept anyway is, which is nearly free.
  TaskList recompute(const std::vector<TaskId>& ends, size_t wholeCount) const;

 private:
  const TaskList& list_;
  TaskId peak_ = 0;
  // By task.
  std::vector<bool> mayRepeat_;
  std::vector<bool> isSaved_;
  std::vector<TaskId> lastEarlyReader_;
  /// The bytes that later tasks before the peak still need, after this one.
  std::vector<int64_t> passing_;
  uint64_t savedBytes_ = 0;
};

}  // namespace gradlet::compile
