/* A host list is the text for a sequence of hosts, such as "n[1-1000]:8,login". A range stands for
 * each of its names in turn, and a count after a colon repeats each. In a name, the marks that the
 * list itself uses are written as in a URL. */
#ifndef CONFORM_NAMES_H
#define CONFORM_NAMES_H

#include "base/json.h"

/* The caller frees these. The second sorts the names, and gives each once. */
char *host_list(const char *const *names, int count);
char *host_set(const char *const *names, int count);
/* So that n2 comes before n10. */
void sort_hosts(const char **names, int count);

/* Calls `visit` for each name with its count. Returns false if the text is not a host list. */
typedef void host_visitor(const char *name, int count, void *context);
bool visit_hosts(const char *list, host_visitor *visit, void *context);

/* Which ranks are on which host. Hosts are numbered in the order of their first ranks. */
typedef struct layout {
    int size, host_count;
    int *host_of; /* By rank. */
    struct layout_host {
        char *name;
        int *ranks, count;
    } * hosts;
    json_t *numbers; /* Of the hosts, by name. */
} layout;

/* Of the host list that has a name for each rank. It is empty if the text is not one. */
layout layout_of(const char *list);
layout layout_of_names(const char *const *names, int ranks);
/* The number of a host, or -1. */
int layout_find(const layout *l, const char *name);
void layout_free(layout *l);

static inline const char *layout_name(const layout *l, int rank)
{
    return l->hosts[l->host_of[rank]].name;
}

#endif
