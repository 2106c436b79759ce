#include "sequence.h"

#include "base/util.h"

void append_sequence(char *name, size_t size, const sequence *s)
{
    static const char *const paces[] = {"queued", "communicators", "threads"};
    if (s->rounds)
        append(name, size, ".calls%d", s->rounds * s->width);
    if (s->width > 1)
        append(name, size, ".%s%d", paces[s->pace], s->width);
    if (s->delay > 0)
        append(name, size, ".late%.0fus", s->delay * 1e6);
}

rule_set sequence_rules(const sequence *s)
{
    return cite_if(s->rounds > 1, CITE(CALL_HISTORY)) |
           cite_if(s->width > 1, CITE(CALL_CONCURRENT)) | cite_if(s->delay > 0, CITE(COLL_TIMING));
}
