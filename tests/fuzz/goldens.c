/* In a golden file that is accepted, every tensor can be read from end to end. */
#include "fuzz.h"

#include "runner/cases/goldens.h"

static void parse(char *bytes, size_t size)
{
    json_t *header, *stored;
    const char *name;
    if (safetensors_parse(bytes, size, &header))
        return;
    json_object_foreach (header, name, stored)
        for (int dtype = 0; dtype < DTYPE_COUNT; dtype++) {
            const sample s = safetensors_sample(bytes, header, name, dtype);
            if (s.present)
                sample_expand(&s, scratch(sample_numel(&s) * tensor_dtype_size(dtype)));
        }
    json_decref(header);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    parse_or_refuse(parse, NULL, data, size);
    return 0;
}
