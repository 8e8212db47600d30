/* What the kernels compared, and what they divided by. */
#include "../../../build/decisions/table.h"
#include "runtime.h"

EXPORT Decisions harness_decisions;
pred ptx_is_noting;

void start_decisions(void) { ptx_is_noting = harness_decisions.is_noting; }

void ptx_note_decision(u32 place, u32 kind, double first, double second) {
    note_decision(&harness_decisions, place, kind, first, second);
}
