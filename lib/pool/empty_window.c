/* Finds a window with no input cell, without visiting the windows: there may be 2^60 of them. */
#include "pool.h"

__extension__ typedef unsigned __int128 wide;

/* The sum of floor((offset + i * step) / modulus) over 0 <= i < count. It counts the lattice points
 * under the line along alternating axes, as in Euclid's algorithm. The sum may wrap, but a small
 * difference of two such sums is still right. */
static wide sum_of_floors(wide count, wide offset, wide step, wide modulus)
{
    if (count == 0)
        return 0;
    const wide whole = step / modulus * (count * (count - 1) / 2) + offset / modulus * count;
    step %= modulus;
    const wide top = offset % modulus + count * step;
    return whole + sum_of_floors(top / modulus, top % modulus, modulus, step);
}

/* A window that starts in the padding first meets coordinates >= 0 at (start mod dilation). This
 * tells whether that is past the input for any of the first `count` windows. */
static bool any_steps_over(const tensor_port_axis *axis, int64_t count)
{
    const int64_t d = axis->dilation, phase = (d - axis->pad_begin % d) % d;
    return sum_of_floors(count, phase + d - axis->input, axis->stride, d) !=
           sum_of_floors(count, phase, axis->stride, d);
}

static int64_t windows_starting_before(const tensor_port_axis *axis, int64_t coordinate)
{
    if ((axis->output - 1) * axis->stride - axis->pad_begin < coordinate)
        return axis->output;
    return (coordinate + axis->pad_begin + axis->stride - 1) / axis->stride;
}

int64_t tensor_pool_empty_window(const tensor_port_axis *axis)
{
    if ((axis->kernel - 1) * axis->dilation < axis->pad_begin)
        return 0;
    int64_t low = 0, high = axis->dilation > axis->input ? windows_starting_before(axis, 0) : 0;
    if (high && any_steps_over(axis, high)) {
        while (high - low > 1) {
            const int64_t middle = low + (high - low) / 2;
            *(any_steps_over(axis, middle) ? &high : &low) = middle;
        }
        return low;
    }
    const int64_t past_end = windows_starting_before(axis, axis->input);
    return past_end < axis->output ? past_end : -1;
}
