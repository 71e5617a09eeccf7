/* What every folder of the library uses: errors, notices, sized structs and settings. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#define hp_likely(condition) __builtin_expect(!!(condition), 1)
#define hp_unlikely(condition) __builtin_expect(!!(condition), 0)

/* One load from the thread pointer, even in a shared library. Keep such data small. */
#define HP_FAST_TLS _Thread_local __attribute__((tls_model("initial-exec")))

/* For data that another file defines, so that it is reached without a table. */
#define HP_HIDDEN __attribute__((visibility("hidden")))

#define HP_COUNT(array) (sizeof(array) / sizeof((array)[0]))
#define HP_OFFSET_AFTER(type, field) (offsetof(type, field) + sizeof(((type *)0)->field))

/* The kernel's own bound is no higher. */
enum { HP_MAX_NODES = 1024 };

/* @unit is a power of two. */
static inline uintptr_t hp_round_down(uintptr_t value, size_t unit)
{
	return value & ~(uintptr_t)(unit - 1);
}

static inline uintptr_t hp_round_up(uintptr_t value, size_t unit)
{
	return hp_round_down(value + unit - 1, unit);
}

/* Sets hugepin_last_error() and logs it. Hold no lock: the logger may allocate. */
void hp_set_error(const char *format, ...) __attribute__((format(printf, 1, 2)));

/* hp_set_error(), as an expression whose value is @err. */
#define hp_fail(err, ...) (hp_set_error(__VA_ARGS__), (err))

/* Tells the logger why something was not cached, or fell back. */
void hp_notice(const char *format, ...) __attribute__((format(printf, 1, 2)));

/*
 * Copies a caller's struct that begins with its size, which must be @least or more, and
 * zeroes what it lacks. A NULL @theirs gives all zeroes. @name is for the error.
 */
int hp_struct_import(const char *name, const void *theirs, size_t least, void *ours,
		     size_t our_size);

/* The reverse: fills as much as the caller's size allows, and leaves that size alone. */
int hp_struct_export(const char *name, const void *ours, size_t our_size, void *theirs);

/* An environment variable's value, or NULL if it is unset, empty or not to be trusted. */
const char *hp_env(const char *name);

/* Reads a size from the environment. If the variable is not set, @value is left alone. */
int hp_env_size(const char *name, size_t *value);
