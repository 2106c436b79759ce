#include "api.h"

#include <dlfcn.h>
#include <stdio.h>
#include <string.h>
#include <tensor/port.h>

#define FUNCTION_ROW(result, name, parameters) {#name, offsetof(nccl_api, name)},
static const struct {
    const char *name;
    size_t offset;
} functions[] = {NCCL_FUNCTIONS(FUNCTION_ROW)};

bool nccl_load(nccl_api *api, const char *library, const char *prefix, char *message)
{
    void *handle = dlopen(library, RTLD_NOW | RTLD_LOCAL);
    if (!handle) {
        snprintf(message, TENSOR_MESSAGE_SIZE, "%s; name the library with library=FILE", dlerror());
        return false;
    }
    for (size_t i = 0; i < sizeof functions / sizeof *functions; i++) {
        char name[128];
        snprintf(name, sizeof name, "%s%s", prefix, functions[i].name);
        void *function = dlsym(handle, name);
        if (!function) {
            snprintf(message, TENSOR_MESSAGE_SIZE, "%s has no function %s; %s", library, name,
                     i ? "it needs the interface of NCCL 2.14 or later"
                       : "say how its names start with prefix=WORD");
            dlclose(handle);
            return false;
        }
        memcpy((char *)api + functions[i].offset, (const void *)&function, sizeof function);
    }
    const nccl_result result = api->GetVersion(&api->version);
    if (result)
        snprintf(message, TENSOR_MESSAGE_SIZE, "%sGetVersion: %s", prefix,
                 api->GetErrorString(result));
    return !result;
}
