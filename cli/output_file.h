// A file that is replaced whole or not at all, even if the process is killed or the disk is full.
#pragma once

#include <filesystem>
#include <span>
#include <string>

namespace gradlet::cli {

class OutputFile {
 public:
  /// Finds out now whether it can be written. It must be none of `otherFiles`, which the command also uses.
  OutputFile(std::string path, std::span<const std::string> otherFiles);

  const std::string& path() const { return path_; }
  void write(std::span<const std::byte> contents) const;

 private:
  void removeAbandonedDrafts() const;

  std::string path_;
  /// With links followed, so that a link stays a link.
  std::filesystem::path target_;
};

}  // namespace gradlet::cli
