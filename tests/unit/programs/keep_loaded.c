/* Preloaded under the leak check. Open MPI unloads its plug-ins before it exits, after which their
 * leaks could not be told from ours. */
#include <dlfcn.h>

int dlclose(void *handle)
{
    (void)handle;
    return 0;
}
