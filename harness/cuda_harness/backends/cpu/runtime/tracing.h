/* What a traced translation sees of the runtime. Such a program runs a few blocks of a launch whose data is absent,
 * and keeps a tag beside each register and each word of local and shared memory.
 *
 * A tag says whether the value depends on absent data, and, if 32-bit arithmetic has wrapped on the way to it, what it
 * would have been without. A thread *guesses* when absent data decides its way. Its later accesses may be some that real
 * data would not lead to, so their bounds are not judged. */
#pragma once

#include "ptx.h"

typedef u32 Tag;
enum { ABSENT = 1 }; /* The bits above number a wrapped value. */

typedef enum { ADD, SUB, MUL, SHL, SHR, DIV, AND, OR, MINIMUM, MAXIMUM, CONVERT, LESS, LESS_OR_EQUAL, EQUAL } Operation;
/* An operation with its widths, which are 32 bits unless said. */
enum { OPERATION = 0xff, IS_UNSIGNED = 1 << 8, WIDE_SOURCES = 1 << 9, WIDE_RESULT = 1 << 10 };

/* An instruction: a number of its own above its site. */
typedef u32 Culprit;
#define CULPRIT(number, site) ((u32)(number) << 16 | (Site)(site))

EXPORT Tag ptx_trace(u32 form, u64 result, u64 first, Tag first_tag, u64 second, Tag second_tag, Culprit culprit);
EXPORT void ptx_trace_comparison(u32 form, u64 first, Tag first_tag, u64 second, Tag second_tag, Culprit place);
EXPORT Tag ptx_trace_argument(u64 value, pred is_wide, Culprit culprit);
/* Before an access. Returns where to carry it out. */
EXPORT u64 ptx_trace_address(u64 base, Tag tag, s64 offset, u32 width, pred is_write, Site site);
EXPORT void ptx_guess(void);

/* At a kernel's address, and at one of ours. */
EXPORT Tag ptx_load_tag(u64 address, u32 width);
EXPORT void ptx_store_tag(u64 address, Tag address_tag, u32 width, Tag tag);
EXPORT Tag ptx_tag_at(const void *place, u32 width);
EXPORT void ptx_set_tag_at(const void *place, u32 width, Tag tag);
EXPORT void ptx_copy_tags(const void *to, const void *from, u32 size);

/* Those of a call's scalar arguments, and then of its result. No thread is switched while they are on their way. */
enum { MOST_ARGUMENTS = 256 };
EXPORT extern Tag ptx_passed_tags[MOST_ARGUMENTS];
/* Whether a thread of the block has guessed, or offered an absent value to the others. */
EXPORT extern Tag ptx_shared_tag;

/* ---- Skipping the middle turns of a long loop ---- */

/* A counter of the loop, or the difference between the sides of a comparison that depends on one. */
typedef struct { s64 now, last, step; pred is_steady; } Course;
typedef struct { u32 turns; pred has_turned; } Loop;

/* At the end of a turn, with the counters first among the courses. */
EXPORT u64 ptx_turns_to_skip(Loop *loop, Course *courses, u32 counters, u32 gaps);
/* The tag of a counter that has been moved on by `amount`. */
EXPORT Tag ptx_advance(u32 form, u64 counter, Tag tag, s64 amount, Culprit culprit);
