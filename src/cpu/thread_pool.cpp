// Each thread is dealt a range of the tasks, which keeps it on the same memory from step to step, and then
// helps with the others' ranges. The caller waits only for tasks that are under way, never for a thread to
// wake or start: a browser's main thread may not block, and its workers start only once it yields.
#include "cpu/thread_pool.h"

#include <algorithm>
#include <atomic>
#include <chrono>
#include <thread>

#ifdef __EMSCRIPTEN__
#include <emscripten/threading.h>

#include <cmath>
#endif

namespace gradlet::cpu {
namespace {

constexpr int kMostThreads = 64;
/// Waking a thread costs as much as many small steps, so it watches for work this long before it sleeps.
constexpr std::chrono::microseconds kSpinTime{500};

void sleepWhileEqual(std::atomic<uint32_t>& word, uint32_t value) {
#ifdef __EMSCRIPTEN__
  emscripten_futex_wait(&word, value, INFINITY);
#else
  word.wait(value);
#endif
}

void wakeAll(std::atomic<uint32_t>& word) {
#ifdef __EMSCRIPTEN__
  emscripten_futex_wake(&word, kMostThreads);
#else
  word.notify_all();
#endif
}

/// True as soon as `isDone` is; false if a short while passes first.
bool spinBriefly(FunctionRef<bool()> isDone) {
  for (int i = 0; i < 4096; ++i) {
    if (isDone()) return true;
  }
  std::this_thread::yield();
  return false;
}

Workspace& callerWorkspace() {
  thread_local const std::unique_ptr<Workspace> kWorkspace = std::make_unique_for_overwrite<Workspace>();
  return *kWorkspace;
}

class Pool {
 public:
  int size() const { return size_; }

  void resize(int size) {
    while (isBusy_.exchange(true)) std::this_thread::yield();
    size = std::clamp(size, 1, kMostThreads);
    try {
      // Threads are never stopped, since joining may block. Those beyond `size_` sleep.
      for (; started_ < size; ++started_) {
        std::thread([this, index = started_, workspace = std::make_unique_for_overwrite<Workspace>()] {
          serve(index, *workspace);
        }).detach();
      }
    } catch (const std::exception&) {
      size = started_;
    }
    size_ = size;
    isBusy_ = false;
  }

  void run(Index count, TaskFunction function) {
    Workspace& workspace = callerWorkspace();
    // A session on another thread may have the pool; this one then works alone.
    if (count == 1 || size_ == 1 || isBusy_.exchange(true)) {
      for (Index task = 0; task < count; ++task) function(task, workspace);
      return;
    }
    function_ = &function;
    unfinished_ = count;
    for (int64_t i = 0; i < size_; ++i) {
      shares_[i].end = static_cast<Index>(count * (i + 1) / size_);
      shares_[i].unclaimed = shares_[i].end - static_cast<Index>(count * i / size_);
    }
    ++generation_;
    if (sleepers_ > 0) wakeAll(generation_);
    work(0, workspace);
    while (!spinBriefly([&] { return unfinished_ == 0; })) {
    }
    isBusy_ = false;
  }

 private:
  struct alignas(64) Share {
    std::atomic<Index> unclaimed = 0;
    Index end = 0;
  };

  /// A claimed task keeps its job from ending, so `function_` and `end` may be read after the claim.
  void work(int self, Workspace& workspace) {
    const int size = size_;
    for (int i = 0; i < size; ++i) {
      Share& share = shares_[(self + i) % size];
      for (Index left = share.unclaimed; left > 0;) {
        if (!share.unclaimed.compare_exchange_weak(left, left - 1)) continue;
        (*function_)(share.end - left, workspace);
        --unfinished_;
        left = share.unclaimed;
      }
    }
  }

  [[noreturn]] void serve(int self, Workspace& workspace) {
    for (;;) {
      const uint32_t seen = generation_;
      if (self < size_) {
        work(self, workspace);
        if (spinForNextJob(seen)) continue;
      }
      ++sleepers_;
      sleepWhileEqual(generation_, seen);
      --sleepers_;
    }
  }

  bool spinForNextJob(uint32_t seen) const {
    const auto hasJob = [&] { return generation_ != seen; };
    if (spinBriefly(hasJob)) return true;
    const auto deadline = std::chrono::steady_clock::now() + kSpinTime;
    while (std::chrono::steady_clock::now() < deadline) {
      if (spinBriefly(hasJob)) return true;
    }
    return false;
  }

  std::array<Share, kMostThreads> shares_;
  alignas(64) std::atomic<uint32_t> generation_ = 0;
  alignas(64) std::atomic<Index> unfinished_ = 0;
  alignas(64) std::atomic<int> size_ = 1;
  std::atomic<int> sleepers_ = 0;
  std::atomic<bool> isBusy_ = false;
  int started_ = 1;
  const TaskFunction* function_ = nullptr;
};

// It has no destructor to run, so the threads may outlive main.
constinit Pool pool;  // NOLINT(cppcoreguidelines-avoid-non-const-global-variables)

}  // namespace

void setThreadCount(int count) { pool.resize(count); }

int threadCount() { return pool.size(); }

void prepareThread() { callerWorkspace(); }

void parallelFor(Index count, TaskFunction function) { pool.run(count, function); }

}  // namespace gradlet::cpu
