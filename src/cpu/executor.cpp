#include "cpu/executor.h"

#include <chrono>

#include "cpu/kernels.h"
#include "cpu/thread_pool.h"
#include "plan/violation.h"

namespace gradlet::cpu {
namespace {

void runKernel(const plan::Check& step, const Context& context) {
  const std::optional<Index> position = findViolation(step, context);
  if (position) reportViolation(step, *position, loadScalar(step.type, context.at(step.values), *position));
}

/// Lowerings check the indices that come from users, with better messages. This catches whatever they overlook.
void requireInTable(const plan::Indexing& step, const Context& context) {
  for (Index i = 0; i < step.count; ++i) {
    const int64_t index = loadScalar(DType::Int64, context.at(step.indices), i).integer;
    if (index < 0 || index >= step.size)
      fail(ErrorCode::InvalidArgument, "The model looks up the index ", index, " in a table of ", step.size, " rows.");
  }
}

template <class Kernel>
void runStep(const Kernel& kernel, const Context& context, FiniteResults& finiteResults) {
  if constexpr (std::is_same_v<plan::Check, Kernel>) {
    if (finiteResults.covers(kernel, context)) return;
  }
  if constexpr (std::is_base_of_v<plan::Indexing, Kernel>) requireInTable(kernel, context);
  runKernel(kernel, context);
  if constexpr (requires { finiteResults.note(kernel, context); }) finiteResults.note(kernel, context);
}

}  // namespace

void Executor::reserve(const plan::Plan& plan) {
  prepareThread();
  buffers_.reserve(plan::kFirstSlot + plan.slotCount + plan.constants.size());
  if (plan.arenaSize <= arenaSize_) return;
  arena_.reset();
  arenaSize_ = 0;
  arena_ = allocateAligned(plan.arenaSize);
  arenaSize_ = plan.arenaSize;
}

void Executor::run(const plan::Plan& plan, std::span<std::byte* const> slots, std::span<double> stepSeconds) {
  using Clock = std::chrono::steady_clock;
  reserve(plan);
  buffers_.assign(1, arena_.get());
  buffers_.insert(buffers_.end(), slots.begin(), slots.end());
  for (const Tensor& constant : plan.constants) buffers_.push_back(constant.data());
  const Context context{bestRoutines(), buffers_};
  finiteResults_.advance();

  for (size_t i = 0; i < plan.steps.size(); ++i) {
    const Clock::time_point start = stepSeconds.empty() ? Clock::time_point() : Clock::now();
    std::visit([&](const auto& kernel) { runStep(kernel, context, finiteResults_); }, plan.steps[i].kernel);
    if (!stepSeconds.empty()) stepSeconds[i] += std::chrono::duration<double>(Clock::now() - start).count();
  }
}

}  // namespace gradlet::cpu
