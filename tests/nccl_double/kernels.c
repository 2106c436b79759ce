/* A kernel downloads its inputs, trades them with the other ranks, and uploads its outputs. It
 * advances whenever the process asks CUDA or the double how things stand. */
#include "double.h"

#include <stdlib.h>
#include <string.h>

/* What one call sends to one rank, or receives from it. It may be empty, and then only meets it. */
typedef struct transfer {
    const call *call;
    mailbox *mailbox;
    bool sends, awaits_taking, done;
    const char *from; /* On the device. */
    char *data;
    size_t bytes, moved;
} transfer;

struct kernel {
    nccl_comm *comm;
    call *calls;
    transfer *transfers; /* A collective has a send and then a receive for each rank. */
    int call_count, transfer_count;
    long number;
    cudaEvent_t earlier_work; /* Null once the kernel has begun. */
    TAILQ_ENTRY(kernel) link;
};

static TAILQ_HEAD(, kernel) launched = TAILQ_HEAD_INITIALIZER(launched);

static size_t block_bytes(const call *c)
{
    return c->signature.count * size_of(c->signature.type);
}

static size_t bytes_between(const call *c, int from, int to)
{
    const signature *s = &c->signature;
    return (s->kind == BROADCAST && from != s->root) || (s->kind == REDUCE && to != s->root)
               ? 0
               : block_bytes(c);
}

static void add_transfer(kernel *k, const call *c, bool sends, int peer)
{
    const int from = sends ? k->comm->rank : peer, to = sends ? peer : k->comm->rank;
    const size_t bytes = bytes_between(c, from, to);
    const bool splits = c->signature.kind == REDUCE_SCATTER;
    k->transfers[k->transfer_count++] = (transfer){c,
                                                   mailbox_of(k->comm, from, to),
                                                   sends,
                                                   .from = splits ? c->in + to * bytes : c->in,
                                                   .data = obtain(bytes),
                                                   .bytes = bytes};
}

kernel *kernel_new(call *calls, int count)
{
    kernel *k = obtain(sizeof *k);
    *k = (kernel){calls->comm, calls, obtain(sizeof(transfer) * 2 * count * calls->comm->ranks),
                  .call_count = count};
    for (const call *c = calls; c < calls + count; c++) {
        if (c->peer >= 0)
            add_transfer(k, c, c->signature.kind == SEND, c->peer);
        for (int i = 0; c->peer < 0 && i < 2 * k->comm->ranks; i++)
            add_transfer(k, c, i % 2 == 0, i / 2);
    }
    return k;
}

void kernel_free(kernel *k)
{
    for (int i = 0; i < k->transfer_count; i++)
        free(k->transfers[i].data);
    if (k->earlier_work)
        cudaEventDestroy(k->earlier_work);
    free(k->transfers);
    free(k->calls);
    free(k);
}

bool kernel_launch(kernel *k)
{
    static long count;
    const transfer *const end = k->transfers + k->transfer_count;
    for (const transfer *t = k->transfers; t < end; t++)
        *(t->sends ? &t->mailbox->sender_came : &t->mailbox->receiver_came) = true;
    for (const transfer *t = k->transfers; t < end; t++)
        if (!t->mailbox->sender_came || !t->mailbox->receiver_came)
            return false;
    int previous;
    if (cudaGetDevice(&previous) || cudaSetDevice(k->comm->gpu) ||
        cudaEventCreateWithFlags(&k->earlier_work, cudaEventDisableTiming) ||
        __real_cudaEventRecord(k->earlier_work, k->calls->stream) || cudaSetDevice(previous))
        abort();
    k->number = ++count;
    TAILQ_INSERT_TAIL(&launched, k, link);
    return true;
}

/* ---- Running ---- */

static void copy(kernel *k, void *to, const void *from, size_t bytes, enum cudaMemcpyKind kind)
{
    if (bytes && copy_now(k->comm->gpu, to, from, bytes, kind))
        k->comm->state = refuse(NCCL_INVALID_ARGUMENT, "a buffer is not in the GPU's memory");
}

static void move(kernel *k, transfer *t)
{
    mailbox *m = t->mailbox;
    signature own = t->call->signature;
    own.kind = own.kind == RECV ? SEND : own.kind;
    const size_t left = t->bytes - t->moved, bytes = left < CHUNK_BYTES ? left : CHUNK_BYTES;
    if (m->full == t->sends)
        return;
    if (t->awaits_taking) {
        t->done = true;
    } else if (t->sends) {
        m->signature = own;
        memcpy(m->data, t->data + t->moved, bytes);
        t->moved += bytes;
        t->awaits_taking = bytes == left;
        m->full = true;
    } else if (memcmp(&m->signature, &own, sizeof own) != 0) {
        k->comm->state = refuse(NCCL_INVALID_USAGE, "the ranks' calls do not match");
    } else {
        memcpy(t->data + t->moved, m->data, bytes);
        t->moved += bytes;
        t->done = bytes == left;
        m->full = false;
    }
}

/* The transfers in one direction between two ranks go in order. The others are independent. */
static bool trade(kernel *k)
{
    bool all_done = true, is_busy[2][MOST_RANKS * MOST_RANKS] = {{false}};
    for (transfer *t = k->transfers; t < k->transfers + k->transfer_count; t++) {
        bool *busy = &is_busy[t->sends][t->mailbox - k->comm->shared->mailboxes];
        if (!t->done && !*busy)
            move(k, t);
        *busy |= !t->done;
        all_done &= t->done;
    }
    return all_done;
}

/* `t` is the first of the collective's transfers. */
static void write_collective(kernel *k, const call *c, const transfer *t)
{
    const signature *s = &c->signature;
    const int ranks = k->comm->ranks;
    const size_t bytes = block_bytes(c);
    char *inputs[MOST_RANKS];
    for (int rank = 0; rank < ranks; rank++)
        inputs[rank] = t[2 * rank + 1].data;
    if (s->kind == BROADCAST) {
        copy(k, c->out, inputs[s->root], bytes, cudaMemcpyHostToDevice);
    } else if (s->kind == ALL_GATHER) {
        for (int rank = 0; rank < ranks; rank++)
            copy(k, c->out + rank * bytes, inputs[rank], bytes, cudaMemcpyHostToDevice);
    } else if (s->kind != REDUCE || k->comm->rank == s->root) {
        char *result = obtain(bytes);
        reduce(s, ranks, s->kind == ALL_REDUCE ? 0 : k->comm->rank, inputs, result);
        copy(k, c->out, result, bytes, cudaMemcpyHostToDevice);
        free(result);
    }
}

static void write_outputs(kernel *k)
{
    const transfer *t = k->transfers;
    for (const call *c = k->calls; c < k->calls + k->call_count; c++) {
        if (c->signature.kind == RECV)
            copy(k, c->out, t->data, t->bytes, cudaMemcpyHostToDevice);
        if (c->peer < 0)
            write_collective(k, c, t);
        t += c->peer < 0 ? 2 * k->comm->ranks : 1;
    }
}

static bool has_begun(kernel *k)
{
    if (!k->earlier_work)
        return true;
    if (__real_cudaEventQuery(k->earlier_work))
        return false;
    cudaEventDestroy(k->earlier_work);
    k->earlier_work = NULL;
    meet_fault(k->comm, "kernel");
    for (const transfer *t = k->transfers; t < k->transfers + k->transfer_count; t++)
        if (t->sends)
            copy(k, t->data, t->from, t->bytes, cudaMemcpyDeviceToHost);
    return true;
}

/* As in NCCL, a kernel that has met an error never ends. */
static bool is_stuck(const kernel *k)
{
    return k->comm->stalls || (k->comm->state && k->comm->state != NCCL_IN_PROGRESS);
}

void run_kernels(void)
{
    kernel *k = TAILQ_FIRST(&launched);
    if (!k || !has_begun(k) || is_stuck(k) || !trade(k))
        return;
    write_outputs(k);
    if (is_stuck(k))
        return;
    TAILQ_REMOVE(&launched, k, link);
    kernel_free(k);
}

bool drop_kernels(const nccl_comm *comm)
{
    bool any = false;
    for (kernel *k = TAILQ_FIRST(&launched), *next; k; k = next) {
        next = TAILQ_NEXT(k, link);
        if (k->comm == comm) {
            TAILQ_REMOVE(&launched, k, link);
            kernel_free(k);
            any = true;
        }
    }
    return any;
}

long last_kernel_on(cudaStream_t stream)
{
    long number = 0;
    for (const kernel *k = TAILQ_FIRST(&launched); k; k = TAILQ_NEXT(k, link))
        number = k->calls->stream == stream ? k->number : number;
    return number;
}

bool kernel_has_ended(long number)
{
    return TAILQ_EMPTY(&launched) || TAILQ_FIRST(&launched)->number > number;
}
