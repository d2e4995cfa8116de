// The pieces of the JSON that describes models and checkpoints.
#pragma once

#include "base/text.h"

namespace gradlet {

class JsonList {
 public:
  template <class... Parts>
  void add(const Parts&... parts) {
    items_ += text(items_.empty() ? "" : ",", parts...);
  }

  std::string json() const { return text("[", items_, "]"); }

 private:
  std::string items_;
};

/// The start of an object, which the caller closes.
inline std::string openTensor(std::string_view name, DType type) {
  return text("{\"name\":", jsonString(name), ",\"type\":", jsonString(nameOf(type)));
}

}  // namespace gradlet
