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

rule_set rules_of_edition(edition e)
{
    rule_set rules = 0;
    for (int r = 0; r < RULE_COUNT; r++)
        rules |= cite_if(edition_has_rule(e, r), (rule_set)1 << r);
    return rules;
}
