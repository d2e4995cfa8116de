#include "harness.h"

#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <stdexcept>

#include "base/limits.h"
#include "format/model_file.h"
#include "model/inspection.h"
#include "ort/artifact_recipe.h"
#include "runtime/inference_session.h"
#include "surgery/own_weights.h"
#include "training/training_session.h"

namespace {

bool& isMemoryTight() {
  thread_local bool isTight = false;
  return isTight;
}

}  // namespace

// A small machine, so that large tensors are refused and not computed for minutes.
void* operator new(size_t size, std::align_val_t alignment) {
  constexpr size_t kLargestBlock = 1 << 22;
  void* memory = nullptr;
  if ((isMemoryTight() && size > kLargestBlock) || posix_memalign(&memory, static_cast<size_t>(alignment), size) != 0)
    throw std::bad_alloc();
  return memory;
}
void* operator new(size_t size) { return operator new(size, std::align_val_t{16}); }
void* operator new(size_t size, const std::nothrow_t& /*tag*/) noexcept { return std::malloc(size); }
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*size*/) noexcept { std::free(memory); }
void operator delete(void* memory, std::align_val_t /*alignment*/) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*size*/, std::align_val_t /*alignment*/) noexcept { std::free(memory); }

extern "C" int LLVMFuzzerInitialize(int* /*count*/, char*** /*arguments*/) {
  gradlet::limits() = {.nodes = 2000, .operations = 8000, .work = 2e6};
  gradlet::Log::setEngineLevel(gradlet::LogLevel::Fatal);
  return 0;
}

namespace gradlet::fuzzing {
namespace {

using ModelPointer = std::shared_ptr<const onnx::Model>;

const SessionOptions& quiet() {
  static const SessionOptions kOptions{.log = Log(LogLevel::Fatal, "")};
  return kOptions;
}

Tensor madeUp(DType type, const Shape& shape) {
  const Tensor tensor(type, shape);
  constexpr int64_t kMostVaried = 256;
  for (int64_t i = 0; i < std::min(tensor.size(), kMostVaried); ++i)
    tensor.setNumber(i, isFloat(type) ? static_cast<double>(i * 7 % 11) / 8 - 0.25 : static_cast<double>(i % 2));
  return tensor;
}

/// Feeds that fit the declarations, and room for the results.
class Batch {
 public:
  /// An input that declares no shape gets `fallback`.
  Batch(std::span<const onnx::ValueInfo> inputs, const Shape& fallback) {
    for (const onnx::ValueInfo& input : inputs) {
      Shape shape = input.shape ? Shape() : fallback;
      for (const onnx::Dimension& dimension : input.shape.value_or(std::vector<onnx::Dimension>()))
        shape.push_back(dimension.size < 0 ? 2 : dimension.size);
      feeds_.push_back(madeUp(input.type == DType::Undefined ? DType::Float32 : input.type, shape));
    }
    for (const Tensor& feed : feeds_) views_.push_back(feed.view());
  }

  Feeds feeds() const { return views_; }
  const std::vector<Tensor>& results() const { return results_; }
  void* operator()(size_t /*index*/, DType type, const Shape& shape) const {
    return results_.emplace_back(Tensor::unfilled(type, shape)).data();
  }

 private:
  std::vector<Tensor> feeds_;
  std::vector<TensorView> views_;
  mutable std::vector<Tensor> results_;
};

void train(TrainingSession& session, const Shape& targetShape) {
  const Batch batch(session.computation(TrainingSession::Graph::Train).inputs(), targetShape);
  attempt([&] { session.step(batch.feeds(), batch); });
  attempt([&] { session.score(batch.feeds(), ScoreMode::Whole, [](const Score&) {}); });
  attempt([&] { session.load(readCheckpoint(session.save({}).elements<const std::byte>())); });
  attempt([&] { onnx::writeModel(session.exportForInference({})).readAll(); });
}

void trainModel(onnx::Model model, OptionTree tree, const Shape& targetShape, const Checkpoint* saved = nullptr) {
  surgery::separateWeights(model);
  tree["seed"] = 1.0;
  const TrainingOptions options = parseTrainingOptions(tree);
  TrainingSession session(recipeFromModel(adaptModel(model, options.adaptation), options, quiet()), quiet());
  if (saved != nullptr) session.load(*saved, CheckpointLoad::Moment::AtStart);
  train(session, targetShape);
}

void trainArtifacts(const Artifacts& artifacts) {
  TrainingSession session(recipeFromArtifacts(artifacts, quiet()), quiet());
  train(session, {2});
}

struct Fixture {
  std::vector<std::byte> checkpoint;
  std::vector<std::byte> model;
  std::string firstParameter;
  Artifacts artifacts;
};

std::vector<std::byte> readFile(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  const std::string contents(std::istreambuf_iterator<char>(file), {});
  if (contents.empty()) throw std::runtime_error("Run the fuzzers from the repository's root: " + path);
  const Bytes bytes = std::as_bytes(std::span(contents));
  return {bytes.begin(), bytes.end()};
}

const std::vector<Fixture>& fixtures() {
  static const std::vector<Fixture> kFixtures = [] {
    std::vector<Fixture> all;
    for (const std::string name : {"mlp", "cnn", "encoder", "lstm", "gru", "unet"}) {
      const auto file = [&](const char* part) { return readFile("tests/fixtures/" + name + "/" + part); };
      const auto graph = [&](const char* part) { return std::make_shared<onnx::Model>(onnx::readModel(file(part))); };
      all.push_back({file("checkpoint"),
                     file("model.onnx"),
                     readCheckpoint(file("checkpoint")).parameters[0].name,
                     {nullptr, graph("training_model.onnx"), graph("eval_model.onnx"), graph("optimizer_model.onnx")}});
    }
    return all;
  }();
  return kFixtures;
}

void tryAsArtifact(const ModelPointer& model) {
  const auto hasInput = [&](std::string_view name) {
    return std::ranges::count(model->inputs, name, &onnx::ValueInfo::name) > 0;
  };
  const bool isOptimizer = hasInput("params");
  for (const Fixture& fixture : fixtures()) {
    if (!isOptimizer && !hasInput(fixture.firstParameter)) continue;
    Artifacts artifacts = fixture.artifacts;
    (isOptimizer ? artifacts.optimize : hasInput("lazy_reset_grad") ? artifacts.train : artifacts.evaluate) = model;
    artifacts.checkpoint = std::make_shared<Checkpoint>(readCheckpoint(fixture.checkpoint));
    if (attempt([&] { trainArtifacts(artifacts); }) || isOptimizer) return;
  }
}

}  // namespace

bool attempt(FunctionRef<void()> work) {
  const bool wasTight = std::exchange(isMemoryTight(), true);
  bool isDone = true;
  try {
    work();
  } catch (const Error&) {
    isDone = false;
  } catch (const std::bad_alloc&) {
    isDone = false;
  }
  isMemoryTight() = wasTight;
  return isDone;
}

void exerciseModel(Bytes file) {
  ModelPointer model;
  if (!attempt([&] { model = std::make_shared<onnx::Model>(onnx::readModel(file)); })) return;
  tryAsArtifact(model);
  attempt([&] { inspectModel(*model); });
  Shape outputShape;
  const bool runs = attempt([&] {
    InferenceSession session(model, quiet());
    const Batch batch(model->inputs, {2, 3});
    session.run(batch.feeds(), range(0, std::ssize(model->outputs)), batch);
    outputShape = batch.results()[0].shape();
  });
  OptionTree options{{"loss", "mse"}};
  if (file.size() % 8 == 0) options["lora.rank"] = 1.0;
  if (file.size() % 8 == 1) options["head.outputs"] = 2.0;
  if (file.size() % 8 == 2) options["batchNorm"] = "update";
  if (file.size() % 8 == 1 && !outputShape.empty()) outputShape.back() = 2;
  if (runs || file.size() % 8 < 2) attempt([&] { trainModel(*model, options, outputShape); });
}

void exerciseCheckpoint(Bytes file) {
  std::shared_ptr<Checkpoint> checkpoint;
  // The file stands in for its own side file. Hardly any mutation passes a checksum, so the rest goes without those.
  attempt([&] { readCheckpoint(file, file); });
  if (!attempt([&] { checkpoint = std::make_shared<Checkpoint>(readCheckpointTables(file, file, nullptr)); })) return;
  attempt([&] { writeCheckpoint(*checkpoint); });
  const Fixture& small = fixtures()[0];
  attempt([&] { trainModel(onnx::readModel(small.model), {{"loss", "crossEntropy"}}, {2}, checkpoint.get()); });
  attempt([&] {
    Artifacts artifacts = small.artifacts;
    artifacts.checkpoint = std::make_shared<Checkpoint>(readCheckpoint(small.checkpoint));
    TrainingSession session(recipeFromArtifacts(artifacts, quiet()), quiet());
    session.load(*checkpoint);
    train(session, {2});
  });
  for (const Fixture& fixture : fixtures()) {
    Artifacts artifacts = fixture.artifacts;
    artifacts.checkpoint = checkpoint;
    if (attempt([&] { trainArtifacts(artifacts); })) return;
  }
}

}  // namespace gradlet::fuzzing
