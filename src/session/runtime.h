// What the computations of one session share: the arena, the compiler's options and the profile.
#pragma once

#include "base/log.h"
#include "compile/compile.h"
#include "cpu/executor.h"
#include "session/profile.h"

namespace gradlet {

struct SessionOptions {
  compile::Options compiler;
  Log log;
  bool isProfiling = false;
  /// Pins symbolic sizes: a feed must then have that size there.
  std::map<std::string, int64_t, std::less<>> dimensionOverrides;

  std::vector<onnx::ValueInfo> withOverrides(std::vector<onnx::ValueInfo> inputs) const;
};

class Runtime {
 public:
  explicit Runtime(const SessionOptions& options);

  cpu::Executor& executor() { return executor_; }
  const compile::Options& compileOptions() const { return compileOptions_; }
  const Log& log() const { return log_; }
  void run(const plan::Plan& plan, std::span<std::byte* const> slots, std::string_view name, const onnx::Model* model);

  /// Starts from an empty profile.
  void startProfiling() { profile_.emplace(); }
  /// Stops profiling, and returns what Profile::toJson does.
  std::string endProfiling();

 private:
  cpu::Executor executor_;
  compile::Options compileOptions_;
  Log log_;
  std::optional<Profile> profile_;
};

}  // namespace gradlet
