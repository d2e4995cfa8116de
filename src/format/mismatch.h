// The ways in which a checkpoint can fail to match a session, each of which a user may choose to accept.
#pragma once

#include <cstdint>
#include <string>
#include <string_view>

namespace gradlet {

enum class Mismatch : uint8_t { Base, Head, Lora, Optimizer, Checksum };

class Mismatches {
 public:
  /// From names with commas between them, such as "base,optimizer". "all" names every one.
  static Mismatches parse(std::string_view names);

  bool has(Mismatch kind) const { return (bits_ >> static_cast<int>(kind) & 1) != 0; }

 private:
  uint8_t bits_ = 0;
};

/// The sentence that ends an error, with a space before it.
std::string adviceToAllow(Mismatch kind);

}  // namespace gradlet
