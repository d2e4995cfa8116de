// A file that is replaced whole or not at all, even if the process is killed or the disk is full.
#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <span>
#include <string>

namespace gradlet::cli {

class OutputFile {
 public:
  /// Finds out now whether it can be written. It must be none of `otherFiles`, which the command also uses.
  OutputFile(std::string path, std::span<const std::string> otherFiles);

  const std::string& path() const { return path_; }
  /// Fails unless the disk can take a file of that size.
  void requireRoom(uint64_t size) const;
  /// `read` gives the next piece of a file, or none at its end. No file is replaced until all have been written.
  static void writeAll(std::span<const OutputFile> files,
                       const std::function<std::span<const std::byte>(size_t index)>& read);

 private:
  void removeAbandonedDrafts() const;

  std::string path_;
  /// With links followed, so that a link stays a link.
  std::filesystem::path target_;
};

}  // namespace gradlet::cli
