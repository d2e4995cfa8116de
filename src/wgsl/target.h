// A translation under way. It gathers steps that have the same shader, and need nothing of each other, in one dispatch.
#pragma once

#include <unordered_map>

#include "wgsl/accesses.h"
#include "wgsl/shader.h"

namespace gradlet::wgsl {

class Target {
 public:
  Target(Setting& shared, Placer place) : setting(shared), placer(place) {}

  /// Says which step the following shaders belong to.
  void beginStep(size_t index, bool isBesideLast);
  /// It holds its contents until the next step.
  plan::Location scratch(uint64_t size);

  void add(const Shader& shader, int64_t workgroups);
  /// For a shader that began with `forEachIndex(count)`.
  void addEach(const Shader& shader, int64_t count) { add(shader, divideRoundingUp(count, kThreads)); }
  /// For a shader that may share a dispatch. It reads `sizes` only in its entry point.
  void addJob(const Shader& shader, int64_t workgroups, std::span<const Access> accesses);
  /// A check shares one only with the checks just before it, so that the first to fail is the one that is reported.
  void addCheck(const Shader& shader, int64_t workgroups, const plan::Check& check, bool mayShare);

  Translation finish();

  Setting& setting;
  Placer placer;
  /// The next product takes Winograd's planes.
  bool isAfterWinograd = false;

 private:
  struct Job {
    std::vector<uint32_t> parameters;
    int64_t workgroups;
    size_t step;
    const plan::Check* check;
  };

  struct Owned {
    Access access;
    /// Steps of one family write different elements, even where their ranges overlap.
    size_t family;
  };

  /// The jobs of one dispatch.
  struct Batch {
    Shader shader;
    std::string source;
    std::vector<Job> jobs;
    std::vector<Owned> accesses;
    int64_t workgroups = 0;
  };

  bool hasRoom(const Batch& batch, const Shader& shader, const std::string& source, int64_t workgroups) const;
  bool conflicts(const Batch& batch, std::span<const Access> accesses) const;
  void join(Batch& batch, const Shader& shader, int64_t workgroups, const plan::Check* check = nullptr) const;
  void emit(const Batch& batch);
  void flush();

  Translation translation_;
  std::unordered_map<std::string, size_t> sourceNumbers_;
  /// Those that later jobs may still join, in the order in which they will run.
  std::vector<Batch> open_;
  size_t step_ = 0;
  size_t family_ = 0;
};

}  // namespace gradlet::wgsl
