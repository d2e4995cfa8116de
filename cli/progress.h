// Shows how training goes: a bar on a terminal, and a line every few seconds anywhere else.
#pragma once

#include <chrono>
#include <string>

#include "gradlet/gradlet.h"

namespace gradlet::cli {

class Stopwatch {
 public:
  double seconds() const { return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count(); }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

class Progress {
 public:
  Progress();
  Progress(const Progress&) = delete;
  Progress& operator=(const Progress&) = delete;
  ~Progress() { eraseBar(); }

  void afterStep(const GradletTask& report);
  void afterEpoch(const GradletTask& report, const std::string& results);

 private:
  void eraseBar() const;

  bool isTerminal_;
  /// In this run, which may have been resumed.
  uint64_t stepsMade_ = 0;
  Stopwatch sinceStart_;
  Stopwatch sinceShown_;
  Stopwatch sinceEpoch_;
};

}  // namespace gradlet::cli
