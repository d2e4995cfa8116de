// The ABI's exchange with a host that has a GPU.
#include "gradlet/device.h"

#include <algorithm>

#include "capi/handles.h"
#include "gpu/recorder.h"
#include "gpu/trials.h"

using namespace gradlet;
using namespace gradlet::capi;

struct GradletDevice : HandleOf<GradletDevice> {
  static constexpr std::string_view kKind = "device";
  explicit GradletDevice(wgsl::Capabilities capabilities) : recorder(std::make_shared<gpu::Recorder>(capabilities)) {}
  std::shared_ptr<gpu::Recorder> recorder;
};

GradletDevice* GradletCreateDevice(size_t buffer_size, size_t storage_buffers, size_t workgroups_per_axis,
                                   bool has_subgroups, bool has_halves) {
  return guardedPointer([&] {
    // Shaders count bytes in 32 bits.
    const uint64_t size = std::min<uint64_t>(buffer_size, uint64_t{1} << 31) / gpu::kAlignment * gpu::kAlignment;
    require(size > 0 && workgroups_per_axis > 0, "The GPU's limits must not be 0.");
    return new GradletDevice({size, storage_buffers, static_cast<int64_t>(std::min<size_t>(workgroups_per_axis, 65535)),
                              has_subgroups, has_halves});
  });
}

char* GradletDescribeTrials(GradletDevice* device) {
  return guardedPointer(
      [&] { return copyForCaller(gpu::describeTrials(checked(device).recorder->setting().device).text()); });
}

int GradletSetTilings(GradletDevice* device, size_t for_few_results, size_t for_many_results) {
  return guarded([&] {
    require(std::max(for_few_results, for_many_results) < wgsl::kTilings.size(),
            "Each of env.webgpu.tilings must be from 0 to ", wgsl::kTilings.size() - 1, ".");
    checked(device).recorder->setting().tilings.prefer(for_few_results, for_many_results);
  });
}

int GradletLoadOntoDevice(GradletModel* model, GradletDevice* device) {
  return guarded([&] {
    checked(model).reader().placeTensorsWith(
        [recorder = checked(device).recorder](const Tensor& tensor) { recorder->receive(tensor); });
  });
}

int GradletUseDevice(GradletSessionOptions* options, GradletDevice* device) {
  return guarded([&] { checked(options).options.device = checked(device).recorder; });
}

int GradletBeginCall(GradletDevice* device, bool are_feeds_on_host) {
  return guarded([&] { checked(device).recorder->beginCall(are_feeds_on_host); });
}

int GradletCollect(GradletDevice* device, double number) {
  return guarded([&] { checked(device).recorder->collect(static_cast<int64_t>(number)); });
}

char* GradletTakeCommands(GradletDevice* device) {
  return guardedPointer([&] { return copyForCaller(checked(device).recorder->takeCommands()); });
}

void GradletReleaseDevice(GradletDevice* device) { release(device); }
