// What the host is to do with WebGPU, as JSON. js/src/webgpu/commands.ts describes each command.
#pragma once

#include "base/json.h"
#include "wgsl/translation.h"

namespace gradlet::gpu {

using wgsl::Place;

constexpr int32_t kStatusBuffer = 0;
constexpr int32_t kScratchBuffer = 1;
/// Of buffers and of the tensors in them.
constexpr uint64_t kAlignment = 64;

class Commands {
 public:
  int32_t newNumber() { return ++lastNumber_; }

  /// It replaces any buffer of that number, whose contents are lost.
  void createBuffer(int32_t buffer, uint64_t size) { add("buffer", buffer, roundUp(size, kAlignment)); }
  void createProgram(int32_t program, const wgsl::Translation& translation);
  /// A buffer or a program.
  void release(int32_t number) noexcept;

  /// `source` must keep its contents until the host has carried out the commands.
  void write(Place to, const std::byte* source, size_t size);
  /// This keeps `source` alive for that long.
  void write(Place to, const Tensor& source);
  /// `output` is the position among the caller's outputs, or -1.
  void read(Place from, std::byte* destination, size_t size, int64_t output = -1, DType type = DType::Uint8);
  /// Returns those bytes once the host has fetched them. Until then it asks for them, and suspends the call.
  Tensor download(Place from, size_t size);
  void copy(Place to, Place from, size_t size);
  void clear(Place place, size_t size);
  /// `seconds`, if not null, gets the time of each dispatch.
  void run(int32_t program, const double* seconds);

  /// WebGPU does writes before all of the commands that are submitted with them. A write to memory that was used in
  /// this batch must therefore start a new one.
  uint64_t batch() const { return batch_; }
  void startBatch();

  /// Throws Pending, so that the host makes the call again once it has carried out the commands.
  [[noreturn]] void suspend();
  bool isSuspended() const { return isSuspended_; }

  /// Hands over the commands so far, as an array. The host has carried out those from before.
  Json take();

 private:
  struct Download {
    Place from;
    Tensor bytes;
    bool hasArrived = false;
    bool isUsed = false;
  };

  template <class... Parts>
  void add(const Parts&... parts) {
    json_.add(Json::array(std::initializer_list<Json>{parts...}));
  }

  Json json_ = Json::array();
  std::vector<Tensor> sources_;
  std::vector<Tensor> takenSources_;
  /// They last until an attempt has used them, the call has ended, or something has written to the GPU.
  std::vector<Download> downloads_;
  bool isSuspended_ = false;
  int32_t lastNumber_ = kScratchBuffer;
  uint64_t batch_ = 1;
};

}  // namespace gradlet::gpu
