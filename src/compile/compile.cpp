#include "compile/compile.h"

#include <algorithm>
#include <utility>

#include "compile/emit.h"
#include "compile/recomputation.h"

namespace gradlet::compile {
namespace {

constexpr uint64_t kDefaultMemoryLimit = uint64_t{256} << 20;
/// The best count is about the square root of the number of layers, times the values that each layer saves.
constexpr int64_t kMostSegments = 256;

struct Draft {
  TaskList tasks;
  Schedule schedule;
  Placement placement;

  uint64_t size() const { return placement.arenaSize; }
};

Draft arrange(TaskList tasks, const ir::Graph& graph, const Options& options) {
  Schedule schedule = makeSchedule(tasks, options.fuse);
  Placement placement = place(tasks, schedule, graph.slotCount, options);
  return {std::move(tasks), std::move(schedule), std::move(placement)};
}

/// The draft that repeats the least work and fits the limit, or else about the smallest.
Draft fitInMemory(Draft whole, const ir::Graph& graph, const Options& options) {
  const bool isAsked = options.memoryLimit != 0;
  uint64_t limit = isAsked ? options.memoryLimit : kDefaultMemoryLimit;
  if (whole.size() <= limit) return whole;
  // Unless the user asked, time is spent only to save a third or more.
  const uint64_t worthwhile = isAsked ? whole.size() - 1 : whole.size() / 3 * 2;
  const Checkpoints checkpoints(whole.tasks);
  if (!isAsked && checkpoints.savedBytes() < whole.size() - worthwhile) return whole;

  Draft best;
  std::vector<TaskId> ends;
  for (int64_t count = 2; count <= kMostSegments; count *= 2) {
    std::vector<TaskId> tried = checkpoints.cut(count);
    Draft draft = arrange(checkpoints.recompute(tried, tried.size()), graph, options);
    if (count > 2 && draft.size() > best.size() + best.size() / 4) break;
    if (count > 2 && draft.size() >= best.size()) continue;
    best = std::move(draft);
    ends = std::move(tried);
  }
  if (best.size() > worthwhile) return whole;
  if (!isAsked && best.size() > limit) limit = best.size() + best.size() / 8;

  for (size_t low = 0, high = ends.size(); best.size() <= limit && low < high;) {
    const size_t middle = (low + high) / 2;
    Draft draft = arrange(checkpoints.recompute(ends, middle), graph, options);
    if (draft.size() > limit) {
      low = middle + 1;
    } else {
      high = middle;
      best = std::move(draft);
    }
  }
  return best;
}

}  // namespace

plan::Plan compile(const ir::Graph& graph, const Options& options) {
  TaskList tasks = makeTasks(graph, options);
  recomputeBlocks(tasks);
  if (options.fuse) fuseArithmetic(tasks);
  Draft draft = fitInMemory(arrange(std::move(tasks), graph, options), graph, options);
  return emitPlan(graph, draft.tasks, draft.schedule, std::move(draft.placement));
}

}  // namespace gradlet::compile
