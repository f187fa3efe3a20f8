/* Records the GPU work of a part of a program, and reads traces. docs/library.md is the manual.
 *
 * All functions are thread-safe, except that one trace is for one thread at a time. None ends the program or
 * throws. Later releases only add to this header. */
#ifndef WARPLIGHT_WARPLIGHT_H
#define WARPLIGHT_WARPLIGHT_H

/* NOLINTBEGIN(modernize-*,readability-identifier-naming): this is C */
#include <stddef.h>

#ifdef __cplusplus
extern "C" {
#endif

#pragma GCC visibility push(default)

typedef struct warplight_recording warplight_recording;
typedef struct warplight_trace warplight_trace;

const char* warplight_version(void);

/* Of this thread's last failure: what was seen and the fix, and the cause's id as `warplight doctor` has it.
 * Both are good until its next failure. */
const char* warplight_error(void);
const char* warplight_error_cause(void);

/* What a program can do about that failure. Later releases may add kinds; take those as the first. */
enum {
  WARPLIGHT_ERROR_OTHER = 0,
  WARPLIGHT_ERROR_CUDA = 1, /* CUDA does not start in this process, and `warplight doctor` can tell why */
  WARPLIGHT_ERROR_CUPTI = 2 /* no CUPTI can be used, and `warplight run --backend events` needs none */
};
int warplight_error_kind(void);

/* Initialises CUDA, and records all the GPU work that the process launches from now on. NULL on failure. */
warplight_recording* warplight_start(void);

/* Ends the part that is timed, and reads hardware counters from the work that follows: the default set, and
 * `count` more by NVIDIA's names. Returns 1 if the work is to be repeated before the next call, 0 once all
 * are read or they are refused, and -1 on failure. */
int warplight_count(warplight_recording* recording, const char* const* metrics, size_t count);

/* Waits for the work, and ends the recording, also on failure. NULL on failure, as when there was no work.
 */
warplight_trace* warplight_stop(warplight_recording* recording);

/* Ends it without waiting, and throws it away. */
void warplight_cancel(warplight_recording* recording);

/* Marks, for a recording of this library, `warplight run` or `warplight serve`. Without one they do nothing.
 * A step lasts until the next begins. Ranges nest, in each thread. */
void warplight_step(void);
void warplight_step_end(void);
void warplight_range_push(const char* name);
void warplight_range_pop(void);
void warplight_mark(const char* name);

/* Whatever `warplight report` reads, as one trace. The files must stay. NULL on failure. */
warplight_trace* warplight_load(const char* const* paths, size_t count);

/* `view` is "text", "json", "csv", "html", "warnings" or "operations". Good until the next call with this
 * trace. NULL on failure. */
const char* warplight_trace_report(warplight_trace* trace, const char* view);

/* Writes a recorded trace into a folder that is new or empty. Returns 0, or -1 on failure. */
int warplight_trace_save(const warplight_trace* trace, const char* folder);

void warplight_trace_free(warplight_trace* trace);

#pragma GCC visibility pop

#ifdef __cplusplus
}
#endif
/* NOLINTEND(modernize-*,readability-identifier-naming) */

#endif
