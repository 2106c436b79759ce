#include "rows.h"

#include "base/dtype.h"
#include "base/util.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>
#include <tensor/tensor.h>

/* No product of these limits overflows. */
#define LARGEST_NUMBER INT32_MAX
#define MOST_ELEMENTS 0x1p40

void name_lacks(const name_reader *r, const char *wanted)
{
    die("%s is not a row: expected %s at \"%s\"", r->name, wanted, r->rest);
}

static const char *after(const name_reader *r, const char *word)
{
    return strncmp(r->rest, word, strlen(word)) == 0 ? r->rest + strlen(word) : NULL;
}

static bool end_field(name_reader *r, const char *end)
{
    if (!end || (*end && *end != '.'))
        return false;
    r->rest = end + (*end == '.');
    return true;
}

bool next_word(name_reader *r, const char *word)
{
    return end_field(r, after(r, word));
}

bool next_number(name_reader *r, const char *word, double *number)
{
    const char *start = after(r, word);
    if (!start)
        return false;
    char *end;
    *number = strtod(start, &end);
    return end > start && end_field(r, end - (end[-1] == '.'));
}

int next_list(name_reader *r, const char *word, int most, int64_t *list)
{
    const char *at = after(r, word);
    for (int count = 0; at && count < most && isdigit((unsigned char)*at);) {
        char *end;
        if ((list[count++] = strtoll(at, &end, 10)) > LARGEST_NUMBER)
            name_lacks(r, "a smaller number");
        if (end_field(r, end))
            return count;
        at = *end == 'x' ? end + 1 : NULL;
    }
    return 0;
}

bool next_axes(name_reader *r, const char *word, int axes, int64_t *list)
{
    const name_reader before = *r;
    const int count = next_list(r, word, axes, list);
    if (count > 1 && count < axes)
        name_lacks(&before, "one number, or one for each axis,");
    for (int i = count; count && i < axes; i++)
        list[i] = list[0];
    return count;
}

tensor_dtype next_type(name_reader *r)
{
    for (int dtype = 0; dtype < DTYPE_COUNT; dtype++)
        if (next_word(r, tensor_dtype_name(dtype)))
            return dtype;
    name_lacks(r, "a type, such as f32,");
}

int next_shape(name_reader *r, int least, int most, int64_t *shape)
{
    const name_reader before = *r;
    const int count = next_list(r, "", most, shape);
    double elements = 1;
    for (int i = 0; i < count; i++)
        elements *= (double)shape[i];
    if (count < least || elements < 1 || elements > MOST_ELEMENTS)
        name_lacks(&before, "a shape, such as 8x64x56x56,");
    return count;
}
