// Files that hold tensors on behalf of a model or a checkpoint. The host reads them; the engine opens nothing.
#pragma once

#include <map>

#include "base/error.h"
#include "base/tensor.h"

namespace gradlet {

/// By the path that the model gives, without any leading "./".
using SideFiles = std::map<std::string, Bytes, std::less<>>;

inline std::string sideFileKey(std::string_view path) {
  return std::string(path.substr(path.starts_with("./") ? 2 : 0));
}

/// Fails unless `path` stays inside the model's folder, as one that a host follows by itself must.
inline void requireInsideFolder(std::string_view path) {
  const std::string steps = text("/", path, "/");
  require(steps.find("//") == std::string::npos && steps.find("/../") == std::string::npos &&
              path.find_first_of(std::string_view(":\\\0", 3)) == std::string_view::npos,
          "The model's side file '", path, "' is not inside the model's folder. Pass it in the option externalData.");
}

inline Bytes partOfSideFile(Bytes file, uint64_t offset, uint64_t size) {
  require(offset <= file.size() && size <= file.size() - offset, "it needs ", size, " bytes at offset ", offset,
          " of its side file, which has only ", file.size());
  return file.subspan(offset, size);
}

}  // namespace gradlet
