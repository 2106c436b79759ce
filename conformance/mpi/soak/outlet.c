/* A launcher forwards output over the network that is under test. So records travel to the driver
 * in small pieces, each with a checksum, and final ones twice. */
#include "outlet.h"

#include "base/hash.h"
#include "report/soak_report.h"
#include "runner/hosts/roll_call.h"
#include "runner/launch/message.h"
#include "runner/launch/process.h"
#include "runner/rank/launcher.h"
#include "runner/rank/port_log.h"
#include "runner/report/report.h"
#include "verdict/records.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

#define PIECE 2048

static bool is_final(const json_t *records)
{
    return member_flag(summary_in(records), "final");
}

static json_int_t piece_checksum(json_int_t whole, json_int_t size, json_int_t at, const char *text)
{
    return (json_int_t)(hash_mix(hash_mix(hash_mix(whole) + size) + at) ^ hash_text(text));
}

static void send_to_driver(const json_t *records)
{
    char *text = json_dumps(records, JSON_COMPACT | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(12));
    const json_int_t size = (json_int_t)strlen(text), whole = (json_int_t)hash_bytes(text, size);
    for (int copy = 0; copy <= is_final(records); copy++)
        for (json_int_t at = 0; at < size; at += PIECE) {
            char piece[PIECE + 1];
            snprintf(piece, sizeof piece, "%.*s", PIECE, text + at);
            send_message(fileno(output()),
                         json_pack("{sI sI sI ss sI}", "whole", whole, "size", size, "at", at,
                                   "text", piece, "sum", piece_checksum(whole, size, at, piece)));
        }
    free(text);
}

static void show_progress(const run_options *o, const json_t *s)
{
    const long left =
        lround(fmax(o->duration - json_number_value(json_object_get(s, "seconds")), 0));
    fprintf(stderr,
            "%ld:%02ld:%02ld left: %lld of %lld pairs, %lld messages, %lld errors, %lld suspects\n",
            left / 3600, left / 60 % 60, left % 60, member_integer(s, "pairs_tested"),
            member_integer(s, "pairs"), member_integer(s, "messages"), member_integer(s, "errors"),
            member_integer(s, "suspect_count"));
}

int publish(const run_options *o, json_t *records)
{
    if (o->worker) {
        send_to_driver(records);
    } else {
        soak_write_files(records, &o->reports);
        if (is_final(records)) {
            soak_print(records);
            log_end(o);
        } else if (member_integer(summary_in(records), "rounds")) {
            show_progress(o, summary_in(records));
        }
        finish_output();
    }
    const int exit_status = soak_exit_status(records);
    json_decref(records);
    return exit_status;
}

/* ---- The driver ---- */

typedef struct inbox {
    const run_options *options;
    json_t *latest;
    json_t *answers;           /* Of the ranks, as they start. */
    json_int_t whole, missing; /* The text that is arriving, and how many of its bytes have not. */
    char *text;
} inbox;

/* Returns the records once their last piece has come. */
static json_t *take_piece(inbox *in, const json_t *message)
{
    const json_int_t whole = member_integer(message, "whole"), at = member_integer(message, "at");
    const json_int_t size = member_integer(message, "size");
    const char *piece = member_text(message, "text");
    const json_int_t length = (json_int_t)strlen(piece);
    if (member_integer(message, "sum") != piece_checksum(whole, size, at, piece) || at < 0 ||
        length > size - at)
        return NULL;
    if (!in->text || whole != in->whole) {
        free(in->text);
        *in = (inbox){in->options, in->latest, in->answers, whole, size, allocate(size + 1)};
    }
    if (in->text[at])
        return NULL;
    memcpy(in->text + at, piece, length);
    in->missing -= length;
    return in->missing ? NULL : json_loads(in->text, 0, NULL);
}

/* Only the driver knows what the launcher was given. */
static void note_hosts_left_out(const run_options *o, json_t *records)
{
    const int offered = hosts_on_offer(o->launcher);
    const int used = (int)json_array_size(json_object_get(json_array_get(records, 0), "hosts"));
    json_t *last = summary_in(records);
    if (!used || used >= offered)
        return;
    say(json_object_get(last, "notes"), "%d of the %d hosts on offer got no rank.", offered - used,
        offered);
    if (o->selection.rank_count && strcmp(member_text(last, "verdict"), "pass") == 0)
        json_object_set_new(last, "verdict", json_string("incomplete"));
}

static launch_news on_line(char *line, void *context)
{
    inbox *in = context;
    json_t *message = message_in_line(line);
    json_t *records = message && !is_final(in->latest) ? take_piece(in, message) : NULL;
    hear_answer(in->answers, message);
    if (records) {
        json_decref(in->latest);
        in->latest = records;
        note_hosts_left_out(in->options, records);
        publish(in->options, json_incref(records));
    } else if (!message && *line && !is_final(in->latest) && !interruption()) {
        report_output(line);
    }
    json_decref(message);
    /* A launcher may wait for ever for a host that has frozen. */
    return is_final(in->latest) && !member_flag(summary_in(in->latest), "finished")
               ? LAUNCH_IS_ENDING
               : LAUNCH_GOES_ON;
}

static json_t *why_unfinished(const inbox *in, int launched)
{
    if (interruption())
        return json_string(signal_words(interruption()));
    const selection *s = &in->options->selection;
    int ranks = s->rank_count ? *s->ranks : 0;
    const char *key;
    const json_t *answer;
    json_object_foreach (in->answers, key, answer)
        ranks = (int)larger(ranks, member_integer(answer, "rank") + 1);
    char *late = roll_call_result(in->answers, ranks);
    char *words = late ? format_text("a hang as MPI started: %s", late)
                       : format_text("the end of the launch, with status %d", launched);
    json_t *why = json_text(words);
    free(words);
    free(late);
    return why;
}

int drive_soak(const run_options *o)
{
    /* Open MPI then gives the supervisors a second to find out which host has died. */
    setenv("OMPI_MCA_odls_base_sigkill_timeout", "1", 0);
    inbox in = {o, records_before_start(o, NULL, NULL), json_object(), .text = NULL};
    const int ranks = o->selection.rank_count ? *o->selection.ranks : LAUNCHER_DECIDES;
    /* Longer than the gaps between checkpoints, since this is only for a launcher that hangs. */
    const double patience = 3 * o->timeout + 600;
    const int launched = launch(o, &(launch_request){ranks, "soak", patience, on_line, &in});
    if (!is_final(in.latest)) {
        json_object_update_new(summary_in(in.latest), json_pack("{sb so}", "final", true, "stopped",
                                                                why_unfinished(&in, launched)));
        publish(o, json_incref(in.latest));
    }
    json_decref(in.answers);
    const int judged = soak_exit_status(in.latest);
    json_decref(in.latest);
    free(in.text);
    if (interruption())
        return 128 + interruption();
    if (launched && !judged)
        die("the soak passed, but its launch then ended with status %d", launched);
    return judged;
}
