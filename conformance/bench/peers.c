#include "peers.h"

#include "base/value.h"
#include "bench.h"
#include "counts.h"
#include "runner/judge/bound.h"
#include "runner/rank/port_under_test.h"
#include "runner/rank/python.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

typedef struct peer {
    const char *name;
    const tensor_peer *table;
    const tensor_port *port;
    tensor_port_call call;
    conventions conventions;

    /* Of the present row. */
    const contest *row;
    void *job;
    bool has_job;
    tensor_peer_code code;
    char *fault; /* Why it is dropped, or null. */
} peer;

static peer peers[MOST_PEERS];
static int peer_count, dropped_rows;

void must(tensor_status status, const char *name)
{
    if (status)
        die("%s: %s", name, tensor_last_error());
}

const char *wrong_value(tensor_dtype dtype, int64_t index, uint64_t actual, uint64_t expected)
{
    enum { SIZE = 128 };
    char *text = scratch(SIZE);
    snprintf(text, SIZE, "gives %.9Lg for element %" PRId64 ", which should be %.9Lg",
             value_of(dtype, actual), index, value_of(dtype, expected));
    return text;
}

/* ---- Opening ---- */

void peers_enter_python(const run_options *o)
{
    bool in_python = false;
    for (int i = 0; i < o->peer_count; i++)
        in_python |= is_python_port(o->peers[i]);
    if (o->port.python && !in_python)
        die("--python needs a peer in Python: --vs torch or FILE.py");
    if (in_python && !load_from_python && !o->worker)
        become_python(o);
}

static void load_peer(peer *p)
{
    if (is_python_port(p->name)) {
        char *file = strcmp(p->name, "torch") == 0 ? python_file("tensor_conform/torch_peer.py")
                                                   : format_text("%s", p->name);
        const python_port *loaded = python_port_load(file);
        free(file);
        if (!loaded->peer)
            die("%s is not a peer: it defines no subclass of tensor_conform.peer.Peer", p->name);
        p->table = loaded->peer;
        p->port = &loaded->table;
        return;
    }
    const tensor_peer *(*entry)(void) =
        (const tensor_peer *(*)(void))dlsym(port_library(p->name), "tensor_peer_entry");
    if (!entry)
        die("%s is not a peer: it does not define tensor_peer_entry", p->name);
    p->table = entry();
    p->port = port_find(p->name);
}

static void open_peer(const run_options *o, peer *p, const char *name)
{
    static char message[TENSOR_MESSAGE_SIZE];
    *p = (peer){.name = name, .call.message = message};
    load_peer(p);
    tensor_port_info info = {.size = sizeof info};
    if (p->port->open(&p->call, port.index, o->port.options, o->port.option_count, &info,
                      &p->call.device))
        die("cannot open %s: %s", name, message);
    if ((info.flags ^ port.info->flags) & TENSOR_PORT_HOST_MEMORY)
        die("%s cannot reach the memory of %s", name, o->port.name);
    p->conventions = load_profile(p->table->profile ? p->table->profile : "none");
    p->conventions.of[LP_SIGN] = 0; /* Without absolute values it would do other work. */
}

void peers_open(const run_options *o)
{
    if (peer_count)
        return;
    for (int i = 0; i < o->peer_count; i++)
        if (strcmp(o->peers[i], "mpi") != 0)
            open_peer(o, &peers[peer_count++], o->peers[i]);
}

void peers_close(void)
{
    for (const peer *p = peers; p < peers + peer_count; p++)
        if (p->port->close)
            p->port->close(&p->call);
    peer_count = 0;
}

int peers_dropped_rows(void)
{
    return dropped_rows;
}

/* ---- The sides ---- */

static tensor_status complete(const contest *c)
{
    const tensor_status status = c->call(c->context);
    return status ? status : tensor_device_synchronize(port.device);
}

static void run_ours(void *context)
{
    const contest *c = context;
    must(complete(c), c->name);
}

static void run_floor(void *context)
{
    const contest *c = context;
    must(floor_run(&c->floor), c->name);
}

static void note(peer *p, tensor_status status)
{
    if (!status)
        return;
    p->fault = format_text("fails: %s", p->call.message);
    /* Said at once: if it has ruined the device, libtensor's next call ends the run. */
    fprintf(stderr, "%s: %s %s\n", p->row->name, p->name, p->fault);
}

static void run_peer(void *context)
{
    peer *p = context;
    if (!p->fault)
        note(p, p->table->run(&p->call, p->job));
}

/* ---- Checking ---- */

static void spoil(const contest *c)
{
    c->spoil(c->context);
    must(tensor_device_synchronize(port.device), c->name);
}

/* False if the port does not support the row. */
static bool check_ours(const contest *c)
{
    spoil(c);
    counts_start();
    const tensor_status status = complete(c);
    counts_stop();
    if (status == TENSOR_ERR_UNSUPPORTED)
        return false;
    must(status, c->name);
    const char *fault = c->check(c->context, &port.criteria, NULL);
    if (fault)
        die("%s: %s %s", c->name, port.choice.name, fault);
    return true;
}

/* Returns whether the peer has a job that gives the right result. */
static bool check_peer(peer *p, const contest *c)
{
    p->row = c;
    p->code = (tensor_peer_code){0};
    const tensor_status status = c->pool ? p->table->prepare(&p->call, c->pool, &p->job)
                                 : p->table->prepare_copy
                                     ? p->table->prepare_copy(&p->call, c->copy, &p->job)
                                     : TENSOR_ERR_UNSUPPORTED;
    p->has_job = !status;
    if (status != TENSOR_ERR_UNSUPPORTED)
        note(p, status);
    if (status)
        return false;
    spoil(c);
    run_peer(p);
    if (!p->fault && p->table->report)
        note(p, p->table->report(&p->call, p->job, &p->code));
    if (p->fault)
        return false;

    /* A peer may add up in the data's own type, as oneDNN does in a gradient of bf16, and PyTorch
     * in adaptive windows. */
    tensor_port_info info = numerics_of_the_rules;
    if (c->pool &&
        (c->pool->pass == TENSOR_PORT_BACKWARD || c->pool->window == TENSOR_WINDOW_ADAPTIVE))
        memcpy(info.accumulators, declared_dtypes, sizeof info.accumulators);
    const criteria by = {
        .info = &info, .edition = port.criteria.edition, .conventions = p->conventions};
    const char *fault = c->check(c->context, &by, &p->code);
    if (fault)
        p->fault = format_text("%s", fault);
    return !fault;
}

/* ---- Timing ---- */

static int side_of_peer(int place)
{
    return place ? SIDES + place - 1 : PEER;
}

static json_t *record_of(const contest *c, peer *const *timed, int count, const bench_cost *costs)
{
    json_t *all = json_object();
    const peer *fastest = NULL;
    double least = 0;
    for (int i = 0; i < count; i++) {
        const double us = costs[side_of_peer(i)].us;
        if (timed[i]->fault)
            continue;
        json_object_set_new_nocheck(all, timed[i]->name,
                                    json_pack("{sf so so}", "us", us, "implementation",
                                              json_text(timed[i]->code.implementation), "grade",
                                              json_text(timed[i]->code.grade)));
        if (!fastest || us < least) {
            fastest = timed[i];
            least = us;
        }
    }
    return json_pack("{ss sf so sf so so ss ss sI}", "name", c->name, "us", costs[OURS].us,
                     "peer_us", fastest ? json_real(least) : json_null(), "floor_us",
                     costs[FLOOR].us, "peer", fastest ? json_text(fastest->name) : json_null(),
                     "peers", all, "pass", c->pass, "kind", c->kind, "floor_bytes",
                     (json_int_t)floor_bytes(&c->floor));
}

/* Ends each peer's part in the row, and adds to its record those that were dropped. */
static void dismiss_peers(json_t *record)
{
    json_t *dropped = json_object();
    for (peer *p = peers; p < peers + peer_count; p++) {
        if (p->has_job)
            p->table->release(&p->call, p->job);
        if (p->fault)
            json_object_set_new_nocheck(dropped, p->name, json_text(p->fault));
        free(p->fault);
        p->fault = NULL;
    }
    if (json_object_size(dropped)) {
        json_object_set(record, "dropped", dropped);
        dropped_rows++;
    }
    json_decref(dropped);
}

void hold_contest(const run_options *o, contest *c)
{
    if (!check_ours(c))
        return;
    if (is_counting()) {
        bench_report(counts_record(c));
        return;
    }
    bench_row row = {
        .name = c->name, .sides = {[OURS].call = run_ours, [FLOOR].call = run_floor}, .context = c};
    peer *timed[MOST_PEERS];
    int count = 0;
    for (peer *p = peers; p < peers + peer_count; p++)
        if (check_peer(p, c)) {
            row.sides[side_of_peer(count)].call = run_peer;
            row.contexts[side_of_peer(count)] = p;
            timed[count++] = p;
        }
    must(floor_prepare(&c->floor, port.device), c->name);
    bench_cost costs[MOST_SIDES];
    time_row(o, &row, costs);
    json_t *record = record_of(c, timed, count, costs);
    dismiss_peers(record);
    bench_report(record);
    floor_release(&c->floor);
}
