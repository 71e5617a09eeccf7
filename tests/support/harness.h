/* Check tests that register themselves. harness.c has main(), which prints TAP. */
#pragma once

#include <check.h>
#include <stdint.h>

void harness_add(const TTest *test, int rounds);

/* A test that runs @rounds times, each in its own process, with the round in _i. */
#define LOOP_TEST(name, rounds)                                        \
	static const TTest *name;                                      \
	__attribute__((constructor)) static void register_##name(void) \
	{                                                              \
		harness_add(name, (int)(rounds));                      \
	}                                                              \
	START_TEST(name)

/* Write TEST(one_promise) { ... }. CK_RUN_CASE=one_promise runs it alone. */
#define TEST(name) LOOP_TEST(name, 1)

/* Ends the test as skipped. */
#define SKIP(why) ck_abort_msg("SKIP %s", why)

/* TEST_SEED from the environment, or a fresh seed. A failure prints it. */
uint64_t harness_seed(void);

/* The next of a seeded sequence. */
uint64_t harness_random(uint64_t *state);
