/* A libcuda.so.1 that hands each call to driver.py. imports.h has an IMPORT for each function that PyCUDA needs. */
#define _GNU_SOURCE
#include <signal.h>
#include <stdint.h>
#include <ucontext.h>

/* Python's headers need not be installed. */
int PyGILState_Ensure(void);
void PyGILState_Release(int);
void PyErr_Fetch(void **, void **, void **);
void PyErr_Restore(void *, void *, void *);
int Py_IsInitialized(void);

enum { PASS_ON = -1, TOUCH = -1 };
typedef uint64_t u64;
#define PARAMETERS u64 a, u64 b, u64 c, u64 d, u64 e, u64 f, u64 g, u64 h, u64 i, u64 j, u64 k
#define ARGUMENTS a, b, c, d, e, f, g, h, i, j, k

int (*harness_answer)(int function, const u64 *arguments);

/* A destructor may call while an exception is on its way, which Python code must not see. */
static int ask(int function, const u64 *arguments) {
    if (!Py_IsInitialized()) return 0;
    void *type, *value, *traceback;
    int lock = PyGILState_Ensure();
    PyErr_Fetch(&type, &value, &traceback);
    int result = harness_answer(function, arguments);
    PyErr_Restore(type, value, traceback);
    PyGILState_Release(lock);
    return result;
}

/* As in build/host/loader.h, one signature serves all. */
#define IMPORT(name, number)                                        \
    int (*nvidia_##name)(PARAMETERS);                               \
    int name(PARAMETERS) {                                          \
        int result = ask(number, (const u64[]){ARGUMENTS});         \
        return result == PASS_ON ? nvidia_##name(ARGUMENTS) : result; \
    }
#include "imports.h"

/* ---- The pages that host/mapped.py guards ---- */

static struct sigaction usual;

void harness_stop_guarding(void) { sigaction(SIGSEGV, &usual, 0); }

/* The access is made again on return. If the page is none of ours, it then meets the usual handler. */
static void on_fault(int number, siginfo_t *fault, void *context) {
    u64 touch[11] = {(u64)fault->si_addr};
#ifdef __x86_64__
    touch[1] = ((ucontext_t *)context)->uc_mcontext.gregs[REG_ERR] >> 1 & 1;
#endif
    if (ask(TOUCH, touch) == PASS_ON) harness_stop_guarding();
}

void harness_start_guarding(void) {
    sigaction(SIGSEGV, &(struct sigaction){.sa_sigaction = on_fault, .sa_flags = SA_SIGINFO}, &usual);
}
