/* An expectation file is refused, or every line that it matches by has a reason. */
#include "fuzz.h"

#include "runner/cases/expectations.h"

static void parse(char *text, size_t size)
{
    bool sometimes;
    expectations_parse("input", text, size);
    const char *reason = expected_failure("pool.max.f32.channels_last.2x5x3", &sometimes);
    require(!reason || *reason);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    parse_or_refuse(parse, data, size);
    return 0;
}
