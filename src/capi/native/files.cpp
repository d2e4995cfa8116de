// Reads models and checkpoints from the file system, which only native programs have.
#include <cerrno>
#include <cstdio>
#include <system_error>

#include "capi/handles.h"

using namespace gradlet;
using namespace gradlet::capi;

namespace {

/// Even an empty file has one piece. `role` names the file in errors.
void readInPieces(const std::string& path, std::string_view role, FunctionRef<void(Bytes)> take) {
  const auto requireRead = [&](bool succeeded) {
    if (succeeded) return;
    fail(ErrorCode::NoSuchFile, "Cannot read the ", role, " '", path, "': ", std::generic_category().message(errno),
         ".");
  };
  const auto close = [](std::FILE* file) { std::fclose(file); };
  const std::unique_ptr<std::FILE, decltype(close)> file(std::fopen(path.c_str(), "rb"));
  requireRead(file != nullptr);
  std::vector<std::byte> piece(1 << 20);
  while (std::feof(file.get()) == 0) {
    const size_t size = std::fread(piece.data(), 1, piece.size(), file.get());
    requireRead(std::ferror(file.get()) == 0);
    take({piece.data(), size});
  }
}

std::vector<std::byte> readWhole(const std::string& path, std::string_view role) {
  std::vector<std::byte> contents;
  readInPieces(path, role, [&](Bytes piece) { contents.insert(contents.end(), piece.begin(), piece.end()); });
  return contents;
}

}  // namespace

GradletModel* GradletLoadModelFile(const char* path) {
  return guardedPointer([&] {
    const std::string file(textOf(path, "path"));
    auto model = std::make_unique<GradletModel>();
    onnx::ModelReader& reader = model->reader();
    readInPieces(file, "model", [&](Bytes piece) { reader.append(piece); });
    const std::string folder = file.substr(0, file.rfind('/') + 1);
    for (const std::string& side : reader.missingSideFiles()) {
      requireInsideFolder(side);
      readInPieces(folder + side, "model's side file", [&](Bytes piece) { reader.appendToSideFile(side, piece); });
    }
    model->contents();
    return model.release();
  });
}

GradletCheckpoint* GradletLoadCheckpointFile(const char* path) {
  return guardedPointer([&] {
    const std::string file(textOf(path, "path"));
    const std::vector<std::byte> contents = readWhole(file, "checkpoint");
    try {
      return new GradletCheckpoint(readCheckpoint(contents));
    } catch (const Error& error) {
      if (error.code() != ErrorCode::NoSuchFile) throw;
    }
    const std::vector<std::byte> side = readWhole(file + ".data", "checkpoint's side file");
    return new GradletCheckpoint(readCheckpoint(contents, Bytes(side)));
  });
}
