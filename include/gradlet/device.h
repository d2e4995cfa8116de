/* The calls through which a host lends a session its GPU. Only the WebGPU build of the engine exports them, and only
 * the JavaScript package of the same version may rely on them. src/gpu/device.h explains the exchange. */
#ifndef GRADLET_DEVICE_H
#define GRADLET_DEVICE_H

#include "gradlet/gradlet.h"

#ifdef __cplusplus
extern "C" {
#endif

/* A session that is made with these options records its work for a GPU with these limits. */
GRADLET_API int GradletUseDevice(GradletSessionOptions* options, size_t buffer_size, size_t storage_buffers,
                                 size_t workgroups_per_axis);
/* To be called after every call on such a session, of either kind. The result is JSON. */
GRADLET_API char* GradletTakeCommands(void* session);

#ifdef __cplusplus
}
#endif

#endif
