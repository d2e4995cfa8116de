// The readers on files that are cut off or damaged, and the writers.
#include <limits>

#include "format/checkpoint.h"
#include "format/model_file.h"
#include "support.h"

namespace gradlet::testing {
namespace {

using Reader = std::function<void(Bytes)>;

std::vector<std::pair<std::string, Reader>> filesAndReaders() {
  const Reader model = [](Bytes file) { onnx::readModel(file); };
  return {{"mlp/training_model.onnx", model}, {"mlp/eval_model.ort", model}, {"mlp/checkpoint", [](Bytes file) {
                                                                                readCheckpoint(file);
                                                                              }}};
}

Bytes bytesOf(const Tensor& file) { return {file.data(), file.byteSize()}; }

}  // namespace

TEST_CASE("a file that is cut off is refused") {
  for (const auto& [path, read] : filesAndReaders()) {
    const std::vector<std::byte> file = readFixture(path);
    CHECK(errorOf([&] { read(file); }).empty());
    // The last bytes may be padding, or the imports of domains that the model does not use.
    for (size_t length = 0; length < file.size() * 9 / 10; length += 7) {
      CAPTURE(path);
      CAPTURE(length);
      const std::vector<std::byte> part(file.begin(), file.begin() + static_cast<ptrdiff_t>(length));
      CHECK(errorOf([&] { read(part); }).starts_with("Cannot read the "));
    }
  }
}

TEST_CASE("a damaged file is read or refused, and nothing else") {
  for (const auto& [path, read] : filesAndReaders()) {
    const std::vector<std::byte> file = readFixture(path);
    Random random(5);
    int refused = 0;
    for (int round = 0; round < 1000; ++round) {
      std::vector<std::byte> damaged = file;
      for (int i = 0; i < 3; ++i)
        damaged[random.integer(0, std::ssize(file) - 1)] = static_cast<std::byte>(random.integer(0, 255));
      if (!errorOf([&] { read(damaged); }).empty()) ++refused;
    }
    CHECK(refused > 100);
  }
}

TEST_CASE("nodes are sorted, and cycles and dangling names are refused") {
  const auto reread = [](std::vector<onnx::Node> nodes) {
    onnx::Model model;
    model.opsets = {{"", 17}};
    model.nodes = std::move(nodes);
    model.inputs = {{"x"}};
    model.outputs = {{"y"}};
    return onnx::readModel(bytesOf(writeModel(model).readAll()));
  };
  const auto negation = [](const std::string& from, const std::string& to) {
    return onnx::Node{to, "", "Neg", {from}, {to}};
  };
  CHECK(reread({negation("h", "y"), negation("x", "h")}).nodes[0].name == "h");
  CHECK(errorOf([&] { reread({negation("h", "y"), negation("y", "h")}); }).find("cycle") != std::string::npos);
  CHECK(errorOf([&] { reread({negation("h", "y")}); }).find("reads 'h', which nothing defines") != std::string::npos);
  CHECK(errorOf([&] { reread({negation("x", "y"), negation("x", "y")}); }).find("defined twice") != std::string::npos);
}

TEST_CASE("the wide floats have a range too, which a file may ask to saturate to") {
  CHECK(highestOf(DType::Float32) == std::numeric_limits<float>::max());
  CHECK(lowestOf(DType::Float64) == std::numeric_limits<double>::lowest());
}

TEST_CASE("a checkpoint comes back as it was written") {
  const Checkpoint written{.parameters = {{"w", floats({1, 2}), true, {floats({3, 4}), floats({5, 6})}},
                                          {"count", Tensor::fromInts({7}).reshaped({})}},
                           .hasOptimizerState = true,
                           .completedSteps = 12,
                           .properties = {{"epoch", int64_t{3}}, {"score", 0.5F}, {"note", "é"}}};
  const Checkpoint read = readCheckpoint(bytesOf(writeCheckpoint(written)));
  REQUIRE(read.parameters.size() == 2);
  CHECK(difference(read.parameters[0].moments.at(1), floats({5, 6})) == 0);
  CHECK(read.parameters[1].value.toInts() == Ints{7});
  CHECK_FALSE(read.parameters[1].trainable);
  CHECK(read.completedSteps == 12);
  CHECK((read.properties == written.properties));
}

}  // namespace gradlet::testing
