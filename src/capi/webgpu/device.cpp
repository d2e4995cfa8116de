// The ABI's exchange with a host that has a GPU.
#include "gradlet/device.h"

#include <algorithm>

#include "capi/handles.h"
#include "gpu/recorder.h"

using namespace gradlet;
using namespace gradlet::capi;

int GradletUseDevice(GradletSessionOptions* options, size_t buffer_size, size_t storage_buffers,
                     size_t workgroups_per_axis) {
  return guarded([&] {
    // Shaders count bytes in 32 bits.
    const uint64_t size = std::min<uint64_t>(buffer_size, uint64_t{1} << 31) / gpu::kAlignment * gpu::kAlignment;
    require(size > 0 && workgroups_per_axis > 0, "The GPU's limits must not be 0.");
    const wgsl::Limits limits{size, storage_buffers,
                              static_cast<int64_t>(std::min<size_t>(workgroups_per_axis, 65535))};
    checked(options).options.makeDevice = [limits] { return std::make_unique<gpu::Recorder>(limits); };
  });
}

char* GradletTakeCommands(void* session) {
  return guardedPointer([&] {
    gpu::Device& device = required(runtimeOf(session).device(), "session's GPU");
    // NOLINTNEXTLINE(cppcoreguidelines-pro-type-static-cast-downcast): GradletUseDevice makes no other kind.
    return copyForCaller(static_cast<gpu::Recorder&>(device).takeCommands());
  });
}
