#include "fuzz.h"

#include "base/json.h"
#include "base/util.h"

#include <setjmp.h>
#include <stdlib.h>
#include <string.h>

int choose(choices *c, int count)
{
    if (c->size == 0)
        return 0;
    c->size--;
    return *c->data++ % count;
}

int64_t choose_extent(choices *c, int usual)
{
    const int kind = choose(c, 256);
    if (kind < 240)
        return kind % usual;
    const uint64_t power = UINT64_C(1) << choose(c, 64);
    const uint64_t near = power + choose(c, 5) - 2;
    return (int64_t)(kind < 244 ? -near : near);
}

typedef struct link {
    struct link *next, *previous;
} link;

static link blocks = {&blocks, &blocks};
static jmp_buf refusal;

static void *allocate_listed(size_t bytes)
{
    link *block = allocate(sizeof *block + bytes);
    *block = (link){blocks.next, &blocks};
    blocks.next = blocks.next->previous = block;
    return block + 1;
}

static void free_listed(void *memory)
{
    link *block = (link *)memory - 1;
    block->previous->next = block->next;
    block->next->previous = block->previous;
    free(block);
}

static void refuse(void)
{
    longjmp(refusal, 1);
}

void parse_or_refuse(void (*parse)(char *text, size_t size), void (*forget)(void),
                     const uint8_t *data, size_t size)
{
    char *text = memcpy(allocate(size + 1), data, size);
    json_set_alloc_funcs(allocate_listed, free_listed);
    before_dying = refuse;
    if (!setjmp(refusal))
        parse(text, size);
    if (forget)
        forget();
    for (link *block = blocks.next, *next; block != &blocks; block = next) {
        next = block->next;
        free(block);
    }
    blocks = (link){&blocks, &blocks};
    scratch_reset();
    free(text);
}
