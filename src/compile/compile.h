// Turns a graph of primitives into a plan, in four passes that are each close to linear:
// tasks.h (views become strides), fusion.h, placement.h (memory) and emit.h.
#pragma once

#include "compile/options.h"
#include "ir/graph.h"
#include "plan/plan.h"

namespace gradlet::compile {

plan::Plan compile(const ir::Graph& graph, const Options& options = {});

}  // namespace gradlet::compile
