// A program that was written against release 0.1.0, and uses all of its gradlet.hpp. Never adapt it to a later one.
// Its argument is the folder tests/fixtures.
#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <iterator>

#include "gradlet/gradlet.hpp"

#define EXPECT(...) expect(static_cast<bool>(__VA_ARGS__), #__VA_ARGS__)

namespace {

using namespace gradlet;
using Path = std::filesystem::path;
using Names = std::vector<std::string>;

void expect(bool holds, const char* condition) {
  if (holds) return;
  std::printf("This does not hold: %s\n", condition);
  std::exit(1);
}

std::vector<char> readFile(const Path& path) {
  std::ifstream file(path, std::ios::binary);
  return {std::istreambuf_iterator<char>(file), std::istreambuf_iterator<char>()};
}

bool has(const std::string& json, const char* part) { return json.find(part) != std::string::npos; }
float first(const Tensors& tensors, const char* name) { return tensors.at(name).data<float>()[0]; }

const std::vector<float> kInput{1, 0, 0, 1, 0, 0, 0, 1, 0, 0, 1, 0};
const std::vector<int64_t> kLabels{0, 1};

Tensors batch() { return {{"input", Tensor(kInput, {2, 6})}, {"labels", Tensor(kLabels, {2})}}; }

Options lossOptions() {
  Options options;
  options.set("loss", "crossEntropy").set("seed", 1).set("optimizer.learningRate", 0.05);
  options.setList("optimizer.betas", 0.9, 0.99).setList("frozen", Pattern{"^0\\."}, "2.bias");
  options.set("trainable", Pattern{"."});
  return options;
}

void useTensors() {
  static_assert(elementTypeOf<float>() == GRADLET_FLOAT32 && elementTypeOf<uint8_t>() == GRADLET_UINT8);
  static_assert(std::is_same_v<Tensor, gradlet::v1::Tensor> && std::is_base_of_v<std::runtime_error, Error>);
  const Tensor typed(GRADLET_FLOAT32, std::as_bytes(std::span(kInput)), {3, 4});
  EXPECT(typed.type() == GRADLET_FLOAT32 && typed.size() == 12 && typed.shape() == std::vector<size_t>{3, 4});
  EXPECT(typed.bytes().size() == 48 && typed.data<float>()[3] == 1 && typed.get() != nullptr);
  const Names words{"a", "bc"};
  EXPECT(Tensor::ofStrings(words, {2}).strings() == words);
  EXPECT(shuffledOrder(7, 5).size() == 5 && shuffledOrder(7, 5) == shuffledOrder(7, 5));
  try {
    const Model absent(Path("absent.onnx"));
    EXPECT(false);
  } catch (const Error& error) {
    EXPECT(error.code() == GRADLET_NO_SUCH_FILE && has(error.what(), "absent.onnx"));
  }
  EXPECT(Error(GRADLET_FAIL, "mine").code() == GRADLET_FAIL);
}

void useSteps(TrainingSession& session) {
  EXPECT(session.inputNames() == Names{"input", "labels"} && session.inputNames(Graph::Predict) == Names{"input"});
  EXPECT(session.outputNames() == Names{"loss"} && session.outputNames(Graph::Eval) == Names{"loss"});
  EXPECT(has(session.inspectInputs(), "labels") && has(session.inspectInputs(Graph::Train), "input"));
  EXPECT(session.fixedBatchSize() == 0 && session.shuffleKey() == session.shuffleKey());
  session.startProfiling();
  const float start = first(session.step(batch()), "loss");
  EXPECT(session.endProfiling().size() > 2);
  session.runTrainStep(batch());
  session.runOptimizerStep();
  session.lazyResetGrad();
  const std::vector<Tensors> batches{batch(), batch()};
  EXPECT(session.stepOnBatches(batches) < start);
  const Score score = session.score(batch());
  EXPECT(score.counted == 2 && score.correct <= 2);
  EXPECT(std::abs(score.loss - first(session.runEvalStep(batch()), "loss")) < 1e-6);
}

void useState(TrainingSession& session) {
  const std::vector<float> values{1, 2, 3};
  session.setParameters({{"4.bias", Tensor(values, {3})}});
  session.setGradients({{"4.bias", Tensor(values, {3})}});
  EXPECT(first(session.getParameters(), "4.bias") == 1 && first(session.getGradients(), "4.bias") == 1);
  EXPECT(session.getGradients().size() == 3 && has(session.listParameters(), "0.weight"));
  session.setLearningRate(0.5);
  session.setSchedule(Options().set("schedule.type", "linear").set("schedule.totalSteps", 6));
  EXPECT(session.getLearningRate() == 0.25);
  session.setProximalTerm(0);
  session.setSeed(5);
  session.setProperty("epoch", Tensor(std::span(kLabels).last(1), {1}));
  EXPECT(session.getProperty("epoch").value().data<int64_t>()[0] == 1 && !session.getProperty("other"));
}

void useFiles(const TrainingSession& trained, const Path& modelPath) {
  const Checkpoint whole(trained.saveCheckpoint().bytes());
  const Checkpoint small(trained.saveCheckpoint(SaveOptions{false, true}).bytes());
  EXPECT(has(whole.inspect(), "0.weight") && !has(small.inspect(), "0.weight") && whole.get() != nullptr);
  EXPECT(trained.saveCheckpoint({.optimizerState = false, .trainableOnly = true}).type() == GRADLET_UINT8);
  TrainingSession resumed(Model(modelPath), lossOptions(), &whole, nullptr);
  resumed.loadCheckpoint(small);
  const float expected = first(resumed.predict(batch()), "output");

  const Tensor file = trained.exportModel();
  InferenceSession exported(Model(file.bytes(), {}), nullptr);
  EXPECT(exported.inputNames() == Names{"input"} && exported.outputNames() == Names{"output"});
  const Tensors feeds{{"input", batch().at("input")}};
  EXPECT(std::abs(first(exported.run(feeds), "output") - expected) < 1e-5);
  EXPECT(exported.run(feeds, {"output"}).size() == 1 && exported.get() != nullptr);
  EXPECT(trained.exportModel({"output"}).size() == file.size());
}

void useArtifacts(const Path& folder) {
  TrainingSession session(Artifacts{Checkpoint(folder / "checkpoint"), Model(folder / "training_model.onnx"),
                                    Model(folder / "eval_model.onnx"), Model(folder / "optimizer_model.onnx")},
                          nullptr);
  const double before = session.score(batch()).loss;
  session.step(batch());
  EXPECT(session.score(batch()).loss < before && session.get() != nullptr);
  const TrainingSession bare(
      Artifacts{.checkpoint = Checkpoint(folder / "checkpoint"), .trainModel = Model(folder / "training_model.ort")});
  EXPECT(bare.getParameters().size() == 6);
}

}  // namespace

int main(int /*count*/, char** arguments) {
  const Path folder = Path(arguments[1]) / "mlp";
  initialize();
  initialize(1, GRADLET_LOG_ERROR);
  useTensors();
  const std::vector<char> file = readFile(folder / "model.onnx");
  Model model(std::as_bytes(std::span(file)));
  EXPECT(has(model.inspect(), "linearLayers") && model.get() != nullptr && lossOptions().get() != nullptr);
  TrainingSession session(std::move(model), lossOptions());
  useSteps(session);
  useState(session);
  useFiles(session, folder / "model.onnx");
  useArtifacts(folder);
  std::puts("All holds.");
}
