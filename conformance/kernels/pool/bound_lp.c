/* Bounds on Lp and its gradient. */
#include "bound.h"

#include <math.h>

/* The stated error of pow(): 16 units in the last place, each up to two roundings. */
#define POW_ROUNDINGS 32
#define KEPT_POWERS 1021 /* A prime, so that all bits of a ratio choose its place. */

/* powl() is slow, and the usual exponents need none. */
static long double raised(long double x, long double e)
{
    return e == 1 ? x : e == 2 ? x * x : e == 0.5L ? sqrtl(x) : powl(x, e);
}

/* What `count` roundings within one step come to. A step that is rounded to a narrower type has
 * that rounding too, and one for a constant. */
static long double within_step(const plane_view *s, long double count)
{
    return s->inner ? count * s->inner + 2 : count;
}

/* The relative error of x^e: pow's own, and that of an exponent rounded `roundings` times. */
static long double power_error(const plane_view *s, long double x, long double e, int roundings)
{
    const arithmetic *a = &s->a;
    const long double from_exponent = x > 0 ? compounded(a, roundings) * e * fabsl(logl(x)) : 0;
    return expm1l(from_exponent) +
           compounded(a, within_step(s, POW_ROUNDINGS) + a->conversions * e) * expl(from_exponent);
}

/* A window's Lp norm is largest * sum ^ (1 / p), in which no power can leave the range. */
typedef struct norm {
    long double largest, sum;
    bound y;
} norm;

static long double magnitude_at(const plane_view *s, const window *w, int64_t k)
{
    return fabsl(cell_of(&s->input, window_cell(s, w, k)));
}

/* Rounding the exponent acts as if each cell x were moved by a factor of exp(unit * abs(ln x)).
 * Returns (x / largest)^p with x moved down, as it is, and moved up. Overlapping windows ask for
 * the same powers many times, so recent answers are kept. */
static const long double *powers_of(long double x, long double largest, long double p,
                                    long double unit)
{
    static _Thread_local struct answer {
        long double x, largest, p, unit, powers[3];
    } kept[KEPT_POWERS];
    struct answer *a = &kept[bits_of(TENSOR_F64, x / largest) % KEPT_POWERS];
    if (a->x != x || a->largest != largest || a->p != p || a->unit != unit) {
        const long double log_largest = logl(largest), log_ratio = logl(x / largest);
        const long double move = unit * (fabsl(log_ratio + log_largest) - fabsl(log_largest));
        *a = (struct answer){.x = x, .largest = largest, .p = p, .unit = unit};
        for (int i = 0; i < 3; i++)
            a->powers[i] = expl(p * (log_ratio + (i - 1) * move));
    }
    return a->powers;
}

static void bound_norm(const plane_view *s, const window *w, norm *n)
{
    const arithmetic *a = &s->a;
    const long double p = s->p->pool.p, unit = compounded(a, 1), log_largest = logl(n->largest);
    terms exact = {0};
    long double up = 0, down = 0;
    for (int64_t k = 0; k < w->cells; k++) {
        const long double x = magnitude_at(s, w, k);
        if (x == 0)
            continue;
        const long double *powers = powers_of(x, n->largest, p, unit);
        down += powers[0] - powers[1];
        add_term(&exact, powers[1]);
        up += powers[2] - powers[1];
    }
    n->sum = exact.sum;
    const long double lost =
        w->cells * (POW_ROUNDINGS + 1) * a->underflow * fminl(1, expl(-p * log_largest));
    const long double roundings = (POW_ROUNDINGS + additions_in(a, w->cells)) / p + a->conversions;
    const long double move = unit * fabsl(log_largest);
    const long double y = n->largest * raised(n->sum, 1 / p);
    const long double high =
        n->largest * raised(n->sum + up + lost, 1 / p) * expl(move + roundings * log1pl(a->unit));
    const long double low = n->largest * raised(fmaxl(n->sum + down - lost, 0), 1 / p) *
                            expl(-move + roundings * log1pl(-a->unit));
    /* The root's exponent is rounded twice. A cell may vanish as it is converted or flushed. */
    const long double root =
        expm1l(compounded(a, 2) * fabsl(logl(high)) + POW_ROUNDINGS * log1pl(a->unit));
    const long double radius =
        fmaxl(high - y, y - low) + high * root +
        (POW_ROUNDINGS + (a->conversions || a->flushes) * raised(w->cells, 1 / p)) * a->underflow;
    n->y =
        (bound){.judged = y + radius <= a->largest || (y - radius > a->largest && !a->conversions),
                .value = y,
                .radius = radius};
}

static bool has_signed_powers(const plane_view *s)
{
    return s->declared->of[LP_SIGN] && sign_matters(s->p->pool.p);
}

static bool has_negative_power(const plane_view *s, const window *w)
{
    for (int64_t k = 0; has_signed_powers(s) && k < w->cells; k++)
        if (cell_of(&s->input, window_cell(s, w, k)) < 0)
            return true;
    return false;
}

/* The relative error of one cell's power. Recent answers are kept, as above. */
static long double term_error(const plane_view *s, long double x)
{
    static _Thread_local struct answer {
        long double x, p, unit, inner, error;
        int conversions;
    } kept[KEPT_POWERS];
    const long double p = s->p->pool.p;
    struct answer *a = &kept[bits_of(TENSOR_F64, x) % KEPT_POWERS];
    if (a->x != x || a->p != p || a->unit != s->a.unit || a->inner != s->inner ||
        a->conversions != s->a.conversions)
        *a = (struct answer){x, p, s->a.unit, s->inner, power_error(s, x, p, 1), s->a.conversions};
    return a->error;
}

/* Plain powers may overflow or vanish. Signed ones may also cancel, and only the first root of a
 * negative sum is a number. */
static bound plain_norm(const plane_view *s, const window *w)
{
    const arithmetic *a = &s->a;
    const long double p = s->p->pool.p;
    const bool has_sign = has_negative_power(s, w);
    long double sum = 0, sizes = 0, error = 0;
    bool overflows = false; /* Even a long double. */
    for (int64_t k = 0; k < w->cells; k++) {
        const long double given = cell_of(&s->input, window_cell(s, w, k));
        const long double x = fabsl(given), term = raised(x, p);
        sum += has_sign ? raised(given, p) : term;
        sizes += isfinite(term) ? term : 0;
        overflows |= isfinite(x) && isinf(term);
        error += term * term_error(s, x) + (POW_ROUNDINGS + 1) * a->underflow;
    }
    const long double y = raised(sum, 1 / p);
    if (overflows && (has_sign || s->declared->of[LP_POWERS]))
        return (bound){.may_lose_nan = true, .by_convention = true};
    if (!isfinite(sum))
        return (bound){
            .judged = !has_sign || sizes <= a->largest, .value = y, .by_convention = has_sign};
    error += (sizes + error) * compounded(a, within_step(s, w->cells - 1));
    if (has_sign && (p == 1 || sum <= error)) {
        const bool is_sure = sizes + error <= a->largest && (p == 1 || sum < -error);
        return (bound){is_sure, y,
                       error + (fabsl(y) + error) * compounded(a, within_step(s, POW_ROUNDINGS)),
                       !is_sure, .by_convention = true};
    }
    const long double high = raised(sum + error, 1 / p), low = raised(fmaxl(sum - error, 0), 1 / p);
    return (bound){
        .judged = sizes + error <= a->largest,
        .by_convention = has_sign,
        .value = y,
        .radius = fmaxl(high - y, y - low) + high * power_error(s, sum + error, 1 / p, 2) +
                  POW_ROUNDINGS * a->underflow,
    };
}

static bool takes_plain_powers(const plane_view *s, const window *w)
{
    return ((s->edition == EDITION_1_0 || s->declared->of[LP_POWERS]) && !isinf(s->p->pool.p)) ||
           has_negative_power(s, w);
}

static norm norm_of(const plane_view *s, const window *w)
{
    norm n = {.sum = 1};
    int64_t ties = 0;
    for (int64_t k = 0; k < w->cells && !isnan(n.largest); k++) {
        const long double x = magnitude_at(s, w, k);
        ties = x == n.largest ? ties + 1 : x < n.largest ? ties : 1;
        n.largest = x < n.largest ? n.largest : x;
    }
    n.y = (bound){.judged = true, .value = n.largest};
    if (isinf(s->p->pool.p))
        n.sum = ties;
    else if (n.largest > 0 && isfinite(n.largest))
        bound_norm(s, w, &n);
    return n;
}

bound lp_norm(const plane_view *s, const window *w)
{
    return takes_plain_powers(s, w) ? plain_norm(s, w) : norm_of(s, w).y;
}

/* With an infinite p, the cells of the largest magnitude share g evenly. */
static bound tied_share(const plane_view *s, const norm *n, long double g, long double x)
{
    const arithmetic *a = &s->a;
    const bool is_open =
        s->declared->of[LP_TIES] && (isnan(n->largest) || (fabsl(x) == n->largest && n->sum > 1));
    const bool blurs = is_open || a->conversions || (a->flushes && n->largest < a->underflow);
    const long double share = isnan(n->largest)        ? NAN
                              : fabsl(x) == n->largest ? copysignl(1, x) * g / n->sum
                                                       : 0;
    return (bound){.judged = !blurs,
                   .value = share,
                   .radius = fabsl(share) * compounded(a, DIVIDE_ROUNDINGS) +
                             (share != 0) * DIVIDE_ROUNDINGS * a->underflow,
                   .may_lose_nan = blurs || (a->flushes && fabsl(x) < a->underflow)};
}

/* With plain powers, a cell of 0 gets 0 times a power of the result, and that may be no number. */
static bool spoils_zeros(const plane_view *s, const window *w)
{
    if (isinf(s->p->pool.p) || !(s->declared->of[LP_POWERS] || has_signed_powers(s)))
        return false;
    const bound y = plain_norm(s, w);
    return !y.judged || !isfinite(y.value) ||
           (y.value > 0 && raised(y.value, 1 - s->p->pool.p) > s->a.largest);
}

bool spoils_idle_cell(const plane_view *s, long double x)
{
    const long double p = s->p->pool.p;
    if (isinf(p) || !s->declared->of[LP_POWERS])
        return false;
    return !(p * fabsl(raised(has_signed_powers(s) ? x : fabsl(x), p - 1)) <= s->a.largest);
}

/* g sign(x) (|x| / y)^(p - 1), which a port may also take as a quotient of two powers. */
bound lp_share(const plane_view *s, const window *w, long double g, long double x)
{
    const arithmetic *a = &s->a;
    const long double p = s->p->pool.p, size = fabsl(x);
    /* The first power of a signed cell has a slope of 1 everywhere, but for a sum of 0. */
    if (has_signed_powers(s) && p == 1) {
        const bound sum = plain_norm(s, w);
        const bool is_sure = sum.judged && isfinite(sum.value) && fabsl(sum.value) > sum.radius;
        return (bound){is_sure, g,
                       fabsl(g) * compounded(a, 2 * within_step(s, POW_ROUNDINGS)) +
                           2 * POW_ROUNDINGS * a->underflow,
                       !is_sure, .by_convention = x <= 0};
    }
    const bool has_sign = has_negative_power(s, w);
    if (has_sign && !(plain_norm(s, w).value > 0))
        return (bound){.may_lose_nan = true, .by_convention = true};
    if (x == 0)
        return (bound){.judged = !spoils_zeros(s, w), .may_lose_nan = spoils_zeros(s, w)};
    const norm n = norm_of(s, w);
    if (isinf(p))
        return tied_share(s, &n, g, x);
    const bool plain = takes_plain_powers(s, w);
    const bound y = plain ? plain_norm(s, w) : n.y;
    const long double share =
        has_sign ? raised(x / y.value, p - 1) * g
                 : copysignl(raised(size / n.largest, p - 1) / raised(n.sum, 1 - 1 / p), x) * g;
    /* The quotient may underflow, and for p below 2 the power magnifies what it loses. */
    const long double ratio = isinf(y.value) ? 1 : size / y.value;
    const long double lost =
        raised(ratio + a->underflow, p - 1) - raised(fmaxl(ratio - a->underflow, 0), p - 1);
    /* An infinite result is exact, and leaves only the roundings of the steps after it. */
    const long double error =
        isinf(y.value)
            ? compounded(a, 2 * within_step(s, POW_ROUNDINGS) + p + 3)
            : raised(y.value / (y.value - y.radius), p - 1) * (1 + power_error(s, size, p, 2)) *
                      (1 + power_error(s, y.value, p, 2)) * (1 + compounded(a, p + 3)) -
                  1;
    /* Plain powers of x and y must fit as well, and the second magnifies an underflow. */
    const long double inverse = plain ? raised(y.value, 1 - p) : 0;
    const long double gain = plain ? fmaxl(inverse, raised(size, p - 1)) : 1 + error;
    const bool y_fits =
        plain ? y.judged : (isinf(y.value) || y.value + y.radius <= a->largest) && isfinite(lost);
    return (bound){
        .judged = y_fits && y.radius < y.value && !(a->flushes && size < a->underflow) &&
                  fmaxl(1, fabsl(g)) * gain <= a->largest &&
                  (isfinite(error) || !s->declared->of[LP_POWERS]),
        .by_convention = has_sign,
        .value = share,
        .radius = fabsl(share) * error + fabsl(g) * lost * (1 + error) +
                  2 * POW_ROUNDINGS * a->underflow * (1 + fabsl(g)) * (1 + inverse),
        .may_lose_nan = y.radius >= y.value || (a->flushes && size < a->underflow),
    };
}
