// What g++ calls under -fsanitize-coverage: at the start of each basic block, and at each comparison.
// host/traces.py reads the results.
#include <cstdint>

#include "../decisions/table.h"

namespace {

enum Kind { COMPARISON, ORDER_OF_FLOATS };

}  // namespace

extern "C" {

// The running library, with a mark for each byte of its code.
struct Trace {
    uint64_t start, size;
    uint8_t *marks;
    uint64_t has_news;
} harness_trace;
enum Mark : uint8_t { NOT_THE_USERS, NOT_RUN, RUN };

Decisions harness_decisions;

void __sanitizer_cov_trace_pc() {
    const uint64_t offset = uint64_t(__builtin_return_address(0)) - harness_trace.start;
    if (offset < harness_trace.size && harness_trace.marks[offset] == NOT_RUN)
        harness_trace.marks[offset] = RUN, harness_trace.has_news = true;
}

static void compare(void *caller, uint64_t variety, Kind kind, double first, double second) {
    const uint64_t offset = uint64_t(caller) - harness_trace.start;
    if (harness_decisions.is_noting && offset < harness_trace.size && harness_trace.marks[offset])
        note_decision(&harness_decisions, offset << 32 | variety, kind, first, second);
}

#define COMPARE(name, Type, kind) \
    void __sanitizer_cov_trace_##name(Type first, Type second) { compare(__builtin_return_address(0), 0, kind, first, second); }
#define COMPARE_INTEGERS(bytes, Type) COMPARE(cmp##bytes, Type, COMPARISON) COMPARE(const_cmp##bytes, Type, COMPARISON)
COMPARE_INTEGERS(1, int8_t) COMPARE_INTEGERS(2, int16_t) COMPARE_INTEGERS(4, int32_t) COMPARE_INTEGERS(8, int64_t)
COMPARE(cmpf, float, ORDER_OF_FLOATS) COMPARE(cmpd, double, ORDER_OF_FLOATS)

// The cases follow their number and their width.
void __sanitizer_cov_trace_switch(int64_t value, const int64_t *cases) {
    for (int64_t at = 0; at < cases[0]; at++) compare(__builtin_return_address(0), at, COMPARISON, value, cases[at + 2]);
}

}  // extern "C"
