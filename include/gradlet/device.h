/* The calls through which a host lends a session its GPU. Only the WebGPU build of the engine exports them, and only
 * the JavaScript package of the same version may rely on them. src/gpu/device.h explains the exchange. */
#ifndef GRADLET_DEVICE_H
#define GRADLET_DEVICE_H

#include "gradlet/gradlet.h"

#ifdef __cplusplus
extern "C" {
#endif

/* It records the work of one session, for a GPU with these limits. */
typedef struct GradletDevice GradletDevice;

GRADLET_API GradletDevice* GradletCreateDevice(size_t buffer_size, size_t storage_buffers, size_t workgroups_per_axis,
                                               bool has_subgroups, bool has_halves);
/* JSON: sample products to time, and the commands that make them. */
GRADLET_API char* GradletDescribeTrials(GradletDevice* device);
/* The tilings that won those trials. */
GRADLET_API int GradletSetTilings(GradletDevice* device, size_t for_few_results, size_t for_many_results);
/* The model's large tensors go straight to the GPU as they are appended. Only that device's session can use it. */
GRADLET_API int GradletLoadOntoDevice(GradletModel* model, GradletDevice* device);
GRADLET_API int GradletUseDevice(GradletSessionOptions* options, GradletDevice* device);
/* To be called before every call on such a session, but not when one is made again. */
GRADLET_API int GradletBeginCall(GradletDevice* device, bool are_feeds_on_host);
/* To be called after every call on such a model or session. The result is JSON. */
GRADLET_API char* GradletTakeCommands(GradletDevice* device);
/* To be called when the GPU has answered the commands of that number. It fails if their call has. */
GRADLET_API int GradletCollect(GradletDevice* device, double number);
GRADLET_API void GradletReleaseDevice(GradletDevice* device);

#ifdef __cplusplus
}
#endif

#endif
