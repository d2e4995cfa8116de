// Builds one compute shader. Sizes and addresses are parameters, so that other layers and other batches share it.
//
// Memory has the layout that it has on the CPU. In a shader every float is an f32, and everything else a vec2u that
// holds 64 bits, the low word first.
#pragma once

#include "base/text.h"
#include "wgsl/scalars.h"
#include "wgsl/translation.h"

namespace gradlet::wgsl {

/// In a workgroup, unless a product's tiling has another number.
constexpr int64_t kThreads = 128;

/// Elements of one type, from some address on.
struct Region {
  DType type;
  size_t binding;
  std::string start;
  /// Its first element starts a run of four.
  bool isAligned;
};

/// Turns positions in a walk into offsets.
struct Offsets {
  /// What each loop does to the position.
  std::vector<std::string> terms;

  /// `position` may also be a vec4u, and then the result is one unless it is 0.
  std::string at(std::string_view position) const;
};

/// When the numbers of a walk become known to a shader: early, in its text, or late, as its parameters.
enum class Binding : uint8_t { Early, Late };

struct Named {
  std::string_view name;
  int64_t value;
};

/// A u32 literal. Negative numbers wrap, and so do the sums that they are in.
std::string word(int64_t number);
/// Whether the walk visits memory in aligned runs of four.
bool walksInFours(const plan::Walk& walk);
bool stridesByFours(const plan::Walk& walk);
/// The least power of two that is at least `wanted`, or else `most`.
int64_t powerOfTwo(int64_t wanted, int64_t most);

class Shader {
 public:
  explicit Shader(Placer placer, int64_t threads = kThreads) : placer_(placer), threads_(threads) {}

  Region input(plan::Location location, DType type) { return bind(placer_(location, false), type); }
  Region output(plan::Location location, DType type) { return bind(placer_(location, true), type); }
  /// An expression for a number that is not part of the text: a member of the struct `sizes`.
  std::string parameter(int64_t value, std::string_view name = {});
  void defineSizes(std::initializer_list<Named> sizes);
  /// These are part of the text.
  void defineConstants(std::initializer_list<Named> constants);
  Offsets offsetsOf(const plan::Walk& walk, Binding binding = Binding::Late);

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

  void fill(std::string_view pattern, std::initializer_list<Filling> fillings) { line(filledIn(pattern, fillings)); }

  /// Starts the entry point, in which `group` and `thread` are known, of `threads`. It is closed by `source`.
  void beginMain();
  /// The same, with one thread for each `index` below `count`.
  void forEachIndex(int64_t count);

  /// With room for several jobs, each workgroup finds its own `sizes` in an array. Only the entry point sees them then.
  std::string source(size_t jobRoom = 1) const;
  std::vector<int32_t> buffers() const;
  /// Those that follow the four words with which `sizes` begins.
  const std::vector<uint32_t>& parameters() const { return parameters_; }

  /// Then `status` is an array of atomics, and the shader runs even after a failure.
  bool writesStatus = false;
  /// Then neighbouring threads share a subgroup, and `subgroupSize` is known.
  bool usesSubgroups = false;
  bool usesHalves = false;

 private:
  /// The narrowest write decides a binding's type: threads that share an element of it would undo each other's writes.
  enum class Grain : uint8_t { Four, Word, PartOfWord };

  struct Memory {
    int32_t buffer;
    Grain grain = Grain::Four;
    bool hasFours = false;
  };

  Region bind(Place place, DType type);
  void noteWrite(const Region& region, Grain grain);
  void addLine(std::initializer_list<TextPart> parts);

  Placer placer_;
  int64_t threads_;
  std::vector<Memory> bindings_;
  std::vector<uint32_t> parameters_;
  std::string members_;
  std::string declarations_;
  std::string code_;
};

}  // namespace gradlet::wgsl
