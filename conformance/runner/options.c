#include "options.h"

#include "base/util.h"

#include <errno.h>
#include <getopt.h>
#include <limits.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>

const char *const tier_names[TIER_COUNT] = {"smoke", "standard", "full"};

static const char *const command_names[] = {"list",   "run",    "bench", "probe",
                                            "export", "report", "diff",  "soak"};
#define COMMANDS "list, run, soak, probe, export, report, diff or bench"

enum {
    LIST = 1 << COMMAND_LIST,
    RUN = 1 << COMMAND_RUN,
    BENCH = 1 << COMMAND_BENCH,
    PROBE = 1 << COMMAND_PROBE,
    EXPORT = 1 << COMMAND_EXPORT,
    REPORT = 1 << COMMAND_REPORT,
    SOAK = 1 << COMMAND_SOAK,
    SELECTING = LIST | RUN | EXPORT,
    JUDGING = RUN | EXPORT,
    ON_A_PORT = RUN | PROBE | EXPORT | SOAK
};

typedef struct flag {
    const char *name, *argument;
    int commands;
    void (*set)(run_options *o, const struct flag *flag, char *value);
    size_t member;    /* For the setters that serve several flags. */
    const char *help; /* Null: not for users. */
} flag;

#define MEMBER(name) offsetof(run_options, name)

static void *member_of(run_options *o, const flag *f)
{
    return (char *)o + f->member;
}

static long long parse_integer(const flag *f, const char *text, long long least, long long most)
{
    char *end;
    errno = 0;
    const long long value = strtoll(text, &end, 10);
    if (errno || end == text || *end || value < least || value > most)
        die("--%s: \"%s\" is not a whole number from %lld to %lld", f->name, text, least, most);
    return value;
}

static void set_true(run_options *o, const flag *f, char *value)
{
    (void)value;
    *(bool *)member_of(o, f) = true;
}

static void set_text(run_options *o, const flag *f, char *value)
{
    if (!*value)
        die("--%s: the value is empty", f->name);
    *(const char **)member_of(o, f) = value;
}

static void set_count(run_options *o, const flag *f, char *value)
{
    *(int *)member_of(o, f) = (int)parse_integer(f, value, 1, INT_MAX);
}

static void set_device(run_options *o, const flag *f, char *value)
{
    o->port.device = (int)parse_integer(f, value, 0, INT_MAX);
}

static void add_word(run_options *o, const flag *f, char *value)
{
    add_pattern(member_of(o, f), value);
}

static void set_tier(run_options *o, const flag *f, char *value)
{
    const int found = find_word(value, tier_names, TIER_COUNT);
    if (found < 0)
        die("--%s: \"%s\" is not smoke, standard or full", f->name, value);
    o->selection.tier = found;
}

static void set_edition(run_options *o, const flag *f, char *value)
{
    const int found = find_word(value, edition_names, EDITION_COUNT);
    char known[64] = "";
    for (int i = 0; i < EDITION_COUNT; i++)
        append(known, sizeof known, " %s", edition_names[i]);
    if (found < 0)
        die("--%s: \"%s\" is not one of this suite's editions:%s", f->name, value, known);
    o->selection.edition = found;
    o->selection.pinned = true;
}

static void add_ranks(run_options *o, const flag *f, char *value)
{
    char *copy = format_text("%s", value), *rest = copy;
    for (const char *word; (word = strsep(&rest, ","));) {
        o->selection.ranks =
            reallocate(o->selection.ranks, (o->selection.rank_count + 1) * sizeof(int));
        o->selection.ranks[o->selection.rank_count++] = (int)parse_integer(f, word, 1, MAX_RANKS);
    }
    free(copy);
}

static void set_shard(run_options *o, const flag *f, char *value)
{
    char *copy = format_text("%s", value), *total = copy;
    strsep(&total, "/");
    if (!total)
        die("--%s: \"%s\" is not I/N, such as 1/4", f->name, value);
    o->selection.shards = (int)parse_integer(f, total, 1, INT_MAX);
    o->selection.shard = (int)parse_integer(f, copy, 1, o->selection.shards);
    free(copy);
}

static void set_shuffle(run_options *o, const flag *f, char *value)
{
    o->selection.shuffle = true;
    o->selection.shuffle_seed = parse_integer(f, value, 0, LLONG_MAX);
}

static void set_random(run_options *o, const flag *f, char *value)
{
    o->selection.random = (int)parse_integer(f, value, 1, MAX_RANDOM);
}

static void set_seed(run_options *o, const flag *f, char *value)
{
    o->selection.seeded = true;
    o->selection.seed = parse_integer(f, value, 0, LLONG_MAX);
}

static void set_max_bytes(run_options *o, const flag *f, char *value)
{
    static const char *const units[] = {"", "B", "K", "KiB", "M", "MiB", "G", "GiB"};
    char *end;
    errno = 0;
    const long long number = strtoll(value, &end, 10);
    const int unit = find_word(end + strspn(end, " "), units, COUNT(units));
    if (errno || number < 1 || unit < 0 || number > LLONG_MAX >> unit / 2 * 10)
        die("--%s: \"%s\" is not a whole number of bytes above 0, such as 65536, 64K, 16M or 1G",
            f->name, value);
    o->selection.max_bytes = number << unit / 2 * 10;
}

static void set_seconds(run_options *o, const flag *f, char *value)
{
    char *end;
    const double seconds = *(double *)member_of(o, f) = strtod(value, &end);
    if (*end || !(seconds > 0 && seconds <= 1e6))
        die("--%s: \"%s\" is not a number of seconds above 0, up to 1000000", f->name, value);
}

static void set_duration(run_options *o, const flag *f, char *value)
{
    static const char *const units[] = {"", "s", "m", "min", "h"};
    static const double seconds[] = {1, 1, 60, 60, 3600};
    char *end;
    const double number = strtod(value, &end);
    const int unit = find_word(end + strspn(end, " "), units, COUNT(units));
    o->duration = unit < 0 ? 0 : number * seconds[unit];
    if (!(o->duration > 0 && o->duration <= 1000 * 3600))
        die("--%s: \"%s\" is not a time above 0 and up to 1000h, such as 90s, 10m or 2h", f->name,
            value);
}

static void set_min_bandwidth(run_options *o, const flag *f, char *value)
{
    char *end;
    o->min_bandwidth = strtod(value, &end);
    end += strspn(end, " ");
    if ((*end && strcmp(end, "GB/s") != 0) || !(o->min_bandwidth > 0 && o->min_bandwidth <= 1e6))
        die("--%s: \"%s\" is not a number of GB/s above 0, such as 12.5 for 100 Gbit/s", f->name,
            value);
}

static void add_port_option(run_options *o, const flag *f, char *value)
{
    const char *sign = strchr(value, '=');
    if (!sign || sign == value)
        die("--%s: \"%s\" is not KEY=VALUE", f->name, value);
    o->port.options =
        reallocate(o->port.options, (o->port.option_count + 1) * sizeof(tensor_option));
    o->port.options[o->port.option_count++] =
        (tensor_option){format_text("%.*s", (int)(sign - value), value), sign + 1};
}

bool has_peer(const run_options *o, const char *name)
{
    for (int i = 0; i < o->peer_count; i++)
        if (strcmp(o->peers[i], name) == 0)
            return true;
    return false;
}

static void set_peers(run_options *o, const flag *f, char *value)
{
    o->peer_count = 0;
    char *rest = format_text("%s", value);
    for (const char *name; (name = strsep(&rest, ","));) {
        if (!*name || has_peer(o, name) || o->peer_count == MOST_PEERS)
            die("--%s: \"%s\" is not a list of 1 to %d different names, such as onednn,torch",
                f->name, value, MOST_PEERS);
        o->peers[o->peer_count++] = name;
    }
}

static const flag flags[] = {
    {"tier", "TIER", SELECTING, set_tier, 0, "smoke, standard (the default) or full"},
    {"edition", "RELEASE", SELECTING, set_edition, 0,
     "the cases and rules of that release, such as 1.0"},
    {"ranks", "1,2,5", SELECTING | PROBE | BENCH | SOAK, add_ranks, 0,
     "rank counts, in place of the tier's"},
    {"cases", "FILE", SELECTING, set_text, MEMBER(selection.cases),
     "your own cases, not the built-in ones"},
    {"random", "N", SELECTING | BENCH, set_random, 0,
     "draw N new cases, and shrink those that fail; bench: N rows"},
    {"seed", "S", SELECTING | BENCH, set_seed, 0, "for --random, and for drawn rows (default: 0)"},
    {"shard", "I/N", SELECTING, set_shard, 0, "part I of N, counting from 1"},
    {"shuffle", "SEED", SELECTING, set_shuffle, 0, "another order within each rank count"},
    {"max-bytes", "N", SELECTING | SOAK | BENCH, set_max_bytes, 0,
     "leave out cases with a larger tensor; K, M or G may follow"},
    {"exclude", "PATTERN", SELECTING | BENCH, add_word, MEMBER(selection.excluded),
     "leave out these cases"},
    {"first", "NAME", SELECTING, set_text, MEMBER(selection.first),
     "only this case, and those after it at its rank count"},
    {"last", "NAME", SELECTING, set_text, MEMBER(selection.last),
     "only this case, and those before it at its rank count"},
    {"faults", NULL, LIST, set_true, MEMBER(faults), "list: the reference port's faults"},
    {"port", "NAME|FILE", ON_A_PORT | BENCH, set_text, MEMBER(port.name),
     "cpu (the default), torch, onnxruntime, mpi, FILE.so, FILE.py"},
    {"port-option", "KEY=VALUE", ON_A_PORT | BENCH, add_port_option, 0, "passed to the port"},
    {"python", "PATH", ON_A_PORT | BENCH, set_text, MEMBER(port.python),
     "for a port or peer in Python (default: python3)"},
    {"log", "FILE", ON_A_PORT, set_text, MEMBER(port.log), "for what the port prints"},
    {"profile", "NAME|FILE", JUDGING, set_text, MEMBER(port.profile),
     "conventions: pytorch, onnx, tosa, mpi, nccl, none, or a file"},
    {"device", "N", ON_A_PORT | BENCH, set_device, 0, "default: local rank modulo device count"},
    {"launcher", "COMMAND", ON_A_PORT | BENCH, set_text, MEMBER(launcher),
     "in place of mpirun; -n P is appended"},
    {"placement", "HOSTS", RUN, set_text, MEMBER(placement),
     "the host of each rank of a case, such as n3:2,n1"},
    {"exact", NULL, JUDGING, set_true, MEMBER(exact), "demand the reference order's bits"},
    {"expect", "FILE", RUN, set_text, MEMBER(expect), "known failures, by pattern or by diagnosis"},
    {"require", "PATTERN", RUN, add_word, MEMBER(required), "these may not be unsupported"},
    {"timeout", "SECONDS", ON_A_PORT, set_seconds, MEMBER(timeout),
     "for each case (default: 60); soak: of silence (default: 15)"},
    {"repeat", "N", RUN, set_count, MEMBER(repeat), "run each case N times"},
    {"fail-fast", NULL, RUN, set_true, MEMBER(fail_fast), "stop at the first failure"},
    {"rerun-for", "SECONDS", RUN, set_seconds, MEMBER(rerun_for),
     "the time for running failures again, alone"},
    {"no-rerun", NULL, RUN, set_true, MEMBER(no_rerun),
     "do not run failures again, alone or to shrink them"},
    {"in-process", NULL, RUN, set_true, MEMBER(in_process),
     "for a debugger: start no other process"},
    {"resume", NULL, RUN, set_true, MEMBER(resume), "continue the run in the --json file"},
    {"json", "FILE", RUN | REPORT | BENCH | SOAK, set_text, MEMBER(reports.json),
     "write JSON Lines"},
    {"junit", "FILE", RUN | REPORT, set_text, MEMBER(reports.junit), "write JUnit XML"},
    {"html", "FILE", RUN | REPORT | SOAK, set_text, MEMBER(reports.html), "write one HTML page"},
    {"duration", "TIME", SOAK, set_duration, 0, "soak: such as 90s, 10m or 2h (default: 1m)"},
    {"min-bandwidth", "GB/S", SOAK, set_min_bandwidth, 0, "soak: name each link that is slower"},
    {"to", "DIRECTORY", EXPORT, set_text, MEMBER(to), "export: where the files go"},
    {"vs", "NAME,...", BENCH, set_peers, 0, "the peers: onednn, torch, cudnn or mpi"},
    {"summary", "FILE", BENCH, set_text, MEMBER(summary), "write the summary as JSON Lines"},
    {"batch", "N", BENCH, set_count, MEMBER(batch), "the batch size of the pooling rows"},
    {"quick", NULL, BENCH, set_true, MEMBER(quick), "few repetitions, for a rough figure"},
    {"rounds", "N", BENCH, set_count, MEMBER(rounds), "samples of each time (default: 21)"},
    {"link", "NAME", BENCH, set_text, MEMBER(link), "count the bytes on this network interface"},
    {"worker", "SHARE", ON_A_PORT | BENCH, set_text, MEMBER(worker), NULL},
};

static _Noreturn void show_help(void)
{
    puts("usage: tensor-conform list   [PATTERN...] [OPTION...]  print case names\n"
         "       tensor-conform run    [PATTERN...] [OPTION...]  run cases and judge them\n"
         "       tensor-conform soak   [OPTION...]               name a cluster's bad hosts and "
         "links\n"
         "       tensor-conform probe  [OPTION...]               print a port's conventions\n"
         "       tensor-conform export PATTERN... --to DIRECTORY write case files and scripts\n"
         "       tensor-conform report FILE.jsonl... [OPTION...] merge and render stored runs\n"
         "       tensor-conform diff   OLD.jsonl NEW.jsonl       list what has changed\n"
         "       tensor-conform bench  [PATTERN...] [OPTION...]  time the library against a peer\n"
         "\nA pattern matches names as the shell matches files, such as 'pool.max.*'.\n");
    for (const flag *f = flags; f < flags + COUNT(flags); f++) {
        char usage[32];
        snprintf(usage, sizeof usage, "--%s %s", f->name, f->argument ? f->argument : "");
        if (f->help)
            printf("  %-24s %s%s\n", usage, f->commands == BENCH ? "bench: " : "", f->help);
    }
    puts("\nExit status: 0 passed; 1 failures; 2 bad usage, bad files, or nothing ran.");
    exit_now(0);
}

static void parse_flags(run_options *o, int argc, char **argv)
{
    struct option table[COUNT(flags) + 2] = {[COUNT(flags)] = {"help", no_argument, NULL, 'h'}};
    /* Distinct values make an ambiguous abbreviation an error. */
    const int first = 256;
    for (int i = 0; i < COUNT(flags); i++)
        table[i] = (struct option){flags[i].name, flags[i].argument != NULL, NULL, first + i};

    for (int found; (found = getopt_long(argc, argv, "-:h", table, NULL)) != -1;) {
        if (found == 'h')
            show_help();
        if (found == ':' || found == '?')
            die("%s %s; see tensor-conform --help", argv[optind - 1],
                found == ':' ? "needs a value" : "is not an option");
        if (found < first) {
            add_pattern(&o->selection.patterns, optarg);
            continue;
        }
        const flag *f = &flags[found - first];
        if (!(f->commands & 1 << o->command))
            die("--%s does not apply to %s", f->name, argv[0]);
        f->set(o, f, optarg);
    }
    for (; optind < argc; optind++)
        add_pattern(&o->selection.patterns, argv[optind]);
}

static void parse_command(run_options *o, int argc, char **argv)
{
    if (argc < 2)
        die("give a command: " COMMANDS "; see tensor-conform --help");
    if (strcmp(argv[1], "--help") == 0 || strcmp(argv[1], "-h") == 0)
        show_help();
    if (strcmp(argv[1], "--version") == 0) {
        puts("tensor-conform " PACKAGE_VERSION);
        exit_now(0);
    }
    const int found = find_word(argv[1], command_names, COUNT(command_names));
    if (found < 0)
        die("\"%s\" is not " COMMANDS "; see tensor-conform --help", argv[1]);
    o->command = found;
    o->argc = argc;
    o->argv = argv;
    parse_flags(o, argc - 1, argv + 1);
    if (o->selection.random && o->selection.cases)
        die("--random and --cases each replace the built-in cases; give one of them");
    if (o->command == COMMAND_BENCH && !o->selection.patterns.count &&
        (o->selection.seeded || o->selection.random))
        add_pattern(&o->selection.patterns, "drawn.*");
    if (o->selection.seeded && !o->selection.random && o->command != COMMAND_BENCH)
        die("--seed needs --random N; the seed of another order goes with --shuffle");
    if (o->resume && !o->reports.json)
        die("--resume needs --json FILE, the run to continue");
    const int words = o->selection.patterns.count;
    if ((o->command == COMMAND_PROBE || o->command == COMMAND_SOAK) && words)
        die("%s takes no pattern, and was given \"%s\"", argv[1], *o->selection.patterns.words);
    if (o->command == COMMAND_EXPORT && (!words || !o->to))
        die("export needs a pattern, such as a case's name, and --to DIRECTORY");
    if (o->command == COMMAND_REPORT && !words)
        die("report needs one or more files that --json has written");
    if (o->command == COMMAND_DIFF && words != 2)
        die("diff needs two files that --json has written: the old run, and the new one");
}

static void check_soak(const run_options *o)
{
    const selection *s = &o->selection;
    if (s->rank_count > 1 || (s->rank_count && *s->ranks < 2))
        die("--ranks: soak takes one rank count, of at least 2");
    if (s->max_bytes && s->max_bytes < 1024)
        die("--max-bytes: soak needs at least 1K");
    if (o->timeout > 0 && o->timeout < 1)
        die("--timeout: soak needs at least 1 second, or it would name healthy hosts");
}

run_options parse_options(int argc, char **argv)
{
    run_options o = {
        .selection = {.edition = NEWEST_EDITION, .tier = TIER_STANDARD, .shard = 1, .shards = 1},
        .port = {.device = -1},
        .duration = DEFAULT_DURATION,
        .repeat = 1};
    parse_command(&o, argc, argv);
    const bool soaks = o.command == COMMAND_SOAK;
    if (soaks)
        check_soak(&o);
    o.port.name = o.port.name ? o.port.name : soaks ? "mpi" : "cpu";
    o.timeout = o.timeout > 0 ? o.timeout : soaks ? DEFAULT_SILENCE : DEFAULT_TIMEOUT;
    return o;
}
