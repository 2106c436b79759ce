/* Decides whether a fault strikes a call, and commits it. */
#include "cluster/pmpi-faults.h"

#include <errno.h>
#include <signal.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

static int stalled_key;  /* marks a communicator whose collective was dropped */
static MPI_Comm silence; /* Nothing is ever sent on this. */

void prepare_effects(void)
{
    if (!fault_count)
        return;
    PMPI_Comm_create_keyval(MPI_COMM_NULL_COPY_FN, MPI_COMM_NULL_DELETE_FN, &stalled_key, NULL);
    PMPI_Comm_dup(MPI_COMM_SELF, &silence);
}

void *allocate(size_t bytes)
{
    void *memory = calloc(1, bytes ? bytes : 1);
    if (!memory)
        abort();
    return memory;
}

void hang(void)
{
    for (;;)
        pause();
}

static size_t block_bytes(const payload *p)
{
    MPI_Count size = 0;
    if (p->count > 0)
        PMPI_Type_size_x(p->type, &size);
    return (size_t)size * (size_t)p->count;
}

static int block_count(const call *c, const payload *p)
{
    int size = 1;
    if (p->with == EACH_RANK)
        PMPI_Group_size(c->group, &size);
    return size;
}

/* A random rank among the payload's partners on the fault's peer, or -1. */
static int choose_partner(const fault *f, const call *c, const payload *p)
{
    if (p->with == NO_TRAFFIC || (p->with == ONE_RANK && p->rank == MPI_ANY_SOURCE))
        return f->peer ? -1 : 0;
    if (p->with == ONE_RANK)
        return !f->peer || is_on_host(c->group, p->rank, f->peer) ? p->rank : -1;
    int size, chosen = -1;
    PMPI_Group_size(c->group, &size);
    if (!f->peer)
        return (int)random_below((size_t)size);
    size_t seen = 0;
    for (int rank = 0; rank < size; rank++)
        if (is_on_host(c->group, rank, f->peer) && !random_below(++seen))
            chosen = rank;
    return chosen;
}

/* The partner whose traffic the fault strikes in this call, or -1. */
static int struck_partner(const fault *f, const call *c, const payload *p)
{
    if (p->with == NOBODY || (p->with == ONE_RANK && p->rank == MPI_PROC_NULL) || p->count < 0)
        return -1;
    if ((f->calls != ALL_CALLS && f->calls != c->class) || block_bytes(p) < f->least)
        return -1;
    if (seconds_since_init() < f->after || random_below(f->every))
        return -1;
    return choose_partner(f, c, p);
}

static bool strikes(const fault *f, const call *c, const payload *p)
{
    return struck_partner(f, c, p) >= 0;
}

/* The element is packed, so that the bit is never in a gap of its type. */
static void flip_bit(const payload *p, int partner)
{
    MPI_Aint lower, extent;
    PMPI_Type_get_extent(p->type, &lower, &extent);
    MPI_Aint first = p->with == EACH_RANK ? (MPI_Aint)partner * p->count : 0;
    char *element = (char *)p->data + (first + (MPI_Aint)random_below((size_t)p->count)) * extent;
    int room, size = 0, position = 0;
    PMPI_Pack_size(1, p->type, MPI_COMM_SELF, &room);
    unsigned char *packed = allocate((size_t)room);
    PMPI_Pack(element, 1, p->type, packed, room, &size, MPI_COMM_SELF);
    packed[random_below((size_t)size)] ^= 1u << random_below(8);
    PMPI_Unpack(packed, size, &position, element, 1, p->type, MPI_COMM_SELF);
    free(packed);
}

static void copy_sent(call *c)
{
    MPI_Aint lower, extent, first, span;
    PMPI_Type_get_extent(c->out.type, &lower, &extent);
    PMPI_Type_get_true_extent(c->out.type, &first, &span);
    span += ((MPI_Aint)block_count(c, &c->out) * c->out.count - 1) * extent;
    c->copy = allocate((size_t)span);
    memcpy(c->copy, (const char *)c->out.data + first, (size_t)span);
    c->out.data = (char *)c->copy - first;
}

static void flip_sent(const fault *f, call *c)
{
    int partner = struck_partner(f, c, &c->out);
    if (partner < 0 || !block_bytes(&c->out))
        return;
    if (!c->copy && !c->in_place)
        copy_sent(c);
    flip_bit(&c->out, partner);
}

bool may_flip_received(void)
{
    for (int i = 0; i < fault_count; i++)
        if (faults[i].kind == FLIP_RECV)
            return true;
    return false;
}

void flip_received(call *c, const MPI_Status *status)
{
    if (c->in.with == NOBODY)
        return;
    if (c->class == P2P) {
        int cancelled;
        PMPI_Test_cancelled(status, &cancelled);
        if (cancelled)
            return;
        c->in.rank = status->MPI_SOURCE;
        PMPI_Get_count(status, c->in.type, &c->in.count);
    }
    for (const fault *f = faults; f < faults + fault_count; f++) {
        int partner = f->kind == FLIP_RECV ? struck_partner(f, c, &c->in) : -1;
        if (partner >= 0 && block_bytes(&c->in))
            flip_bit(&c->in, partner);
    }
}

static void hold_back(const fault *f, const call *c)
{
    double bytes = (double)block_bytes(&c->out) * (f->peer ? 1 : block_count(c, &c->out));
    double seconds = f->delay + (f->rate > 0 ? bytes / f->rate : 0);
    struct timespec left = {.tv_sec = (time_t)seconds};
    left.tv_nsec = (long)((seconds - (double)left.tv_sec) * 1e9);
    while (nanosleep(&left, &left) && errno == EINTR)
        continue;
}

static void drop(call *c)
{
    if (c->class == P2P)
        c->out.rank = MPI_PROC_NULL;
    else
        PMPI_Comm_set_attr(c->comm, stalled_key, NULL);
}

static void halt(const fault *f)
{
    if (f->kind == HANG)
        hang();
    if (f->parent && getppid() > 1)
        kill(getppid(), f->signal);
    kill(getpid(), f->signal);
}

static void commit(const fault *f, call *c)
{
    bool sends = c->out.with != NO_TRAFFIC;
    switch (f->kind) {
    case FLIP_SEND: flip_sent(f, c); break;
    case SLOW:
        if (sends && strikes(f, c, &c->out))
            hold_back(f, c);
        break;
    case DROP:
        if (sends && strikes(f, c, &c->out))
            drop(c);
        break;
    case HANG:
    case STOP:
    case CRASH:
        if (strikes(f, c, c->out.with == NOBODY ? &c->in : &c->out))
            halt(f);
        break;
    case FLIP_RECV:
    case HANG_INIT:
    case CRASH_LAST:
    case SHARE_CORE: break;
    }
}

/* To skip only the dropped collective would match the next one with the other ranks' last. */
static bool is_stalled(const call *c)
{
    void *value;
    int stalled = 0;
    if (c->class != P2P && c->out.with != NO_TRAFFIC)
        PMPI_Comm_get_attr(c->comm, stalled_key, &value, &stalled);
    return stalled;
}

bool begin_call(call *c)
{
    if (!fault_count)
        return true;
    PMPI_Comm_group(c->comm, &c->group);
    for (int i = 0; i < fault_count; i++)
        commit(&faults[i], c);
    if (!is_stalled(c))
        return true;
    if (!c->request)
        hang();
    PMPI_Group_free(&c->group);
    free(c->copy);
    PMPI_Irecv(NULL, 0, MPI_BYTE, 0, 0, silence, c->request);
    return false;
}
