// Reads models and checkpoints from the file system, which only native programs have.
#include <cerrno>
#include <cstdio>
#include <system_error>
#include <utility>

#include "capi/checkpoint_handle.h"

using namespace gradlet;
using namespace gradlet::capi;

namespace {

/// `role` names the file in errors.
class InputFile {
 public:
  InputFile(std::string path, std::string_view role)
      : path_(std::move(path)), role_(role), file_(std::fopen(path_.c_str(), "rb")) {
    requireRead(file_ != nullptr);
  }

  /// From its start, each time that it is called. Even an empty file has one piece.
  void read(FunctionRef<void(Bytes)> take) {
    if (std::exchange(hasBeenRead_, true)) requireRead(std::fseek(file_.get(), 0, SEEK_SET) == 0);
    std::vector<std::byte> piece(1 << 20);
    while (std::feof(file_.get()) == 0) {
      const size_t size = std::fread(piece.data(), 1, piece.size(), file_.get());
      requireRead(std::ferror(file_.get()) == 0);
      take({piece.data(), size});
    }
  }

  const std::string& path() const { return path_; }
  /// A pipe cannot be read twice.
  bool canRewind() const { return std::ftell(file_.get()) >= 0; }

 private:
  struct Closer {
    void operator()(std::FILE* file) const { std::fclose(file); }
  };

  void requireRead(bool succeeded) const {
    if (succeeded) return;
    fail(ErrorCode::NoSuchFile, "Cannot read the ", role_, " '", path_, "': ", std::generic_category().message(errno),
         ".");
  }

  std::string path_;
  std::string_view role_;
  std::unique_ptr<std::FILE, Closer> file_;
  bool hasBeenRead_ = false;
};

void readInPieces(const std::string& path, std::string_view role, FunctionRef<void(Bytes)> take) {
  InputFile(path, role).read(take);
}

std::vector<std::byte> readWhole(const std::string& path, std::string_view role) {
  std::vector<std::byte> contents;
  readInPieces(path, role, [&](Bytes piece) { contents.insert(contents.end(), piece.begin(), piece.end()); });
  return contents;
}

void readCheckpointFile(InputFile& file, GradletCheckpoint& checkpoint) {
  file.read([&](Bytes piece) { checkpoint.append(piece); });
  try {
    return checkpoint.end(std::nullopt);
  } catch (const Error& error) {
    if (error.code() != ErrorCode::NoSuchFile) throw;
  }
  const std::vector<std::byte> side = readWhole(file.path() + ".data", "checkpoint's side file");
  checkpoint.end(Bytes(side));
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
    InputFile file(std::string(textOf(path, "path")), "checkpoint");
    auto checkpoint = std::make_unique<GradletCheckpoint>(Mismatches(), true);
    readCheckpointFile(file, *checkpoint);
    return checkpoint.release();
  });
}

GradletCheckpoint* GradletOpenCheckpointFile(const char* path, const char* allowed_mismatches) {
  return guardedPointer([&] {
    const Mismatches allowed = Mismatches::parse(allowed_mismatches != nullptr ? allowed_mismatches : "");
    const auto file = std::make_shared<InputFile>(std::string(textOf(path, "path")), "checkpoint");
    auto checkpoint = std::make_unique<GradletCheckpoint>(allowed, !file->canRewind());
    checkpoint->readFile = [file](GradletCheckpoint& reading) { readCheckpointFile(*file, reading); };
    checkpoint->readFile(*checkpoint);
    return checkpoint.release();
  });
}
