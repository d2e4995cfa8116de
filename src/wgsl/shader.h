// Builds one compute shader. Shapes are part of its text and addresses are parameters, so equal layers share it.
//
// Memory has the layout that it has on the CPU. In a shader every float is an f32, and everything else a vec2u that
// holds 64 bits, the low word first.
#pragma once

#include "base/text.h"
#include "wgsl/translation.h"

namespace gradlet::wgsl {

/// In every workgroup. All adapters allow that many.
constexpr int64_t kThreads = 128;

/// Elements of one type, from some address on.
struct Region {
  DType type;
  size_t binding;
  std::string start;
  /// Its first element starts a run of four.
  bool isAligned;
};

/// A u32 literal. Negative numbers wrap, and so do the sums that they are in.
std::string word(int64_t number);
/// The offset of a position in a walk. `position` may also be a vec4u, unless the walk is empty.
std::string offsetIn(const plan::Walk& walk, std::string_view position);
/// Whether the walk visits memory in aligned runs of four.
bool walksInFours(const plan::Walk& walk);
bool stridesByFours(const plan::Walk& walk);
/// The least power of two that is at least `wanted`, or else `most`.
int64_t powerOfTwo(int64_t wanted, int64_t most);

class Shader {
 public:
  explicit Shader(Placer placer) : placer_(placer) {}

  Region input(plan::Location location, DType type) { return bind(placer_(location, false), type); }
  Region output(plan::Location location, DType type) { return bind(placer_(location, true), type); }
  /// An expression for a number that is not part of the text.
  std::string parameter(uint32_t value);

  /// Bits are a u32, or a vec2u for elements of 8 bytes.
  std::string loadBits(const Region& region, std::string_view index) const;
  void storeBits(const Region& region, std::string_view index, std::string_view bits);
  std::string load(const Region& region, std::string_view index) const;
  void store(const Region& region, std::string_view index, std::string_view value);
  /// Four float32 as a vec4f, at a multiple of four in an aligned region.
  std::string loadFour(const Region& region, std::string_view index);
  void storeFour(const Region& region, std::string_view index, std::string_view values);
  /// Four elements of one byte as a u32, likewise.
  void storeFourBytes(const Region& region, std::string_view index, std::string_view bits);

  template <class... Parts>
  void line(const Parts&... parts) {
    addLine({parts...});
  }

  /// Starts the entry point, in which `group` and `thread` are known. It is closed by `source`.
  void beginMain();
  /// The same, with one thread for each `index` below `count`.
  void forEachIndex(int64_t count);

  std::string source() const;
  std::vector<int32_t> buffers() const;
  std::vector<uint32_t> parameters(int64_t workgroups) const;

  /// Then `status` is an array of atomics, and the shader runs even after a failure.
  bool writesStatus = false;

 private:
  /// The narrowest write decides a binding's type: threads that share an element of it would undo each other's writes.
  enum class Grain : uint8_t { Four, Word, PartOfWord };

  struct Binding {
    int32_t buffer;
    Grain grain = Grain::Four;
    bool hasFours = false;
  };

  Region bind(Place place, DType type);
  void noteWrite(const Region& region, Grain grain);
  void addLine(std::initializer_list<TextPart> parts);

  Placer placer_;
  std::vector<Binding> bindings_;
  std::vector<uint32_t> parameters_{0};  // the first is the number of workgroups
  std::string code_;
};

}  // namespace gradlet::wgsl
