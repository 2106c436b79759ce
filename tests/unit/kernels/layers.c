#include "layers.h"

#include "reference/reference.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

problem problem_of(const layer *l, tensor_pool_mode mode, tensor_dtype dtype)
{
    problem p = {0, dtype, 2, {l->images, l->channels}, .inputs = 0};
    tensor_pool_options *o = &p.options;
    tensor_pool_options_init(o, sizeof *o);
    o->mode = mode;
    o->window = l->axes->kernel ? TENSOR_WINDOW_FIXED : TENSOR_WINDOW_ADAPTIVE;
    o->padding = l->axes->kernel ? TENSOR_PAD_EXPLICIT : TENSOR_PAD_VALID;
    for (int a = 0; a < TENSOR_MAX_SPATIAL && l->axes[a].input; a++) {
        p.input_shape[p.ndim++] = l->axes[a].input;
        *(l->axes->kernel ? &o->stride[a] : &o->output_size[a]) = l->axes[a].stride;
        if (l->axes->kernel) {
            o->kernel[a] = l->axes[a].kernel;
            o->dilation[a] = l->axes[a].dilation;
            o->pad_begin[a] = o->pad_end[a] = l->axes[a].pad;
        }
    }
    cr_assert(resolve_problem(&p), "%s", tensor_last_error());
    return p;
}

int open_settings(setting *settings)
{
    *settings = (setting){.layout = TENSOR_CHANNELS_FIRST};
    int count = 1;
    assert_ok(tensor_device_open(&settings->device, reference_port(), NULL));
    for (int isa = 0; isa < 4; isa++) {
        tensor_device *device = open_cpu(isa_names[isa], "1");
        for (int layout = 0; device && layout < 2; layout++)
            settings[count++] = (setting){device, layout, 0};
    }
    return count;
}

void close_settings(const setting *settings, int count)
{
    for (int i = 0; i < count; i += 2)
        tensor_device_close(settings[i].device);
}

void compare_values(const char *what, uint64_t seed, setting how, double *actual,
                    const double *expected, int64_t count, double tolerance)
{
    for (int64_t i = 0; i < count; i++) {
        const double a = actual[i], e = expected[i];
        if (!(isnan(a) && isnan(e)) && !(fabs(a - e) <= tolerance * (1 + fabs(e))) &&
            !(a == e && signbit(a) == signbit(e)))
            cr_assert_fail("%s, seed %" PRIu64 ", %s, layout %d: element %" PRId64 " is %g, not %g",
                           what, seed, tensor_device_info(how.device)->description, how.layout, i,
                           a, e);
    }
    free(actual);
}
