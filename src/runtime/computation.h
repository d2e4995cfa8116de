// A function of named tensors that is compiled on demand, once for each set of shapes it is called with.
#pragma once

#include <list>

#include "lower/lowering.h"
#include "runtime/inputs.h"
#include "runtime/runtime.h"
#include "runtime/scope.h"

namespace gradlet {

using Feeds = std::span<const TensorView>;
/// Supplies the memory for an output once its type and shape are known. If it throws, nothing has run.
using OutputAllocator = FunctionRef<void*(size_t index, DType type, const Shape& shape)>;
/// Numbers that select among a computation's graphs, such as which outputs are wanted.
using Variant = std::span<const int64_t>;

class Computation {
 public:
  /// Builds the graph and returns its outputs.
  using Definition = std::function<ir::Values(Scope& scope, Variant variant)>;

  /// `name` stands in profiles. `model`, if any, names the nodes in them.
  Computation(std::string name, std::shared_ptr<const onnx::Model> model, std::vector<onnx::ValueInfo> inputs,
              std::vector<std::string> outputNames, Definition definition);

  const std::vector<onnx::ValueInfo>& inputs() const { return inputs_; }
  /// The others come last, and a feed of no type leaves one out.
  size_t requiredInputCount() const { return inputs_.size() - optionalCount_; }
  /// Whether a feed of no type may stand for that input. Positions keep their place among the required ones.
  bool mayLeaveOut(size_t index) const {
    return index >= requiredInputCount() || (isRelaxed_ && fillsItself(inputs_[index], inputs_));
  }
  const std::vector<std::string>& outputNames() const { return outputNames_; }

  /// Makes the last inputs optional, and takes feeds in the type that `precision` computes them in, too.
  void relaxInputs(size_t optionalCount, lower::Precision precision) {
    optionalCount_ = optionalCount;
    precision_ = precision;
    isRelaxed_ = true;
  }

  /// The type that an input of this declared type is best fed in.
  DType feedTypeFor(DType declared) const {
    return isShortFloat(declared) ? computedType(precision_, declared) : declared;
  }

  const onnx::Model& model() const { return *model_; }
  /// The shape that an input had in the latest run, if there was one.
  std::optional<Shape> latestShapeOf(std::string_view input) const;

  /// Whether the plan that was prepared last reads or writes that state.
  bool latestPlanUses(const Tensor& state) const;

  /// The bytes of working memory that a run would take. The feeds need no data, and nothing is kept.
  uint64_t workingBytes(Runtime& runtime, Feeds feeds, Variant variant) const;
  /// Finds or compiles the plan for these feeds. If its memory cannot be had, the error says what would fit.
  void prepare(Runtime& runtime, Feeds feeds, Variant variant);
  /// Feeds are in the order of `inputs()`. With a cached plan it allocates nothing. If it throws, no state
  /// and no output has been written.
  void run(Runtime& runtime, Feeds feeds, Variant variant, OutputAllocator allocateOutput) {
    prepare(runtime, feeds, variant);
    runPrepared(runtime, allocateOutput);
  }
  /// The second half of `run`, straight after `prepare`.
  void runPrepared(Runtime& runtime, OutputAllocator allocateOutput);
  /// Like `run`, through Runtime::observe.
  void observe(Runtime& runtime, Feeds feeds, Variant variant, OutputAllocator allocateOutput);

 private:
  struct Signature {
    DType type;
    Shape shape;
  };

  struct Compiled {
    Ints variant;
    std::vector<Signature> feeds;
    std::vector<Signature> outputs;
    Bindings bindings;
    Executable executable;
    size_t estimatedBytes = 0;
    uint64_t lastUse = 0;
  };

  /// Returns the slots of the plan that was prepared last.
  std::span<std::byte* const> bindOutputs(OutputAllocator allocateOutput);
  void findOrCompile(Runtime& runtime, Feeds feeds, Variant variant);
  void trimCache();
  void checkFeeds(Feeds feeds) const;
  Compiled compileFor(Runtime& runtime, Feeds feeds, Variant variant) const;

  std::string name_;
  std::shared_ptr<const onnx::Model> model_;
  std::vector<onnx::ValueInfo> inputs_;
  std::vector<std::string> outputNames_;
  Definition definition_;
  size_t optionalCount_ = 0;
  bool isRelaxed_ = false;
  lower::Precision precision_ = lower::Precision::AsDeclared;
  std::vector<const Tensor*> foundValues_;
  uint64_t uses_ = 0;
  int64_t missesOnValues_ = 0;  // in a row
  std::list<Compiled> plans_;   // the most recently used comes first
};

}  // namespace gradlet
