#include "interruption.h"

#include <unistd.h>

#include <atomic>
#include <csignal>
#include <cstdint>
#include <ctime>
#include <initializer_list>

namespace gradlet::cli {
namespace {

std::atomic<int> pendingSignal = 0;
std::atomic<int64_t> firstMillisecond = 0;

void noteSignal(int signal) {
  timespec now{};
  clock_gettime(CLOCK_MONOTONIC, &now);
  const int64_t millisecond = int64_t{now.tv_sec} * 1000 + now.tv_nsec / 1'000'000;
  // Programs such as npm and timeout pass on a signal that the whole group has had, so one may come twice.
  int64_t first = 0;
  if (!firstMillisecond.compare_exchange_strong(first, millisecond) && millisecond - first >= 1000) _exit(128 + signal);
  pendingSignal = signal;
}

}  // namespace

void deferInterruptions() {
  struct sigaction action{};
  action.sa_handler = noteSignal;
  action.sa_flags = SA_RESTART;
  for (const int signal : {SIGINT, SIGTERM}) sigaction(signal, &action, nullptr);
}

void throwIfInterrupted() {
  if (pendingSignal != 0) throw Interrupted{pendingSignal};
}

}  // namespace gradlet::cli
