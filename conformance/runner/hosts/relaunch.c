#include "relaunch.h"

#include "base/util.h"
#include "names.h"

#include <stdlib.h>
#include <string.h>
#include <unistd.h>

void put_word(FILE *out, const char *word)
{
    static const char plain[] =
        "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-+.,/=";
    if (*word && !word[strspn(word, plain)]) {
        fputs(word, out);
        return;
    }
    putc('\'', out);
    for (; *word; word++)
        if (*word == '\'')
            fputs("'\\''", out);
        else
            putc(*word, out);
    putc('\'', out);
}

/* What the user's --mca options have left in the environment, as far as it chooses the path. */
static void put_mpi_settings(FILE *out)
{
    static const char *const starts[] = {"pml", "btl", "mtl", "coll", "oob_tcp", "plm_rsh_agent"};
    static const char prefix[] = "OMPI_MCA_";
    for (char **entry = environ; *entry; entry++)
        for (int i = 0; strncmp(*entry, prefix, strlen(prefix)) == 0 && i < COUNT(starts); i++) {
            const char *setting = *entry + strlen(prefix), *value = strchr(setting, '=');
            if (!value || strncmp(setting, starts[i], strlen(starts[i])) != 0)
                continue;
            char *name = format_text("%.*s", (int)(value - setting), setting);
            fputs(" --mca ", out);
            put_word(out, name);
            putc(' ', out);
            put_word(out, value + 1);
            free(name);
        }
}

/* mpirun knows no ranges, so a long one is left to the shell. */
static bool put_range(FILE *out, const char *list)
{
    char prefix[65], first[10], last[10], rest[80] = "";
    int end = 0;
    if (strchr(list, ',') ||
        sscanf(list, "%64[-A-Za-z0-9_.][%9[0-9]-%9[0-9]]%n%79[-A-Za-z0-9_.:]", prefix, first, last,
               &end, rest) < 3 ||
        strcmp(list + end, rest) != 0 || strtol(last, NULL, 10) - strtol(first, NULL, 10) < 16)
        return false;
    fprintf(out, "\"$(seq -s, -f %s%%0%d.0f%s%s %s %s)\"", prefix, (int)strlen(first), rest,
            strchr(rest, ':') ? "" : ":1", first, last);
    return true;
}

/* Each host with its number of ranks, in any order: --placement gives that. */
static void put_slots(FILE *out, const layout *l)
{
    const char **names = allocate(l->size * sizeof *names);
    for (int rank = 0; rank < l->size; rank++)
        names[rank] = layout_name(l, rank);
    sort_hosts(names, l->size);
    char *list = host_list(names, l->size), *plain;
    size_t size;
    FILE *text = open_memstream(&plain, &size);
    for (int at = 0, count; text && at < l->size; at += count) {
        count = l->hosts[layout_find(l, names[at])].count;
        fprintf(text, "%s%s:%d", at ? "," : "", names[at], count);
    }
    if (!text || fclose(text))
        die("out of memory for a command");
    if (!put_range(out, list))
        put_word(out, plain);
    free(plain);
    free(list);
    free(names);
}

/* Slurm's node names have no domain, and its "arbitrary" takes a node for each task. */
static void put_nodes(FILE *out, const layout *l)
{
    char **names = allocate(l->size * sizeof *names);
    for (int rank = 0; rank < l->size; rank++) {
        const char *name = layout_name(l, rank);
        names[rank] = format_text("%.*s", (int)strcspn(name, "."), name);
    }
    bool is_even = true;
    for (int i = 0; i < l->host_count; i++)
        is_even &= l->hosts[i].count == l->hosts[0].count;
    if (is_even) {
        char *set = host_set((const char **)names, l->size);
        fprintf(out, " -N %d --ntasks-per-node %d -w ", l->host_count, l->hosts[0].count);
        put_word(out, set);
        free(set);
    }
    for (int rank = 0; rank < l->size; rank++) {
        if (!is_even) {
            fputs(rank ? "," : " -m arbitrary -w ", out);
            put_word(out, names[rank]);
        }
        free(names[rank]);
    }
    free(names);
}

void put_launcher(FILE *out, bool by_srun, const char *placement)
{
    layout l = layout_of(placement);
    if (by_srun) {
        fprintf(out, "srun --mpi=%s -n %d", getenv("PMIX_RANK") ? "pmix" : "pmi2", l.size);
        put_nodes(out, &l);
    } else {
        const bool is_open_mpi = getenv("OMPI_COMM_WORLD_SIZE");
        fputs(is_open_mpi ? "mpirun" : "mpiexec", out);
        if (is_open_mpi)
            put_mpi_settings(out);
        fprintf(out, " -n %d %s ", l.size, is_open_mpi ? "-H" : "-hosts");
        put_slots(out, &l);
    }
    putc(' ', out);
    layout_free(&l);
}
