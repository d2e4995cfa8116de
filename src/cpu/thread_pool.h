// The persistent threads that all sessions share.
#pragma once

#include <algorithm>

#include "base/function_ref.h"
#include "cpu/workspace.h"

namespace gradlet::cpu {

/// Starts or stops threads so that `count` work, the caller included. A build without threads ignores it.
void setThreadCount(int count);
int threadCount();

/// Gives the calling thread its workspace. After it, `parallelFor` on this thread cannot fail.
void prepareThread();

using TaskFunction = FunctionRef<void(Index task, Workspace& workspace)>;

/// Runs tasks [0, count) and returns when all are done. They must not throw.
void parallelFor(Index count, TaskFunction function);

/// Into how many tasks to cut work that takes about `cost` vector operations: 1 if sharing would not pay.
inline Index taskCountFor(int64_t cost) {
  constexpr int64_t kSmallestTask = 8192;
  constexpr int64_t kTasksPerThread = 4;
  const int64_t threads = threadCount();
  if (threads == 1 || cost < 2 * kSmallestTask) return 1;
  return static_cast<Index>(std::min(cost / kSmallestTask, threads * kTasksPerThread));
}

/// Cuts [0, count) into ranges that start at multiples of `grain`, and visits them in parallel.
template <class Visit>
void parallelRanges(Index count, Index grain, int64_t cost, const Visit& visit) {
  const int64_t length = roundUp<int64_t>(divideRoundingUp(count, taskCountFor(cost)), grain);
  parallelFor(static_cast<Index>(divideRoundingUp<int64_t>(count, length)), [&](Index task, Workspace& workspace) {
    const int64_t begin = task * length;
    visit(static_cast<Index>(begin), static_cast<Index>(std::min<int64_t>(begin + length, count)), workspace);
  });
}

}  // namespace gradlet::cpu
