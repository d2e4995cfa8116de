#include "compile/placement.h"

#include "compile/arena.h"

namespace gradlet::compile {
namespace {

using ir::Op;

class Placer {
 public:
  Placer(const TaskList& list, const Schedule& schedule, const Options& options)
      : list_(list),
        schedule_(schedule),
        inPlace_(options.fuse),
        lastReader_(schedule.lastReader),
        ownsMemory_(list.tasks.size()),
        arena_(options.largestBuffer) {
    placement_.locations.resize(list.tasks.size());
  }

  Placement run(int32_t slotCount) {
    placeSources(slotCount);
    placeResults();
    for (int32_t group = 0; group < std::ssize(schedule_.groups); ++group) {
      placeGroup(group);
      releaseAfter(group);
    }
    placement_.arenaSize = arena_.size();
    placement_.liveSize = arena_.peak();
    return std::move(placement_);
  }

 private:
  void placeSources(int32_t slotCount) {
    for (size_t id = 0; id < list_.tasks.size(); ++id) {
      const Task& task = list_.tasks[id];
      if (task.op == Op::Input) {
        placement_.locations[id] = {plan::kFirstSlot + task.node->slot};
      } else if (task.op == Op::Constant) {
        placement_.locations[id] = {plan::kFirstSlot + slotCount + static_cast<int32_t>(placement_.constants.size())};
        placement_.constants.push_back(task.node->constant);
      }
    }
  }

  /// A slot may be written once nothing can fail any more and nothing needs its old contents.
  void placeResults() {
    std::vector<int32_t> writers(list_.tasks.size());
    for (const Result& result : list_.results) ++writers[result.target];
    for (const Result& result : list_.results) {
      const int32_t group = schedule_.groupOf[result.value];
      const bool isFree = lastReader_[result.target] < group || canOverwrite(result.value, result.target);
      if (result.rows == result.value && group > schedule_.lastCheck && isFree && writers[result.target] == 1 &&
          !placement_.locations[result.value]) {
        placement_.locations[result.value] = placement_.locations[result.target];
      } else {
        placement_.deferred.push_back(result);
        lastReader_[result.value] = lastReader_[result.rows] = static_cast<int32_t>(schedule_.groups.size());
      }
    }
  }

  /// Whether the step of `writer` is the last to read `old`, and has read each element before writing it.
  bool canOverwrite(TaskId writer, TaskId old) const {
    const int32_t group = schedule_.groupOf[writer];
    const Task& task = list_.tasks[writer];
    if (!inPlace_ || task.op != Op::Map || lastReader_[old] != group || list_.tasks[old].type != task.type ||
        list_.tasks[old].count != task.count) {
      return false;
    }
    bool isWritten = false;
    for (const TaskId member : schedule_.groups[group]) {
      const Task& reader = list_.tasks[member];
      for (const Layout& operand : reader.operands) {
        if (operand.task == old && (isWritten || reader.op != Op::Map || !list_.isWhole(operand))) return false;
      }
      isWritten = isWritten || member == writer;
    }
    return true;
  }

  void placeGroup(int32_t group) {
    for (const TaskId id : schedule_.groups[group]) {
      if (placement_.locations[id] || lastReader_[id] < 0) continue;
      const TaskId donor = findDonor(id);
      if (donor >= 0) {
        placement_.locations[id] = placement_.locations[donor];
        ownsMemory_[donor] = false;
      } else {
        placement_.locations[id] = {plan::kArena, static_cast<size_t>(arena_.allocate(list_.tasks[id].byteSize()))};
      }
      ownsMemory_[id] = true;
    }
  }

  /// Memory that the step is reading anyway is already in the cache.
  TaskId findDonor(TaskId writer) const {
    for (const TaskId member : schedule_.groups[schedule_.groupOf[writer]]) {
      for (const Layout& operand : list_.tasks[member].operands) {
        if (ownsMemory_[operand.task] && canOverwrite(writer, operand.task)) return operand.task;
      }
    }
    return -1;
  }

  void releaseAfter(int32_t group) {
    for (const TaskId member : schedule_.groups[group]) {
      for (const Layout& operand : list_.tasks[member].operands) {
        const std::optional<plan::Location>& location = placement_.locations[operand.task];
        if (!location || !ownsMemory_[operand.task] || lastReader_[operand.task] != group) continue;
        arena_.release(location->offset, list_.tasks[operand.task].byteSize());
        ownsMemory_[operand.task] = false;
      }
    }
  }

  const TaskList& list_;
  const Schedule& schedule_;
  bool inPlace_;
  std::vector<int32_t> lastReader_;
  std::vector<bool> ownsMemory_;
  Arena arena_;
  Placement placement_;
};

}  // namespace

Placement place(const TaskList& list, const Schedule& schedule, int32_t slotCount, const Options& options) {
  return Placer(list, schedule, options).run(slotCount);
}

}  // namespace gradlet::compile
