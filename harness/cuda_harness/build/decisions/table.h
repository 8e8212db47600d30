/* What code compared, and what it divided by. Kernels on the CPU and host code each keep such a table.
 * backends/decisions.py mirrors it. */
#pragma once

#include <stdint.h>

enum { MOST_DECISIONS = 1024, DECISION_SLOTS = 4 * MOST_DECISIONS };

/* One place in the code, over all the times that it ran. */
typedef struct {
    uint64_t place, kind, was_equal;
    double least[2], most[2]; /* Of each operand. */
    double below, above;      /* How near the first came to the second from that side. Infinite if it never was there. */
} Decision;

typedef struct {
    uint64_t is_noting, count;
    uint16_t slots[DECISION_SLOTS]; /* A hash table of positions in `all`, from 1. */
    Decision all[MOST_DECISIONS];
} Decisions;

static inline void note_decision(Decisions *table, uint64_t place, uint64_t kind, double first, double second) {
    const double operands[] = {first, second}, gap = first - second;
    if (gap - gap != 0) return; /* Not finite. */
    uint64_t slot = place * 0x9e3779b97f4a7c15 >> 32;
    while (table->slots[slot %= DECISION_SLOTS] && table->all[table->slots[slot] - 1].place != place) slot++;
    if (!table->slots[slot]) {
        if (table->count >= MOST_DECISIONS) return;
        const Decision fresh = {place, kind, 0, {first, second}, {first, second}, __builtin_inf(), __builtin_inf()};
        table->all[table->count] = fresh;
        table->slots[slot] = ++table->count;
    }
    Decision *decision = &table->all[table->slots[slot] - 1];
    for (int side = 0; side < 2; side++) {
        if (operands[side] < decision->least[side]) decision->least[side] = operands[side];
        if (operands[side] > decision->most[side]) decision->most[side] = operands[side];
    }
    if (gap == 0) decision->was_equal = 1;
    if (gap > 0 && gap < decision->above) decision->above = gap;
    if (gap < 0 && -gap < decision->below) decision->below = -gap;
}
