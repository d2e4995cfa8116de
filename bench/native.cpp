// The native build as a contender, through the C ABI. bench/entrants.ts describes the dialogue.
// Usage: native_bench MODEL INPUTS LABELS OPTIONS THREADS LABEL_COUNT INPUT_TYPE SIZE...
#include <array>
#include <chrono>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <span>
#include <string>
#include <vector>

#include "gradlet/gradlet.h"

namespace {

constexpr int kFloat32 = 1;
constexpr int kInt64 = 7;
constexpr int kOnCpu = 1;

void require(bool succeeded) {
  if (succeeded) return;
  int code = 0;
  const char* message = nullptr;
  OrtGetLastError(&code, &message);
  std::cerr << message << "\n";
  std::quick_exit(1);
}

std::vector<char> readFile(const std::string& path) {
  std::vector<char> bytes(std::filesystem::file_size(path));
  std::ifstream(path, std::ios::binary).read(bytes.data(), std::ssize(bytes));
  return bytes;
}

/// A file of batches, which it goes through again and again.
struct Feed {
  std::vector<char> bytes;
  int type;
  std::vector<size_t> shape;

  GradletTensor* batch(size_t index) {
    size_t size = type == kInt64 ? 8 : 4;
    for (const size_t length : shape) size *= length;
    return OrtCreateTensor(type, &bytes[index * size % bytes.size()], size, shape.data(), shape.size(), kOnCpu);
  }
};

GradletTrainingSession* open(const std::vector<char>& file, const std::string& json) {
  GradletOptions* options = GradletParseOptions(json.c_str());
  GradletTrainingSession* session =
      GradletCreateTrainingSession(GradletLoadModel(file.data(), file.size(), nullptr), options, nullptr, nullptr);
  require(session != nullptr);
  return session;
}

void run(const std::vector<std::string>& arguments) {
  require(OrtInit(std::stoi(arguments[5]), 2) == 0);
  GradletTrainingSession* session = open(readFile(arguments[1]), arguments[4]);
  Feed labels{readFile(arguments[3]), kInt64, {std::stoul(arguments[6])}};
  Feed inputs{readFile(arguments[2]), arguments[7] == "int64" ? kInt64 : kFloat32, {}};
  for (const std::string& size : std::span(arguments).subspan(8)) inputs.shape.push_back(std::stoul(size));

  size_t count = 0;
  float loss = 0;
  GradletTensor* output = OrtCreateTensor(kFloat32, &loss, sizeof(loss), nullptr, 0, kOnCpu);
  const auto step = [&] {
    const std::array feeds{inputs.batch(count), labels.batch(count)};
    require(GradletStep(session, feeds.data(), feeds.size(), &output, 1, nullptr) == 0);
    for (GradletTensor* feed : feeds) OrtReleaseTensor(feed);
    ++count;
    return loss;
  };
  std::cout << std::unitbuf << step() << " " << step() << " " << step() << "\n";
  for (double duration = 0; std::cin >> duration;) {
    const auto start = std::chrono::steady_clock::now();
    const auto elapsed = [&] {
      return std::chrono::duration<double, std::milli>(std::chrono::steady_clock::now() - start).count();
    };
    int steps = 0;
    for (; steps == 0 || elapsed() < duration; ++steps) step();
    std::cout << elapsed() / steps << "\n";
  }
}

}  // namespace

int main(int count, char** arguments) {
  try {
    run({arguments, arguments + count});
  } catch (const std::exception& error) {
    std::cerr << error.what() << "\n";
    return 1;
  }
}
