// The last pass: writes the steps of the plan.
#pragma once

#include "compile/placement.h"

namespace gradlet::compile {

plan::Plan emitPlan(const ir::Graph& graph, const TaskList& list, const Schedule& schedule, Placement placement);

}  // namespace gradlet::compile
