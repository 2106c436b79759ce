#include "rules.h"

_Static_assert(RULE_COUNT <= 8 * sizeof(rule_set), "a set has a bit for each rule");

#define RULE_NAME(id, name, since) name,
const char *const rule_names[RULE_COUNT] = {"", RULE_LIST(RULE_NAME)};

#define RULE_EDITION(id, name, since) [RULE_##id] = EDITION_##since,
static const edition first_editions[RULE_COUNT] = {RULE_LIST(RULE_EDITION)};

bool edition_has_rule(edition e, rule r)
{
    return r != NO_RULE && e >= first_editions[r];
}
