// One rule does all the fusing. Going backward, a map or a product joins the step that is first to need it,
// if that step reads it whole and in order. Every other reader comes later, so no cycle can form.
#include "compile/fusion.h"

#include <algorithm>
#include <utility>

namespace gradlet::compile {
namespace {

using ir::Op;

std::vector<int32_t> countReaders(const TaskList& list) {
  std::vector<int32_t> readers(list.tasks.size());
  for (const Task& task : list.tasks) {
    for (const Layout& operand : task.operands) ++readers[operand.task];
  }
  return readers;
}

/// Graph order, except that a map which only yields a result runs as early as it can. Otherwise the
/// accumulation of every gradient, and the product fused into it, would wait for the end of the plan.
std::vector<TaskId> orderTasks(const TaskList& list) {
  const std::vector<int32_t> readers = countReaders(list);
  std::vector<std::vector<TaskId>> runAt(list.tasks.size());
  TaskId lastCheck = 0;
  for (TaskId id = 0; id < std::ssize(list.tasks); ++id) {
    const Task& task = list.tasks[id];
    if (task.isSource() || task.isAbsorbed) continue;
    if (task.op == Op::Check) lastCheck = id;
    TaskId time = id;
    if (task.op == Op::Map && readers[id] == 0) {
      time = lastCheck;
      for (const Layout& operand : task.operands) time = std::max(time, operand.task);
    }
    runAt[time].push_back(id);
  }
  std::vector<TaskId> order;
  for (const std::vector<TaskId>& tasks : runAt) order.insert(order.end(), tasks.begin(), tasks.end());
  return order;
}

/// The first step that reads a task. Groups are made from the last to the first, so that is the highest.
struct FirstReader {
  int32_t group = -1;
  bool readsInOrder = false;
};

bool canJoin(const TaskList& list, const Task& task, const Group& group) {
  if (group.size() >= plan::kMaxInstructions) return false;
  const auto isProduct = [&](TaskId id) { return list.tasks[id].op == Op::MatMul; };
  if (task.op == Op::Map) {
    // In a sum of many products, each addition stays with its own. Otherwise all the terms would wait in memory.
    const auto isTerm = [&](const Layout& operand) { return isProduct(operand.task) && list.isWhole(operand); };
    return task.scalarOp != ScalarOp::Add || std::ranges::none_of(task.operands, isTerm) ||
           std::ranges::none_of(group, isProduct);
  }
  const auto isMap = [&](TaskId id) { return list.tasks[id].op == Op::Map; };
  if (task.op != Op::MatMul || !std::ranges::all_of(group, isMap)) return false;
  // A product that waited for a reader outside its block would keep the block's large values in memory.
  const auto isInBlock = [&](TaskId id) { return list.tasks[id].node->block == task.node->block; };
  return task.node->block == 0 || std::ranges::any_of(group, isInBlock);
}

/// In reverse order of execution, and so are their members.
std::vector<Group> groupTasks(const TaskList& list, bool fuse) {
  const std::vector<TaskId> order = orderTasks(list);
  std::vector<Group> groups;
  std::vector<FirstReader> firstReaders(list.tasks.size());
  for (size_t position = order.size(); position-- > 0;) {
    const TaskId id = order[position];
    const Task& task = list.tasks[id];
    int32_t group = firstReaders[id].group;
    if (!fuse || !firstReaders[id].readsInOrder || !canJoin(list, task, groups[group])) {
      group = static_cast<int32_t>(groups.size());
      groups.emplace_back();
    }
    groups[group].push_back(id);

    for (const Layout& operand : task.operands) {
      FirstReader& reader = firstReaders[operand.task];
      if (group > reader.group) reader = {group, true};
      const bool inOrder = (task.op == Op::Map || task.op == Op::Reduce) && list.isWhole(operand);
      if (group == reader.group && !inOrder) reader.readsInOrder = false;
    }
  }
  return groups;
}

}  // namespace

void fuseArithmetic(TaskList& list) {
  std::vector<int32_t> readers = countReaders(list);
  for (const Result& result : list.results) ++readers[result.value];
  for (Task& outer : list.tasks) {
    const bool isSum = outer.scalarOp == ScalarOp::Add;
    const bool isArithmetic = outer.op == Op::Map && (isSum || outer.scalarOp == ScalarOp::Multiply);
    if (!isArithmetic || outer.isAbsorbed || outer.type != DType::Float32) continue;
    const auto isWhole = [&](const Layout& operand) { return list.isWhole(operand); };
    const bool isSquare =
        !isSum && outer.operands[0].task == outer.operands[1].task && std::ranges::all_of(outer.operands, isWhole);
    for (size_t side = 0; side < 2; ++side) {
      const Layout& operand = outer.operands[side];
      Task& inner = list.tasks[operand.task];
      if (inner.op != Op::Map || inner.scalarOp != (isSum ? ScalarOp::Multiply : ScalarOp::Subtract) ||
          readers[operand.task] > (isSquare ? 2 : 1) || !isWhole(operand)) {
        continue;
      }
      if (!isSquare) inner.operands.push_back(outer.operands[1 - side]);
      outer.operands = std::exchange(inner.operands, {});
      outer.scalarOp =
          isSum ? ScalarOp::MultiplyAdd : (isSquare ? ScalarOp::SquaredDifference : ScalarOp::ScaledDifference);
      inner.isAbsorbed = true;
      break;
    }
  }
}

Schedule makeSchedule(const TaskList& list, bool fuse) {
  Schedule schedule{.groups = groupTasks(list, fuse),
                    .groupOf = std::vector<int32_t>(list.tasks.size(), -1),
                    .lastReader = std::vector<int32_t>(list.tasks.size(), -1)};
  std::ranges::reverse(schedule.groups);
  for (int32_t index = 0; index < std::ssize(schedule.groups); ++index) {
    Group& group = schedule.groups[index];
    std::ranges::reverse(group);
    for (const TaskId id : group) {
      schedule.groupOf[id] = index;
      if (list.tasks[id].op == Op::Check) schedule.lastCheck = index;
      for (const Layout& operand : list.tasks[id].operands) {
        if (schedule.groupOf[operand.task] != index) schedule.lastReader[operand.task] = index;
      }
    }
  }
  return schedule;
}

}  // namespace gradlet::compile
