#include "gauge.h"

#include <math.h>
#include <string.h>

#define SPELL_SECONDS 0.5
#define LATEST_SPELLS 3

static float best_of_latest(const gauge *g, int spells)
{
    float best = 0;
    for (int i = 0; i < spells; i++)
        best = fmaxf(best, g->recent[i]);
    return best;
}

static float mean_log(const gauge *g)
{
    return g->mean_log + (logf(g->recent[0]) - g->mean_log) / (float)g->spells;
}

static float worst_window(const gauge *g, int shorter_by)
{
    const int length = WINDOW - shorter_by;
    return fminf(best_of_latest(g, length), g->spells > length ? g->worst[shorter_by] : INFINITY);
}

void gauge_add(gauge *g, double speed, double time)
{
    if (!g->spells || time - g->began >= SPELL_SECONDS) {
        g->mean_log = g->spells ? mean_log(g) : 0;
        for (int shorter_by = 0; shorter_by < 2; shorter_by++)
            g->worst[shorter_by] = worst_window(g, shorter_by);
        memmove(g->recent + 1, g->recent, (WINDOW - 1) * sizeof *g->recent);
        g->recent[0] = 0;
        g->began = (float)time;
        g->spells++;
    }
    g->recent[0] = fmaxf(g->recent[0], (float)speed);
    g->best = fmaxf(g->best, (float)speed);
    g->readings++;
}

reading gauge_read(const gauge *g, aspect a)
{
    if (a == ALWAYS)
        return (reading){g->best, g->readings};
    if (g->spells < (a == LATELY ? LATEST_SPELLS : WINDOW))
        return (reading){0, 0};
    if (a == MOSTLY)
        return (reading){expf(mean_log(g)), g->spells};
    return a == LATELY ? (reading){best_of_latest(g, LATEST_SPELLS), LATEST_SPELLS}
                       : (reading){worst_window(g, 0), WINDOW};
}

double gauge_lowest(const gauge *g)
{
    double lowest = g->best;
    for (int a = 0; a < ASPECTS; a++) {
        const reading r = gauge_read(g, a);
        lowest = r.meetings ? fmin(lowest, r.speed) : lowest;
    }
    return lowest;
}

double gauge_standard(const gauge *g, aspect a)
{
    const float usual = expf(mean_log(g));
    return fminf(usual, a == FOR_A_WHILE ? worst_window(g, 1) : a == LATELY ? g->recent[0] : usual);
}
