#include "runtime/computation.h"

#include <algorithm>
#include <chrono>
#include <cmath>

#include "base/detailed_error.h"
#include "base/error.h"
#include "runtime/memory.h"

namespace gradlet {
namespace {

/// Between these counts, the cache keeps as many plans as fit in the bytes.
constexpr size_t kLeastCachedPlans = 16;
constexpr size_t kMostCachedPlans = 160;
constexpr size_t kCacheBytes = size_t{32} << 20;
constexpr int64_t kMissesBeforeWarning = 16;

size_t estimateBytes(const plan::Plan& plan) {
  constexpr size_t kBytesPerStep = 1500;
  size_t bytes = kBytesPerStep * plan.steps.size();
  // Large constants are the model's own tensors, which plans share.
  for (const Tensor& constant : plan.constants) bytes += std::min<size_t>(constant.byteSize(), 1 << 16);
  return bytes;
}

std::string describeShape(const std::vector<onnx::Dimension>& shape) {
  std::string list;
  for (const onnx::Dimension& dimension : shape) {
    if (!list.empty()) list += ", ";
    list += dimension.size >= 0 ? text(dimension.size) : (dimension.symbol.empty() ? "?" : dimension.symbol);
  }
  return text("[", list, "]");
}

bool fitsDeclaration(std::span<const int64_t> shape, const std::vector<onnx::Dimension>& declared) {
  return std::ranges::equal(shape, declared, [](int64_t size, const onnx::Dimension& dimension) {
    return dimension.size < 0 || dimension.size == size;
  });
}

}  // namespace

Computation::Computation(std::string name, std::shared_ptr<const onnx::Model> model,
                         std::vector<onnx::ValueInfo> inputs, std::vector<std::string> outputNames,
                         Definition definition)
    : name_(std::move(name)),
      model_(std::move(model)),
      inputs_(std::move(inputs)),
      outputNames_(std::move(outputNames)),
      definition_(std::move(definition)) {
  for (const onnx::ValueInfo& input : inputs_) {
    if (input.isSequence)
      fail(ErrorCode::NotImplemented, "The input '", input.name, "' is a sequence, which is not supported.");
  }
}

void Computation::runPrepared(Runtime& runtime, OutputAllocator allocateOutput) {
  runtime.run(plans_.front().executable, bindOutputs(allocateOutput), name_, model_.get());
}

void Computation::observe(Runtime& runtime, Feeds feeds, Variant variant, OutputAllocator allocateOutput) {
  prepare(runtime, feeds, variant);
  runtime.observe(plans_.front().executable, bindOutputs(allocateOutput));
}

std::span<std::byte* const> Computation::bindOutputs(OutputAllocator allocateOutput) {
  Compiled& compiled = plans_.front();
  std::vector<std::byte*>& slots = compiled.bindings.slots;
  const size_t firstOutput = slots.size() - compiled.outputs.size();
  for (size_t i = 0; i < compiled.outputs.size(); ++i) {
    slots[firstOutput + i] =
        static_cast<std::byte*>(allocateOutput(i, compiled.outputs[i].type, compiled.outputs[i].shape));
  }
  return slots;
}

bool Computation::latestPlanUses(const Tensor& state) const {
  return std::ranges::count(plans_.front().bindings.state, state.id(), &Tensor::id) > 0;
}

std::optional<Shape> Computation::latestShapeOf(std::string_view input) const {
  const auto found = std::ranges::find(inputs_, input, &onnx::ValueInfo::name);
  if (plans_.empty() || found == inputs_.end()) return std::nullopt;
  return plans_.front().feeds[found - inputs_.begin()].shape;
}

void Computation::checkFeeds(Feeds feeds) const {
  for (size_t i = 0; i < feeds.size(); ++i) {
    const onnx::ValueInfo& input = inputs_[i];
    const TensorView& feed = feeds[i];
    if (feed.type == DType::Undefined && mayLeaveOut(i)) continue;
    require(
        input.type == DType::Undefined || feed.type == input.type || feed.type == computedType(precision_, input.type),
        "The input '", input.name, "' must have type ", input.type, ", but it has type ", feed.type, ".");
    if (input.shape && !fitsDeclaration(feed.shape, *input.shape)) {
      Shape resized(feed.shape.begin(), feed.shape.end());
      if (!resized.empty() && !input.shape->empty()) resized[0] = input.shape->front().size;
      const bool onlyBatchDiffers = resized.size() > 1 && fitsDeclaration(resized, *input.shape);
      fail(ErrorCode::InvalidArgument, "The input '", input.name, "' must have shape ", describeShape(*input.shape),
           ", but it has shape ", feed.shape, ".",
           onlyBatchDiffers ? " Feed batches of the size that the export fixed, or export it with a free batch axis."
                            : "");
    }
  }
}

uint64_t Computation::workingBytes(Runtime& runtime, Feeds feeds, Variant variant) const {
  checkFeeds(feeds);
  Scope scope(runtime, feeds);
  scope.assumeOnes();
  for (const ir::Value output : definition_(scope, variant)) scope.addOutput(output);
  return runtime.workingBytes(scope.builder().graph());
}

void Computation::prepare(Runtime& runtime, Feeds feeds, Variant variant) {
  try {
    findOrCompile(runtime, feeds, variant);
  } catch (const MemoryShortage& shortage) {
    const std::string advice = adviceOnSizes(inputs_, feeds, [&](Feeds smaller) {
      try {
        return workingBytes(runtime, smaller, variant) <= shortage.available;
      } catch (const Error&) {
        return false;
      }
    });
    throw DetailedError(shortage.code(), shortage.what() + advice,
                        Json::object({{"neededBytes", shortage.needed}, {"availableBytes", shortage.available}}));
  }
}

void Computation::findOrCompile(Runtime& runtime, Feeds feeds, Variant variant) {
  require(feeds.size() == inputs_.size(), "Expected ", inputs_.size(), " inputs, but got ", feeds.size(), ".");
  const auto isAlike = [](const TensorView& feed, const Signature& signature) {
    return feed.type == signature.type && std::ranges::equal(feed.shape, signature.shape);
  };
  foundValues_.clear();
  for (auto compiled = plans_.begin(); compiled != plans_.end(); ++compiled) {
    if (!std::ranges::equal(variant, compiled->variant) || !std::ranges::equal(feeds, compiled->feeds, isAlike))
      continue;
    for (size_t i = 0; i < feeds.size(); ++i) compiled->bindings.slots[i] = static_cast<std::byte*>(feeds[i].data);
    if (!compiled->bindings.assumptionsHold(runtime, foundValues_)) continue;
    plans_.splice(plans_.begin(), plans_, compiled);
    compiled->lastUse = ++uses_;
    missesOnValues_ = 0;
    // The arena is gone if it once failed to grow.
    return runtime.reserve(plans_.front().executable);
  }
  checkFeeds(feeds);
  plans_.push_front(compileFor(runtime, feeds, variant));
  plans_.front().lastUse = ++uses_;
  if (!foundValues_.empty() && ++missesOnValues_ == kMissesBeforeWarning) {
    runtime.log().write(LogLevel::Warning, "'", name_,
                        "' is compiled anew for every batch, which is slow: a shape or a "
                        "branch in the model depends on the values in the batch.");
  }
  trimCache();
  runtime.reserve(plans_.front().executable);
}

void Computation::trimCache() {
  size_t bytes = 0;
  for (const Compiled& compiled : plans_) bytes += compiled.estimatedBytes;
  // Plans that depend on the values in a batch are seldom used again.
  const size_t budget = missesOnValues_ >= kMissesBeforeWarning ? 0 : kCacheBytes;
  while (plans_.size() > (bytes > budget ? kLeastCachedPlans : kMostCachedPlans)) {
    // Where shapes come in turn, the oldest plan is the next to be needed. So unless it has long been idle, a recent
    // one goes.
    const bool isIdle = uses_ - plans_.back().lastUse > 4 * plans_.size();
    const auto dropped = isIdle ? std::prev(plans_.end()) : std::next(plans_.begin(), kLeastCachedPlans / 2);
    bytes -= dropped->estimatedBytes;
    plans_.erase(dropped);
  }
}

Computation::Compiled Computation::compileFor(Runtime& runtime, Feeds feeds, Variant variant) const {
  const auto start = std::chrono::steady_clock::now();
  Compiled compiled{.variant = Ints(variant.begin(), variant.end())};
  Scope scope(runtime, feeds, foundValues_);
  try {
    const ir::Values outputs = definition_(scope, variant);
    for (const ir::Value output : outputs) {
      compiled.outputs.push_back({output.type(), output.shape()});
      scope.addOutput(output);
    }
  } catch (const Error& error) {
    std::string given;
    for (size_t i = 0; i < feeds.size(); ++i) {
      if (feeds[i].type == DType::Undefined) continue;
      given += text(given.empty() ? " The feeds were '" : ", '", inputs_[i].name, "' ", feeds[i].type, feeds[i].shape);
    }
    const std::string_view cause = error.what();
    fail(error.code(), cause, cause.ends_with('.') ? "" : ".", given, given.empty() ? "" : ".");
  }
  for (const TensorView& feed : feeds)
    compiled.feeds.push_back({feed.type, Shape(feed.shape.begin(), feed.shape.end())});
  compiled.executable = scope.compile();
  const plan::Plan& plan = compiled.executable.plan;
  const std::chrono::duration<double, std::milli> elapsed = std::chrono::steady_clock::now() - start;
  runtime.log().write(LogLevel::Info, "Compiled a plan for '", name_, "' in ", std::ceil(elapsed.count() * 10) / 10,
                      " ms: ", plan.steps.size(), " steps and ", plan.arenaSize, " bytes of arena, of which at most ",
                      plan.liveSize, " are live");
  compiled.estimatedBytes = estimateBytes(plan);
  compiled.bindings = scope.takeBindings();
  return compiled;
}

}  // namespace gradlet
