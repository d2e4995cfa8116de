// Teaches examples/mnist/cnn.onnx at which of ten heights a noisy picture has a bar, and saves it.
// Usage: train MODEL OUTPUT
#include <fstream>
#include <gradlet/gradlet.hpp>
#include <iostream>
#include <random>

namespace {

constexpr size_t kBatchSize = 32;
constexpr size_t kSide = 28;

struct Pictures {
  std::vector<float> pixels;
  std::vector<int64_t> heights;

  explicit Pictures(std::mt19937& random) {
    for (size_t picture = 0; picture < kBatchSize; ++picture) {
      const auto height = static_cast<size_t>(heights.emplace_back(random() % 10));
      for (size_t pixel = 0; pixel < kSide * kSide; ++pixel)
        pixels.push_back(pixel / kSide / 2 == height + 2 ? 1 : std::uniform_real_distribution(0.0F, 0.5F)(random));
    }
  }

  /// Tensors borrow their elements.
  gradlet::Tensors feeds() const {
    return {{"input", gradlet::Tensor(pixels, {kBatchSize, 1, kSide, kSide})},
            {"labels", gradlet::Tensor(heights, {kBatchSize})}};
  }
};

void train(const char* modelPath, const char* outputPath) {
  gradlet::initialize();
  gradlet::Options options;
  options.set("loss", "crossEntropy").set("optimizer.learningRate", 0.002);
  gradlet::TrainingSession session(gradlet::Model(modelPath), options);

  std::mt19937 random(1);
  for (int step = 1; step <= 40; ++step) {
    const Pictures pictures(random);
    const gradlet::Tensors outputs = session.step(pictures.feeds());
    if (step % 10 == 0) std::cout << "step " << step << ": loss " << outputs.at("loss").data<float>()[0] << "\n";
  }
  const Pictures unseen(random);
  const gradlet::Score score = session.score(unseen.feeds());
  std::cout << score.correct << " of " << score.counted << " new pictures are right.\n";

  const gradlet::Tensor model = session.exportModel();
  std::ofstream file(outputPath, std::ios::binary);
  file.write(reinterpret_cast<const char*>(model.bytes().data()), std::ssize(model.bytes()));
  if (!file.flush()) throw std::runtime_error("Cannot write the model.");
}

}  // namespace

int main(int count, char** arguments) {
  try {
    if (count != 3) throw std::runtime_error("Usage: train MODEL OUTPUT");
    train(arguments[1], arguments[2]);
  } catch (const std::exception& error) {
    std::cerr << error.what() << "\n";
    return 1;
  }
}
