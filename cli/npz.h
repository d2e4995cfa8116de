// Reads the zip archives of NumPy's savez and savez_compressed.
#pragma once

#include <cstdint>
#include <map>
#include <memory>

#include "array.h"

struct zip;

namespace gradlet::cli {

class NpzFile {
 public:
  explicit NpzFile(const std::string& path);

  const std::string& path() const { return path_; }
  std::vector<std::string> arrayNames() const;
  bool contains(const std::string& name) const { return entries_.contains(name); }
  /// Only now is the array looked at, so a file may hold others that cannot be read.
  Array read(const std::string& name) const;

 private:
  Array readEntry(uint64_t index) const;

  std::string path_;
  uint64_t size_ = 0;
  std::unique_ptr<zip, void (*)(zip*)> archive_;
  std::map<std::string, uint64_t> entries_;
};

}  // namespace gradlet::cli
