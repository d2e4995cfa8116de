#include "compile/compile.h"

#include "compile/emit.h"

namespace gradlet::compile {

plan::Plan compile(const ir::Graph& graph, const Options& options) {
  TaskList tasks = makeTasks(graph, options.sumParts);
  if (options.fuse) fuseArithmetic(tasks);
  const Schedule schedule = makeSchedule(tasks, options.fuse);
  return emitPlan(graph, tasks, schedule, place(tasks, schedule, graph.slotCount, options));
}

}  // namespace gradlet::compile
