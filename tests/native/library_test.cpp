// The C++ wrapper, on the shared library. It runs in the repository's root.
#define DOCTEST_CONFIG_IMPLEMENT_WITH_MAIN
#include <doctest/doctest.h>

#include <algorithm>
#include <cmath>
#include <thread>

#include "gradlet/fit.hpp"

using namespace gradlet;

namespace {

const std::filesystem::path& fixtures() {
  static const std::filesystem::path kFolder = "tests/fixtures/mlp";
  return kFolder;
}

Model plainModel() { return Model(fixtures() / "model.onnx"); }

TrainingSession open(Options options = {}, const Checkpoint* saved = nullptr) {
  return {plainModel(), options.set("loss", "crossEntropy").set("seed", 1), saved};
}

struct Batch {
  std::vector<float> input;
  std::vector<int64_t> labels;

  explicit Batch(size_t rows) {
    for (size_t i = 0; i < 6 * rows; ++i) input.push_back(std::sin(static_cast<float>(i)));
    for (size_t i = 0; i < rows; ++i) labels.push_back(static_cast<int64_t>(i % 3));
  }

  Tensors feeds() const {
    return {{"input", Tensor(input, {labels.size(), 6})}, {"labels", Tensor(labels, {labels.size()})}};
  }
};

std::vector<float> floatsOf(const Tensors& tensors) {
  std::vector<float> all;
  for (const auto& [name, tensor] : tensors) std::ranges::copy(tensor.data<float>(), std::back_inserter(all));
  return all;
}

std::vector<std::string> namesOf(const Tensors& tensors) {
  std::vector<std::string> names;
  for (const auto& [name, tensor] : tensors) names.push_back(name);
  return names;
}

std::vector<float> weightsAfter(TrainingSession session, const Batch& batch, int steps) {
  for (int step = 0; step < steps; ++step) session.step(batch.feeds());
  return floatsOf(session.getParameters());
}

template <class Call>
void checkError(const Call& call, int code, const char* words) {
  try {
    call();
    FAIL("nothing was thrown");
  } catch (const Error& error) {
    CHECK(error.code() == code);
    CHECK(error.what() == doctest::Contains(words));
  }
}

static_assert(!std::is_constructible_v<Tensor, std::vector<float>, std::vector<size_t>>, "it would dangle");

}  // namespace

TEST_CASE("gradients agree with finite differences") {
  const Batch batch(5);
  TrainingSession session = open();
  session.runTrainStep(batch.feeds());
  const Tensors gradients = session.getGradients();
  REQUIRE(gradients.size() == 6);
  for (const auto& [name, gradient] : gradients) {
    std::vector<float> values = floatsOf({{name, session.getParameters().at(name)}});
    const auto lossAt = [&, first = values[0]](float change) {
      values[0] = first + change;
      session.setParameters({{name, Tensor(values, gradient.shape())}});
      return session.score(batch.feeds()).loss;
    };
    CHECK(std::abs((lossAt(0.005F) - lossAt(-0.005F)) / 0.01 - gradient.data<float>()[0]) < 1e-4);
    lossAt(0);
  }
}

TEST_CASE("an optimizer step uses the gradients and the rate that were set") {
  TrainingSession session = open(std::move(Options().set("optimizer.type", "sgd").setList("trainable", "4.bias")));
  const std::vector<float> before = floatsOf({{"", session.getParameters().at("4.bias")}});
  const std::vector<float> gradient{1, 2, -4};
  session.setGradients({{"4.bias", Tensor(gradient, {3})}});
  session.setLearningRate(0.5);
  session.runOptimizerStep();
  const Tensor after = session.getParameters().at("4.bias");
  for (size_t i = 0; i < 3; ++i) CHECK(after.data<float>()[i] == before[i] - gradient[i] / 2);

  session.setSchedule(Options().set("schedule.type", "linear").set("schedule.totalSteps", 4));
  CHECK(session.getLearningRate() == 0.375);
}

TEST_CASE("artifacts compute what their plain model does, from each kind of file") {
  const Batch batch(4);
  TrainingSession plain = open();
  plain.runTrainStep(batch.feeds());
  const std::vector<float> expected = floatsOf(plain.getGradients());
  for (const auto& [checkpoint, model] :
       {std::pair{"checkpoint", "training_model.onnx"}, {"checkpoint_external", "training_model.ort"}}) {
    TrainingSession session(Artifacts{Checkpoint(fixtures() / checkpoint), Model(fixtures() / model)});
    session.runTrainStep(batch.feeds());
    const auto isClose = [](float a, float b) { return std::abs(a - b) < 1e-6; };
    CHECK(std::ranges::equal(floatsOf(session.getGradients()), expected, isClose));
    checkError([&] { session.runEvalStep(batch.feeds()); }, GRADLET_FAIL, "no evalModel");
  }
}

TEST_CASE("a checkpoint resumes bit for bit, and keeps properties") {
  const Batch batch(4);
  TrainingSession first = open();
  first.step(batch.feeds());
  const std::vector<std::string> note{"caf\xc3\xa9"};
  first.setProperty("note", Tensor::ofStrings(note, {}));
  const Checkpoint saved(first.saveCheckpoint().bytes());
  TrainingSession loaded = open();
  loaded.loadCheckpoint(saved);
  CHECK(loaded.getProperty("note").value_or(Tensor::ofStrings({}, {0})).strings() == note);
  CHECK(!loaded.getProperty("other"));

  const std::vector<float> expected = weightsAfter(open(), batch, 3);
  CHECK(weightsAfter(open({}, &saved), batch, 2) == expected);
  CHECK(weightsAfter(std::move(loaded), batch, 2) == expected);
}

TEST_CASE("a head and adapters train, and are exported") {
  const Batch batch(4);
  Options options;
  options.set("head.outputs", 5).set("lora.rank", 2).setList("lora.targets", Pattern{"^0\\."});
  TrainingSession session = open(std::move(options.setList("frozen", Pattern{"/HEAD.B/i"})));
  CHECK(namesOf(session.getGradients()) ==
        std::vector<std::string>{"0.weight.lora_A", "0.weight.lora_B", "head.weight"});
  for (int step = 0; step < 5; ++step) session.step(batch.feeds());

  InferenceSession exported{Model(session.exportModel().bytes())};
  const Tensors outputs = exported.run({{"input", batch.feeds().at("input")}});
  CHECK(outputs.at("logits").shape() == std::vector<size_t>{4, 5});
  const auto isClose = [](float a, float b) { return std::abs(a - b) < 1e-5; };
  CHECK(std::ranges::equal(floatsOf(outputs), floatsOf(session.predict(batch.feeds())), isClose));
}

TEST_CASE("sessions on separate threads end as one does alone") {
  const Batch batch(3000);
  const std::vector<float> alone = weightsAfter(open(), batch, 20);
  initialize(3);
  std::vector<std::vector<float>> results(4);
  std::vector<std::thread> threads;
  for (std::vector<float>& result : results) threads.emplace_back([&] { result = weightsAfter(open(), batch, 20); });
  for (std::thread& thread : threads) thread.join();
  initialize(1);
  for (const std::vector<float>& result : results) CHECK(result == alone);
}

TEST_CASE("mistakes throw, and leave the session usable") {
  Batch batch(2);
  TrainingSession session = open();
  checkError([] { return Model("absent.onnx"); }, GRADLET_NO_SUCH_FILE, "'absent.onnx': No such file");
  checkError([] { return Model("tests"); }, GRADLET_NO_SUCH_FILE, "Is a directory");
  checkError([] { return Model(fixtures() / "checkpoint"); }, GRADLET_INVALID_PROTOBUF, "is a checkpoint");
  checkError([] { open(std::move(Options().setList("frozen", Pattern{"("}))); }, GRADLET_INVALID_ARGUMENT,
             "'(' in the option 'frozen' is not a regular expression");
  checkError([&] { return Tensor(batch.input, {2, 5}); }, GRADLET_INVALID_ARGUMENT, "takes 40 bytes, but 48");
  checkError([&] { batch.feeds().at("labels").data<float>(); }, GRADLET_INVALID_ARGUMENT, "type 7, not 1");
  checkError([&] { session.step({{"input", batch.feeds().at("input")}}); }, GRADLET_INVALID_ARGUMENT,
             "'labels' is missing");
  batch.labels[1] = 3;
  checkError([&] { session.step(batch.feeds()); }, GRADLET_INVALID_ARGUMENT, "from 0 to 2");
  CHECK(weightsAfter(std::move(session), Batch(2), 1) == weightsAfter(open(), Batch(2), 1));
}

TEST_CASE("fit makes the steps that a loop would, and its cursor resumes") {
  const Batch whole(10);
  const auto settings = [] { return Options::fromJson(R"({"batchSize": 4, "accumulate": 3, "epochs": 3})"); };
  TrainingSession fitted = open();
  TrainingSession stepped = open();
  CHECK(fit(fitted, whole.feeds(), settings()).starts_with(R"({"epochs":[{"loss":)"));
  for (int epoch = 0; epoch < 3; ++epoch) stepped.step(whole.feeds());
  const double loss = stepped.score(whole.feeds()).loss;
  CHECK(std::stod(evaluate(fitted, whole.feeds()).substr(sizeof(R"({"loss")"))) == doctest::Approx(loss));

  TrainingSession first = open();
  Cursor cursor = Cursor::ofFit(first, settings().set("data.rows", 10));
  while (cursor.task().epoch < 2) cursor.finishFromTable(whole.feeds());
  const Tensor file(GradletSaveFitCheckpoint(first.get(), false, cursor.position().c_str()));
  const Checkpoint saved(file.bytes());
  TrainingSession second = open({}, &saved);
  Cursor resumed = Cursor::ofFit(second, settings().set("data.rows", 10));
  resumed.resume();
  while (resumed.task().kind != GRADLET_TASK_DONE) resumed.finishFromTable(whole.feeds());
  CHECK(floatsOf(second.getParameters()) == floatsOf(fitted.getParameters()));
}

TEST_CASE("an error in the data has the input and the row among its details") {
  Batch whole(10);
  whole.labels[7] = 3;
  TrainingSession session = open();
  std::string details;
  try {
    fit(session, whole.feeds());
  } catch (const Error& error) {
    details = error.details();
  }
  CHECK(details == R"({"input":"labels","row":7})");
  CHECK(session.describeFeeds({{"input", {5, 6}}}).find(R"("type":"int64","dims":[5])") != std::string::npos);
  for (const char* json : {"", "[]", "{", R"({"a":})", R"({"a":1,})", R"({"a":"\x"})", R"({"a":[1 2]})", "{}x"})
    CHECK_THROWS_AS(Options::fromJson(json), Error);
}
