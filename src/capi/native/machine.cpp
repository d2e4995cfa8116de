// What the native library tells about itself and the machine.
#include <algorithm>
#include <cmath>
#include <fstream>
#include <thread>

#include "capi/boundary.h"
#include "cpu/simd/routines.h"
#include "gradlet/gradlet.h"

#ifdef __linux__
#include <sched.h>
#endif

namespace {

int schedulableCores() {
#ifdef __linux__
  cpu_set_t allowed;
  if (sched_getaffinity(0, sizeof(allowed), &allowed) == 0) return CPU_COUNT(&allowed);
#endif
  return static_cast<int>(std::thread::hardware_concurrency());
}

/// A container's share of the processor's time, in cores. Threads beyond it would spend that share on waiting.
double coreQuota() {
  double quota = 0;
  double period = 0;
  if (!(std::ifstream("/sys/fs/cgroup/cpu.max") >> quota >> period)) {
    std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_quota_us") >> quota;
    std::ifstream("/sys/fs/cgroup/cpu/cpu.cfs_period_us") >> period;
  }
  return quota > 0 && period > 0 ? quota / period : INFINITY;
}

}  // namespace

const char* GradletGetVersion() { return GRADLET_VERSION; }

const char* GradletGetInstructionSet() { return gradlet::cpu::bestRoutines().name; }

int GradletGetCoreCount() {
  int count = 1;
  gradlet::capi::guarded(
      [&] { count = static_cast<int>(std::min<double>(schedulableCores(), std::ceil(coreQuota()))); });
  return std::max(count, 1);
}
