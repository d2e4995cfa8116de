// The C ABI, as a native program uses it.
#include <array>
#include <cmath>
#include <cstring>
#include <thread>

#include "abi_support.h"
#include "allocations.h"
#include "format/model_file.h"

namespace gradlet::testing {

TEST_CASE("a step on a cached plan allocates nothing, on one thread or two") {
  const auto session = trainingSession("cnn");
  const Tensors tensors{Random(1).tensor({300, 2, 8, 8}), Tensor(DType::Int64, {300}), Tensor(DType::Float32, {})};
  const std::array handles{borrow(tensors[0]), borrow(tensors[1]), borrow(tensors[2])};
  const std::array inputs{handles[0].get(), handles[1].get()};
  GradletTensor* loss = handles[2].get();
  const auto everyKindOfStep = [&] {
    int failures = GradletStep(session.get(), inputs.data(), 2, &loss, 1, nullptr);
    for (int i = 0; i < 2; ++i) failures += OrtTrainingRunTrainStep(session.get(), inputs.data(), 2, &loss, 1, nullptr);
    failures += OrtTrainingOptimizerStep(session.get(), nullptr) + OrtTrainingLazyResetGrad(session.get());
    return failures + OrtTrainingEvalStep(session.get(), inputs.data(), 2, &loss, 1, nullptr);
  };
  const size_t atStart = allocations().made;
  REQUIRE(everyKindOfStep() == 0);
  CHECK(allocations().made > atStart);
  for (const int threads : {2, 1}) {
    REQUIRE(OrtInit(threads, 2) == 0);
    const double lossBefore = tensors[2].number(0);
    const size_t before = allocations().made;
    const int failures = everyKindOfStep();
    const size_t after = allocations().made;
    CHECK(after == before);
    CHECK(failures == 0);
    CHECK(tensors[2].number(0) < lossBefore);
  }
}

TEST_CASE("sessions on separate threads share the pool, and do not disturb each other") {
  const Tensors tensors{Random(1).tensor({300, 2, 8, 8}), Tensor(DType::Int64, {300})};
  const std::array handles{borrow(tensors[0]), borrow(tensors[1])};
  const std::array inputs{handles[0].get(), handles[1].get()};
  const std::array sessions{trainingSession("cnn"), trainingSession("cnn"), trainingSession("cnn")};
  std::array<double, 3> losses{};
  const auto train = [&](size_t index) {
    for (int step = 0; step < 5; ++step)
      GradletStepOnBatches(sessions[index].get(), inputs.data(), 2, 1, &losses[index]);
  };
  train(0);
  REQUIRE(OrtInit(2, 2) == 0);
  std::thread other(train, 1);
  train(2);
  other.join();
  REQUIRE(OrtInit(1, 2) == 0);
  CHECK(losses[0] > 0);
  CHECK(losses[1] == losses[0]);
  CHECK(losses[2] == losses[0]);
}

TEST_CASE("a NaN written into a gradient's live memory does not reach the weights") {
  onnx::Model graph{{.nodes = {{.opType = "MatMul", .inputs = {"x", "weight"}, .outputs = {"y"}}},
                     .initializers = {{"weight", Random(1).tensor({64, 64})}},
                     .inputs = {{"x", DType::Float32}},
                     .outputs = {{"y", DType::Float32}}}};
  graph.opsets = {{"", 17}};
  const Tensor file = onnx::writeModel(graph).readAll();
  const auto model = owned(GradletLoadModel(file.data(), file.byteSize(), nullptr), GradletReleaseModel);
  const auto options = owned(GradletCreateOptions(), GradletReleaseOptions);
  GradletSetStringOption(options.get(), "loss", "mse");
  const auto session =
      owned(GradletCreateTrainingSession(model.get(), options.get(), nullptr, nullptr), OrtTrainingReleaseSession);
  const auto gradient = owned(GradletGetGradient(session.get(), "weight"), OrtReleaseTensor);
  int type = 0;
  void* live = nullptr;
  size_t* dims = nullptr;
  size_t rank = 0;
  REQUIRE(OrtGetTensorData(gradient.get(), &type, &live, &dims, &rank) == 0);
  OrtFree(dims);

  const Tensors tensors{Random(2).tensor({1, 64}), Tensor(DType::Float32, {})};
  const std::array handles{borrow(tensors[0]), borrow(tensors[1])};
  const std::array inputs{handles[0].get(), handles[0].get()};
  GradletTensor* loss = handles[1].get();
  REQUIRE_MESSAGE(OrtTrainingRunTrainStep(session.get(), inputs.data(), 2, &loss, 1, nullptr) == 0, lastError());
  static_cast<float*>(live)[7] = NAN;
  CHECK(OrtTrainingOptimizerStep(session.get(), nullptr) == 1);
  CHECK(lastError().starts_with("The gradient of 'weight' must be finite, but element 7 is"));
}

TEST_CASE("null, released and mismatched handles are errors") {
  auto session = trainingSession("mlp");
  CHECK(OrtTrainingLazyResetGrad(nullptr) == 2);
  CHECK(lastError() == "Expected a training session, but the handle is null.");
  CHECK(OrtGetInputName(reinterpret_cast<GradletInferenceSession*>(session.get()), 0) == nullptr);
  CHECK(OrtTrainingGetModelInputOutputName(session.get(), 9, true, 0) == nullptr);
  CHECK(OrtTrainingLazyResetGrad(session.get()) == 0);
  CHECK(lastError().empty());
  OrtTrainingReleaseSession(session.get());
  const auto next = trainingSession("mlp");
  CHECK(OrtTrainingLazyResetGrad(session.get()) == 2);
}

TEST_CASE("a tensor needs enough bytes, and strings make the round trip") {
  std::array strings{"one", "", "trés"};
  const size_t count = strings.size();
  void* pointers = static_cast<void*>(strings.data());
  CHECK(OrtCreateTensor(1, pointers, 8, &count, 1, 1) == nullptr);
  CHECK(lastError() == "A tensor of float32[3] takes 12 bytes, but 8 were given.");
  CHECK(OrtCreateTensor(1, pointers, 12, &count, 1, 3) == nullptr);

  const auto tensor = owned(OrtCreateTensor(8, pointers, sizeof(strings), &count, 1, 1), OrtReleaseTensor);
  int type = 0;
  void* block = nullptr;
  size_t* dims = nullptr;
  size_t rank = 0;
  REQUIRE(OrtGetTensorData(tensor.get(), &type, &block, &dims, &rank) == 0);
  const auto* const* starts = static_cast<const char* const*>(block);
  CHECK(std::string(starts[0]) == "onetrés");
  CHECK(starts[2] - starts[0] == 3);
  CHECK(starts[2] == starts[1]);
  OrtFree(block);
  OrtFree(dims);
}

TEST_CASE("a run by names, and runs with a binding, give the training session's prediction") {
  const auto training = trainingSession("mlp");
  const Tensor features = Random(2).tensor({4, 6});
  const Tensor predicted(DType::Float32, {4, 3});
  const auto input = borrow(features);
  const auto predictedHandle = borrow(predicted);
  GradletTensor* in = input.get();
  GradletTensor* out = predictedHandle.get();
  REQUIRE(GradletPredict(training.get(), &in, 1, &out, 1, nullptr) == 0);
  const Tensor file = copyOut(owned(GradletExportModel(training.get(), nullptr, 0), OrtReleaseTensor).get());

  const auto options =
      owned(OrtCreateSessionOptions(99, false, false, 0, true, "build/abi_test_profile", nullptr, 2, 0, nullptr),
            OrtReleaseSessionOptions);
  CHECK(OrtAppendExecutionProvider(options.get(), "cpu") == 0);
  CHECK(OrtAppendExecutionProvider(options.get(), "WEBNN") == 2);
  const auto session = owned(OrtCreateSession(file.data(), file.byteSize(), options.get()), OrtReleaseSession);
  const char* inputName = "input";
  const char* outputName = "output";
  out = nullptr;
  REQUIRE(OrtRun(session.get(), &inputName, &in, 1, &outputName, 1, &out, nullptr) == 0);
  CHECK(difference(copyOut(owned(out, OrtReleaseTensor).get()), predicted) == 0);

  const auto binding = owned(OrtCreateBinding(session.get()), OrtReleaseBinding);
  REQUIRE(OrtBindOutput(binding.get(), "output", nullptr, 1) == 0);
  CHECK(OrtRunWithBinding(session.get(), binding.get(), 1, &out, nullptr) == 2);
  CHECK(lastError() == "The input 'input' is missing.");
  REQUIRE(OrtBindInput(binding.get(), "input", in) == 0);
  REQUIRE(OrtRunWithBinding(session.get(), binding.get(), 1, &out, nullptr) == 0);
  CHECK(difference(copyOut(owned(out, OrtReleaseTensor).get()), predicted) == 0);

  const Tensor bound(DType::Float32, {4, 3});
  OrtClearBoundOutputs(binding.get());
  CHECK(OrtRunWithBinding(session.get(), binding.get(), 1, &out, nullptr) == 2);
  REQUIRE(OrtBindOutput(binding.get(), "output", borrow(bound).get(), 1) == 0);
  REQUIRE(OrtRunWithBinding(session.get(), binding.get(), 1, &out, nullptr) == 0);
  OrtReleaseTensor(out);
  CHECK(difference(bound, predicted) == 0);

  char* profileFile = OrtEndProfiling(session.get());
  REQUIRE(profileFile != nullptr);
#ifndef __EMSCRIPTEN__
  const std::vector<std::byte> profile = readFixture(std::string("../../") + profileFile);
  CHECK(std::string(reinterpret_cast<const char*>(profile.data()), profile.size()).find("\"calls\":3") !=
        std::string::npos);
#endif
  OrtFree(profileFile);
}

}  // namespace gradlet::testing
