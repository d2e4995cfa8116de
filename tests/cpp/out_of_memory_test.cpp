// Makes each allocation of a call fail in turn.
#include <array>

#include "abi_support.h"
#include "allocations.h"

namespace gradlet::testing {
namespace {

constexpr int kOutOfMemory = 6;
using Session = decltype(trainingSession(""));

int lastCode() {
  int code = 0;
  OrtGetLastError(&code, nullptr);
  return code;
}

/// Fails allocation number `index` of `call`, and with `lasts` all later ones too. Returns whether it came to that.
bool failAt(size_t index, bool lasts, const std::function<void()>& call) {
  const size_t first = allocations().made + index;
  allocations().lastFailing = lasts ? SIZE_MAX : first;
  allocations().firstFailing = first;
  call();
  allocations().firstFailing = SIZE_MAX;
  return allocations().made > first;
}

/// `trial` gets the arguments for failAt, and returns its result.
void sweep(const std::function<bool(size_t index, bool lasts)>& trial) {
  // Tables that are made once, and the released handles that are held back, are no leaks.
  trial(SIZE_MAX / 2, false);
  for (int i = 0; i < 1000; ++i) GradletReleaseOptions(GradletCreateOptions());
  OrtTrainingLazyResetGrad(nullptr);
  const size_t live = allocations().live;
  size_t index = 0;
  while (trial(index, index % 2 == 0)) ++index;
  CHECK(index > 3);
  // Nor are the details of the last error.
  OrtTrainingLazyResetGrad(nullptr);
  CHECK(allocations().live == live);
}

/// Null if it fails.
GradletTrainingSession* openModel(const std::vector<std::byte>& file, GradletOptions* options) {
  GradletModel* model = GradletLoadModel(file.data(), file.size(), nullptr);
  if (model == nullptr) return nullptr;
  GradletTrainingSession* session = GradletCreateTrainingSession(model, options, nullptr, nullptr);
  GradletReleaseModel(model);
  return session;
}

auto lossOptions() {
  auto options = owned(GradletCreateOptions(), GradletReleaseOptions);
  GradletSetStringOption(options.get(), "loss", "crossEntropy");
  GradletSetNumberOption(options.get(), "seed", 1);
  return options;
}

/// The checkpoint and one gradient.
std::vector<std::byte> stateOf(const Session& session) {
  std::vector<std::byte> state;
  for (GradletTensor* part :
       {GradletSaveCheckpoint(session.get(), true, false), GradletGetGradient(session.get(), "0.weight")}) {
    const Tensor copy = copyOut(owned(part, OrtReleaseTensor).get());
    state.insert(state.end(), copy.data(), copy.data() + copy.byteSize());
  }
  return state;
}

}  // namespace

TEST_CASE("a load that runs out of memory at any point says so, and leaks nothing") {
  const auto options = lossOptions();
  const auto file = [](const char* name) { return readFixture(std::string("mlp/") + name); };
  const std::array files{file("model.onnx"), file("checkpoint"), file("training_model.onnx"), file("eval_model.ort"),
                         file("optimizer_model.onnx")};
  const auto openArtifacts = [&]() -> GradletTrainingSession* {
    GradletCheckpoint* checkpoint = OrtTrainingLoadCheckpoint(files[1].data(), files[1].size());
    if (checkpoint == nullptr) return nullptr;
    GradletTrainingSession* session =
        OrtTrainingCreateSession(nullptr, checkpoint, files[2].data(), files[2].size(), files[3].data(),
                                 files[3].size(), files[4].data(), files[4].size());
    OrtTrainingReleaseCheckpoint(checkpoint);
    return session;
  };
  for (const bool isPlain : {true, false}) {
    sweep([&](size_t index, bool lasts) {
      GradletTrainingSession* session = nullptr;
      const bool hasFailed =
          failAt(index, lasts, [&] { session = isPlain ? openModel(files[0], options.get()) : openArtifacts(); });
      if (session == nullptr && lastCode() != kOutOfMemory) FAIL(lastError());
      OrtTrainingReleaseSession(session);
      return hasFailed;
    });
  }
}

TEST_CASE("a call that runs out of memory at any point leaves the session as it was") {
  const auto options = lossOptions();
  const std::vector<std::byte> model = readFixture("mlp/model.onnx");
  const Tensors tensors{Random(1).tensor({5, 6}), Tensor(DType::Int64, {5})};
  const std::array handles{borrow(tensors[0]), borrow(tensors[1])};
  const std::array inputs{handles[0].get(), handles[1].get()};
  const auto open = [&] { return owned(openModel(model, options.get()), OrtTrainingReleaseSession); };
  const auto step = [&](const Session& session) {
    GradletTensor* loss = nullptr;
    const int code = GradletStep(session.get(), inputs.data(), 2, &loss, 1, nullptr);
    OrtReleaseTensor(loss);
    return code;
  };
  const Session twin = open();
  const std::vector<std::byte> before = stateOf(twin);
  REQUIRE(step(twin) == 0);
  const std::vector<std::byte> after = stateOf(twin);

  sweep([&](size_t index, bool lasts) {
    const Session session = open();
    int code = 0;
    const bool hasFailed = failAt(index, lasts, [&] { code = step(session); });
    if (code != 0 && (code != kOutOfMemory || stateOf(session) != before || step(session) != 0)) FAIL("at ", index);
    if (stateOf(session) != after) FAIL("after ", index);
    return hasFailed;
  });

  const Tensor property = Tensor::fromInts({1});
  REQUIRE(GradletSetProperty(twin.get(), "a name that needs memory", borrow(property).get()) == 0);
  const Tensor saved = copyOut(owned(GradletSaveCheckpoint(twin.get(), true, false), OrtReleaseTensor).get());
  const auto checkpoint =
      owned(OrtTrainingLoadCheckpoint(saved.data(), saved.byteSize()), OrtTrainingReleaseCheckpoint);
  sweep([&](size_t index, bool lasts) {
    const Session session = open();
    int code = 0;
    const bool hasFailed = failAt(index, lasts, [&] {
      OrtReleaseTensor(GradletSaveCheckpoint(session.get(), true, false));
      code = GradletLoadCheckpoint(session.get(), checkpoint.get());
    });
    if (code != 0 && (code != kOutOfMemory || stateOf(session) != before)) FAIL("at ", index);
    return hasFailed;
  });
}

}  // namespace gradlet::testing
