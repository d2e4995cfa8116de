// The pool of the WebAssembly builds without threads.
#include "cpu/thread_pool.h"

namespace gradlet::cpu {
namespace {

Workspace& onlyWorkspace() {
  static const std::unique_ptr<Workspace> kWorkspace = std::make_unique_for_overwrite<Workspace>();
  return *kWorkspace;
}

}  // namespace

void setThreadCount(int /*count*/) {}

int threadCount() { return 1; }

void prepareThread() { onlyWorkspace(); }

void parallelFor(Index count, TaskFunction function) {
  Workspace& workspace = onlyWorkspace();
  for (Index task = 0; task < count; ++task) function(task, workspace);
}

}  // namespace gradlet::cpu
