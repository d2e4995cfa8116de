#include "compile/recomputation.h"

#include <algorithm>
#include <numeric>
#include <set>
#include <utility>

#include "base/function_ref.h"

namespace gradlet::compile {
namespace {

using ir::Op;

/// A value that is this many times smaller than its neighbours is not worth computing again.
constexpr Index kNegligible = 16;

TaskId countOf(const TaskList& list) { return static_cast<TaskId>(list.tasks.size()); }

/// Whether the task is worth repeating, and may be: what it yields does not leave the plan.
std::vector<bool> findRepeatable(const TaskList& list) {
  std::vector<bool> mayRepeat;
  for (const Task& task : list.tasks)
    mayRepeat.push_back(!task.operands.empty() && task.op != Op::Check && task.length < kNegligible);
  for (const Result& result : list.results) mayRepeat[result.value] = mayRepeat[result.rows] = false;
  return mayRepeat;
}

void dropUnread(TaskList& list) {
  std::vector<bool> isRead(list.tasks.size());
  for (const Result& result : list.results) isRead[result.value] = isRead[result.rows] = true;
  for (TaskId id = countOf(list); id-- > 0;) {
    Task& task = list.tasks[id];
    task.isAbsorbed = !isRead[id] && !task.isSource() && task.op != Op::Check;
    if (task.isAbsorbed) task.operands.clear();
    for (const Layout& operand : task.operands) isRead[operand.task] = true;
  }
}

/// Late readers of a dropped task read a repeat of it, which is made just before the first of them.
TaskList repeatTasks(const TaskList& list, const std::vector<bool>& isDropped,
                     FunctionRef<bool(TaskId value, TaskId reader)> isLate) {
  TaskList result;
  std::vector<TaskId> originals(list.tasks.size());
  std::vector<TaskId> repeats(list.tasks.size(), -1);
  const auto append = [&](TaskId id, bool isRepeat) {
    for (Layout& operand : result.tasks.emplace_back(list.tasks[id]).operands) {
      const bool readsRepeat = isDropped[operand.task] && (isRepeat || isLate(operand.task, id));
      operand.task = (readsRepeat ? repeats : originals)[operand.task];
    }
    (isRepeat ? repeats : originals)[id] = countOf(result) - 1;
  };
  for (TaskId id = 0; id < countOf(list); ++id) {
    std::set<TaskId> missing;
    for (std::vector<TaskId> open{id}; !open.empty();) {
      const TaskId reader = open.back();
      open.pop_back();
      for (const Layout& operand : list.tasks[reader].operands) {
        const TaskId value = operand.task;
        const bool isMissing = isDropped[value] && repeats[value] < 0 && (reader != id || isLate(value, id));
        if (isMissing && missing.insert(value).second) open.push_back(value);
      }
    }
    for (const TaskId value : missing) append(value, true);
    append(id, false);
  }
  for (const Result& old : list.results)
    result.results.push_back({originals[old.value], originals[old.target], originals[old.rows]});
  dropUnread(result);
  return result;
}

/// The bytes in memory after each task, if each task's value is held until `lastReaders` has read it.
std::vector<int64_t> bytesHeld(const TaskList& list, const std::vector<TaskId>& lastReaders) {
  std::vector<int64_t> bytes(list.tasks.size());
  for (TaskId id = 0; id < countOf(list); ++id) {
    if (list.tasks[id].isSource() || lastReaders[id] < id) continue;
    bytes[id] += static_cast<int64_t>(list.tasks[id].byteSize());
    bytes[lastReaders[id]] -= static_cast<int64_t>(list.tasks[id].byteSize());
  }
  std::partial_sum(bytes.begin(), bytes.end(), bytes.begin());
  return bytes;
}

}  // namespace

void recomputeBlocks(TaskList& list) {
  const auto blockOf = [&](TaskId id) { return list.tasks[id].node->block; };
  if (std::ranges::none_of(list.tasks, [](const Task& task) { return task.node->block != 0; })) return;
  const std::vector<bool> mayRepeat = findRepeatable(list);
  std::vector<bool> isInner(list.tasks.size());
  for (TaskId id = 0; id < countOf(list); ++id) {
    const Task& task = list.tasks[id];
    // A copy carries the node that it copies, though it may be made much later, for a reader outside.
    if (blockOf(id) == 0 || (task.op == Op::Map && task.scalarOp == ScalarOp::Copy)) continue;
    for (const Layout& operand : task.operands) {
      if (blockOf(operand.task) == blockOf(id) && mayRepeat[operand.task]) isInner[operand.task] = true;
    }
  }
  list = repeatTasks(list, isInner, [&](TaskId value, TaskId reader) { return blockOf(reader) != blockOf(value); });
}

Checkpoints::Checkpoints(const TaskList& list)
    : list_(list),
      mayRepeat_(findRepeatable(list)),
      isSaved_(list.tasks.size()),
      lastEarlyReader_(list.tasks.size(), -1) {
  std::vector<TaskId> lastReaders(list.tasks.size(), -1);
  for (TaskId id = countOf(list); id-- > 0;) {
    // A map that only yields a result stands at the end, but will run as early as it can.
    const bool runsEarly = list.tasks[id].op == Op::Map && lastReaders[id] < 0;
    for (const Layout& operand : list.tasks[id].operands) {
      lastReaders[operand.task] = std::max(lastReaders[operand.task], runsEarly ? operand.task : id);
      if (runsEarly) mayRepeat_[operand.task] = false;
    }
  }
  const std::vector<int64_t> held = bytesHeld(list, lastReaders);
  peak_ = static_cast<TaskId>(std::ranges::max_element(held) - held.begin());
  for (TaskId id = 0; id <= peak_; ++id) {
    isSaved_[id] = lastReaders[id] > peak_ && !list.tasks[id].isSource();
    if (isSaved_[id]) savedBytes_ += list.tasks[id].byteSize();
    for (const Layout& operand : list.tasks[id].operands) lastEarlyReader_[operand.task] = id;
  }
  passing_ = bytesHeld(list, lastEarlyReader_);
}

std::vector<TaskId> Checkpoints::cut(int64_t count) const {
  const uint64_t share = savedBytes_ / count;
  std::vector<TaskId> ends;
  uint64_t saved = 0;
  TaskId best = -1;
  for (TaskId id = 0; id <= peak_; ++id) {
    if (isSaved_[id]) saved += list_.tasks[id].byteSize();
    if (3 * saved >= 2 * share && (best < 0 || passing_[id] < passing_[best])) best = id;
    if (best < 0 || (3 * saved < 4 * share && id < peak_)) continue;
    if (best < peak_) ends.push_back(best);
    id = std::exchange(best, -1);
    saved = 0;
  }
  return ends;
}

TaskList Checkpoints::recompute(const std::vector<TaskId>& ends, size_t wholeCount) const {
  std::vector<bool> isDropped(list_.tasks.size());
  TaskId id = 0;
  for (size_t segment = 0; segment < ends.size(); ++segment) {
    for (; id <= ends[segment]; ++id) {
      const Task& task = list_.tasks[id];
      const auto isAtHand = [&](const Layout& operand) {
        const Task& source = list_.tasks[operand.task];
        return source.isSource() || isSaved_[operand.task] || isDropped[operand.task] ||
               source.count <= task.count / kNegligible;
      };
      const bool isFree = task.op == Op::Map && std::ranges::all_of(task.operands, isAtHand);
      isDropped[id] = mayRepeat_[id] && lastEarlyReader_[id] <= ends[segment] && (segment < wholeCount || isFree);
    }
  }
  return repeatTasks(list_, isDropped, [&](TaskId, TaskId reader) { return reader > peak_; });
}

}  // namespace gradlet::compile
