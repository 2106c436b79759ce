/* The CPU port with a misdeed, to test that a run survives it. With `do=WHAT` it misbehaves in
 * average pooling, and in reductions of f64 on rank 1; with `at=open` or `at=close`, there;
 * and with `at=after_work`, as it closes after pooling. */
#include <fenv.h>
#include <locale.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <tensor/tensor.h>
#include <unistd.h>

static const char *deed = "", *place = "work";
static tensor_port table;
static bool has_worked, is_ruined;

static bool does(const char *what)
{
    return strcmp(deed, what) == 0;
}

/* Changes all that a process shares. */
static void unsettle(void)
{
    puts("a line of the port's");
    if (chdir("elsewhere") || !setlocale(LC_NUMERIC, "comma") || fesetround(FE_UPWARD) ||
        !freopen("/dev/null", "w", stdout))
        abort();
}

static bool is_unsettled(void)
{
    return access("../elsewhere", F_OK) == 0 && *localeconv()->decimal_point == ',' &&
           fegetround() == FE_UPWARD;
}

static tensor_status misbehave(const tensor_port_call *call, const char *here)
{
    if (strcmp(here, place) != 0)
        return TENSOR_OK;
    if (does("crash") || does("kill"))
        raise(does("kill") ? SIGKILL : SIGABRT);
    if (does("exit"))
        exit(0);
    if (does("vanish"))
        _exit(2);
    if (does("kill_supervisor"))
        kill(getppid(), SIGKILL);
    if (does("hang") || does("kill_supervisor")) {
        sigset_t all;
        sigfillset(&all);
        sigprocmask(SIG_BLOCK, &all, NULL);
        fclose(fopen("hanging", "w"));
        for (;;)
            pause();
    }
    if (does("wait"))
        for (fclose(fopen("waiting", "w")); access("go", F_OK);)
            usleep(10000);
    if (does("unsettle") && !is_unsettled())
        abort();
    if (does("burn_out")) {
        fclose(fopen("burnt_out", "w"));
        abort();
    }
    if (does("chatter"))
        printf("a line of the port's\nand half a line");
    is_ruined |= does("ruin");
    if (!does("complain") && !is_ruined)
        return TENSOR_OK;
    snprintf(call->message, TENSOR_MESSAGE_SIZE, "<b>&\"\033[31m\xff]]> %%s");
    return TENSOR_ERR_DEVICE;
}

static tensor_status open_device(const tensor_port_call *call, int32_t index,
                                 const tensor_option *options, int32_t option_count,
                                 tensor_port_info *info, void **device)
{
    for (int i = 0; i < option_count; i++)
        *(strcmp(options[i].key, "do") == 0 ? &deed : &place) = options[i].value;
    misbehave(call, "open");
    if (access("burnt_out", F_OK) == 0)
        return TENSOR_ERR_DEVICE;
    if (does("unsettle"))
        unsettle();
    const tensor_status status = tensor_port_cpu()->open(call, index, NULL, 0, info, device);
    if (does("declare")) {
        info->accumulators[TENSOR_F16] = TENSOR_F16;
        info->flags =
            (info->flags | TENSOR_PORT_FLUSHES_SUBNORMALS) & ~TENSOR_PORT_LIBRARY_COLLECTIVES;
    }
    return status;
}

static void close_device(const tensor_port_call *call)
{
    misbehave(call, "close");
    if (has_worked)
        misbehave(call, "after_work");
    if (tensor_port_cpu()->close)
        tensor_port_cpu()->close(call);
}

/* As on a GPU, a ruined device fails all later work of its process. */
static tensor_status synchronize(const tensor_port_call *call)
{
    return is_ruined ? misbehave(call, place) : TENSOR_OK;
}

static tensor_status pool(const tensor_port_call *call, const tensor_port_pool *request)
{
    const bool chosen = request->mode == TENSOR_POOL_AVG;
    has_worked = true;
    tensor_status status = chosen ? misbehave(call, "work") : TENSOR_OK;
    if (status || (chosen && does("nothing")))
        return status;
    static int averages, maxima, singles;
    averages += chosen;
    maxima += request->mode == TENSOR_POOL_MAX;
    singles += request->axes[TENSOR_MAX_SPATIAL - 1].output == 1;
    if (chosen && ((does("falter") && averages % 7 == 0) || (does("remember") && maxima) ||
                   (does("sulk") && singles) || (does("err_then_idle") && averages > 1)))
        return status;
    status = tensor_port_cpu()->pool(call, request);
    char *output = tensor_port_pointer(request->output.data);
    /* Each call spoils another element, going by a file that counts them. */
    FILE *count = chosen && does("wander") ? fopen("count", "a") : NULL;
    if (count) {
        putc('.', count);
        memset(output + ftell(count) % 3 * sizeof(float), 0, sizeof(float));
        fclose(count);
    }
    if (chosen && does("err_then_idle"))
        memset(output, 0, sizeof(float));
    if (chosen && (does("underrun") || does("scribble")))
        (does("scribble") ? (char *)tensor_port_pointer(request->input.data) + 1 : output)[-1] ^= 1;
    return status;
}

static tensor_status reduce(const tensor_port_call *call, const tensor_port_reduce *request)
{
    const char *rank = getenv(getenv("PMI_RANK") ? "PMI_RANK" : "OMPI_COMM_WORLD_RANK");
    const bool chosen = request->dtype == TENSOR_F64 && rank && strcmp(rank, "1") == 0;
    const tensor_status status = chosen ? misbehave(call, "work") : TENSOR_OK;
    return status ? status : tensor_port_cpu()->reduce(call, request);
}

const tensor_port *tensor_port_entry(void)
{
    table = *tensor_port_cpu();
    table.name = "rogue <i>";
    table.open = open_device;
    table.close = close_device;
    table.synchronize = synchronize;
    table.pool = pool;
    table.reduce = reduce;
    return &table;
}
