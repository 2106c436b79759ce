#include "ward.h"

#include "base/hash.h"
#include "network.h"
#include "outlet.h"
#include "rank/board.h"
#include "rank/rounds.h"
#include "runner/launch/message.h"
#include "runner/rank/supervisor.h"
#include "runner/rank/world.h"
#include "runner/report/report.h"
#include "verdict/records.h"

#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/signalfd.h>
#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#define TICK_MILLISECONDS 50
/* A rank that blocks in a call is alive if it spins. A thread that only wakes now and then uses
 * less than this share of a core. */
#define SPINNING 0.01

static pid_t child;
static double died_at, alive_at;

static layout layout_of_cards(const card *cards, int ranks)
{
    const char **names = allocate(ranks * sizeof *names);
    for (int rank = 0; rank < ranks; rank++)
        names[rank] = cards[rank].host;
    const layout r = layout_of_names(names, ranks);
    free(names);
    if (r.host_count > MOST_HOSTS)
        die("soak takes up to %d hosts, and was given %d", MOST_HOSTS, r.host_count);
    return r;
}

/* ---- In the rank ---- */

static void note_error(const char *cause)
{
    snprintf(board->error, sizeof board->error, "%s", cause);
    board->has_error = true;
}

/* A launcher signals both processes. If the rank ended at that, its peers would crash and be named.
 */
static void leave_signals_to_the_supervisor(void)
{
    for (int number = 1; number < NSIG; number++)
        if (is_ending_signal(number))
            signal(number, SIG_IGN);
}

static _Noreturn void be_the_rank(const run_options *o, int socket, int cards_file)
{
    leave_signals_to_the_supervisor();
    last_words = note_error;
    world_join(false, false);
    if (world_size() == 1)
        die("soak needs at least two ranks, and has one");
    if (o->selection.rank_count && *o->selection.ranks != world_size())
        die("--ranks asks for %d ranks, and the world has %d", *o->selection.ranks, world_size());
    card *cards = network_exchange_cards();
    layout r = layout_of_cards(cards, world_size());
    const int place[] = {world_rank(), world_size()};
    const ssize_t bytes = (ssize_t)(r.size * sizeof *cards);
    if (write(cards_file, cards, bytes) != bytes || write(socket, place, sizeof place) < 0)
        die("cannot reach this rank's supervisor: %s", strerror(errno));
    obey_orders(o, &r, hash_bytes(cards->key, sizeof cards->key), socket);
    layout_free(&r);
    free(cards);
    world_leave();
    exit(0);
}

/* ---- In the supervisor ---- */

static bool take_signals(ward *w)
{
    bool is_news = false;
    for (struct signalfd_siginfo info; read(w->signals, &info, sizeof info) == sizeof info;) {
        if (info.ssi_signo != SIGCHLD && !w->status.signal) {
            w->status.signal = (int)info.ssi_signo;
            is_news = true;
        }
        int child_status;
        if (child && waitpid(child, &child_status, WNOHANG) == child) {
            status *s = &w->status;
            child = 0;
            is_news = true;
            if (s->order.kind == ROUND_CLOSE && child_status == 0) {
                s->done = true;
                continue;
            }
            died_at = seconds_now();
            s->gave_up = board->has_error;
            describe_wait_status(s->death, sizeof s->death, child_status);
            if (s->gave_up)
                snprintf(s->death, sizeof s->death, "gave up: %.100s", board->error);
        }
    }
    return is_news;
}

static void take_pulse(void)
{
    static unsigned pulse;
    static double read_at, used;
    const double now = seconds_awake();
    clockid_t clock;
    struct timespec t;
    if (now - read_at < 0.25 || !child || clock_getcpuclockid(child, &clock) ||
        clock_gettime(clock, &t))
        return;
    const double total = (double)t.tv_sec + 1e-9 * (double)t.tv_nsec;
    if (pulse != board->pulse || (board->is_blocked && total - used > SPINNING * (now - read_at)))
        alive_at = now;
    pulse = board->pulse;
    read_at = now;
    used = total;
}

bool ward_look(ward *w)
{
    char byte;
    const bool is_done = recv(w->socket, &byte, 1, MSG_DONTWAIT) == 1;
    w->status.done |= is_done;
    take_pulse();
    return take_signals(w) || is_done;
}

const status *ward_status(ward *w)
{
    status *s = &w->status;
    s->result = board->result;
    s->calls = board->calls;
    s->is_blocked = board->is_blocked;
    s->still_for = (float)(seconds_awake() - alive_at);
    s->dead_for = *s->death ? (float)(seconds_now() - died_at) : 0;
    return s;
}

const char *ward_transport(void)
{
    return board->transport;
}

void ward_give(ward *w, const order *o)
{
    if (o->round == w->status.order.round && o->gives_up)
        board->must_give_up = true;
    if (o->round <= w->status.order.round)
        return;
    board->must_give_up = false;
    w->status.order = *o;
    w->status.done = is_last(o) || !takes_part(&w->layout, w->rank, o);
    if (!is_last(o))
        board->result = (result){.origin = NOBODY};
    if (!w->status.done)
        send(w->socket, o, sizeof *o, MSG_NOSIGNAL);
}

void ward_end(int exit_status)
{
    if (child && kill(child, SIGKILL) == 0)
        waitpid(child, NULL, 0);
    exit_now(exit_status);
}

static void wait_for_news(const ward *w, int also)
{
    poll((struct pollfd[]){{w->signals, POLLIN, 0}, {also, POLLIN, 0}}, 2, TICK_MILLISECONDS);
}

/* The driver has its own account of a launch that ends early. */
static _Noreturn void fail_to_start(const ward *w, const run_options *o, const char *why)
{
    if (is_first_task() && !o->worker)
        publish(o, records_before_start(o, why, NULL));
    ward_end(w->status.signal ? 128 + w->status.signal : EXIT_TROUBLE);
}

static _Noreturn void end_before_start(const ward *w, const run_options *o)
{
    const status *s = &w->status;
    if (s->signal)
        fail_to_start(w, o, signal_words(s->signal));
    char *why = format_text("rank %d on %s, which %s", task_rank(), world_host(0), s->death);
    if (!s->gave_up) {
        check_failed_start();
        fputs("tensor-conform: as MPI started, the soak was stopped by ", stderr);
        report_output(why);
    }
    fail_to_start(w, o, why);
}

/* Every rank's time runs out at once. One that is stuck speaks first, and the launcher then ends
 * the others. */
static _Noreturn void hang_before_start(ward *w, const run_options *o)
{
    const char *obstacle = start_obstacle(child);
    if (obstacle) {
        char *why = format_text("rank %d, which %s and has not started MPI", task_rank(), obstacle);
        ward_end(publish(o, records_before_start(o, why, world_host(0))));
    }
    if (o->worker)
        answer_roll_call(IN_MPI_INIT);
    for (const double end = seconds_now() + SECONDS_FOR_THE_CULPRIT * (is_first_task() ? 1 : 2);
         seconds_now() < end; wait_for_news(w, -1))
        if (take_signals(w))
            ward_end(EXIT_TROUBLE);
    fail_to_start(w, o, "a hang as MPI started: " START_UNEXPLAINED);
}

static void await_world(ward *w, const run_options *o, int cards_file)
{
    int place[2];
    const double deadline = seconds_awake() + setup_seconds(o);
    while (recv(w->socket, place, sizeof place, MSG_DONTWAIT) != sizeof place) {
        if (take_signals(w))
            end_before_start(w, o);
        if (seconds_awake() > deadline)
            hang_before_start(w, o);
        wait_for_news(w, w->socket);
    }
    const card *cards = mmap(NULL, place[1] * sizeof *cards, PROT_READ, MAP_SHARED, cards_file, 0);
    if (cards == MAP_FAILED)
        die("cannot share memory with a rank: %s", strerror(errno));
    w->rank = place[0];
    w->layout = layout_of_cards(cards, place[1]);
    network_join(cards, place[1], w->rank);
    alive_at = seconds_awake();
}

ward *ward_start(const run_options *o)
{
    static ward w;
    int ends[2];
    const int cards_file = memfd_create("cards", MFD_CLOEXEC);
    board = mmap(NULL, sizeof *board, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
    if (cards_file < 0 || board == MAP_FAILED ||
        socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends))
        die("cannot share memory with a rank: %s", strerror(errno));
    if (o->worker)
        answer_roll_call(NOT_STARTING);
    w.udp = network_open();
    /* The supervisor keeps both ends open, so that a dead rank's does not wake it for ever. */
    w.socket = ends[0];
    sigset_t signals;
    child = fork_supervised(&signals);
    if (child == 0)
        be_the_rank(o, ends[1], cards_file);
    w.signals = signalfd(-1, &signals, SFD_NONBLOCK | SFD_CLOEXEC);
    if (w.signals < 0)
        die("cannot wait for signals: %s", strerror(errno));
    await_world(&w, o, cards_file);
    return &w;
}
