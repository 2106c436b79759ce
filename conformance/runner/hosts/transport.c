/* MPI has no call for this, and starting MPI_T would load all of Open MPI's components again. But
 * Open MPI unloads those that it cannot use, and MPICH names its device in its version. */
#include "transport.h"

#include "base/util.h"

#include <dlfcn.h>
#include <link.h>
#include <string.h>

#ifdef HAVE_MPI
#include <mpi.h>

typedef struct component_list {
    const char *prefix; /* Of their files' names. */
    char within[64], between[128];
} component_list;

static int add_component(struct dl_phdr_info *library, size_t size, void *context)
{
    static const char *const local[] = {"vader", "sm", "smcuda"};
    component_list *list = context;
    const char *file = strrchr(library->dlpi_name, '/');
    (void)size;
    if (!file || strncmp(file + 1, list->prefix, strlen(list->prefix)) != 0)
        return 0;
    char name[32];
    file += 1 + strlen(list->prefix);
    snprintf(name, sizeof name, "%.*s", (int)strcspn(file, "."), file);
    if (find_word(name, local, COUNT(local)) >= 0)
        append(list->within, sizeof list->within, "%s%s", *list->within ? " or " : "", name);
    else if (strcmp(name, "self") != 0)
        append(list->between, sizeof list->between, "%s%s", *list->between ? " or " : "", name);
    return 0;
}

/* The name of Open MPI's point-to-point layer, or null. */
static const char *selected_pml(void)
{
    /* How mca_base_component_t has begun since Open MPI 2. */
    const struct {
        int mca_version[3];
        char project[16];
        int project_version[3];
        char type[32];
        int type_version[3];
        char name[64];
    } *pml = dlsym(RTLD_DEFAULT, "mca_pml_base_selected_component");
    return pml && strncmp(pml->type, "pml", sizeof pml->type) == 0 ? pml->name : NULL;
}

static void describe_pml(char *text, size_t size, const char *pml, bool spans, bool shares)
{
    component_list list = {.prefix = strcmp(pml, "cm") == 0 ? "mca_mtl_" : "mca_btl_"};
    if (strcmp(pml, "cm") == 0 || strcmp(pml, "ob1") == 0)
        dl_iterate_phdr(add_component, &list);
    /* Beside vader, sm is only a stub that Open MPI 4 has kept for its name. */
    if (strstr(list.within, "vader") && !strstr(list.within, "smcuda"))
        strcpy(list.within, "vader");
    const char *between = spans || !*list.within ? list.between : "";
    const char *within = shares ? list.within : "";
    snprintf(text, size, "%.63s", pml);
    if (spans && !*between)
        append(text, size, " over an unknown network");
    else if (*between || *within)
        append(text, size, " over %s%s%s", between, *between && *within ? " and " : "", within);
}

const char *mpi_transport(bool spans_hosts, bool shares_host)
{
    static const char label[] = "MPICH Device:";
    static char text[300], version[MPI_MAX_LIBRARY_VERSION_STRING];
    int length;
    MPI_Get_library_version(version, &length);
    const char *pml = selected_pml(), *device = strstr(version, label);
    if (!spans_hosts && !shares_host)
        return "none";
    if (pml)
        describe_pml(text, sizeof text, pml, spans_hosts, shares_host);
    else if (!device || sscanf(device + strlen(label), "%63s", text) != 1)
        return "unknown";
    return text;
}

#else

const char *mpi_transport(bool spans_hosts, bool shares_host)
{
    (void)spans_hosts, (void)shares_host;
    return "none";
}

#endif
