EXTRA_DIST += tests/run-tap tests/tally tests/tap.sh tests/guest/init tests/guest/kernel \
	tests/guest/run tests/guest/setup

# Each run-* target leaves NAME.tap in the build directory, for tests/tally to judge.
CLEANFILES += *.tap
RUN_TAP = env top_srcdir='$(abs_top_srcdir)' top_builddir='$(abs_top_builddir)' \
	'$(abs_top_srcdir)/tests/run-tap'
RUN_GUEST = '$(abs_top_srcdir)/tests/guest/run' --timeout 1800

test-programs: all
	@$(MAKE) $(AM_MAKEFLAGS) $(check_LTLIBRARIES) $(check_PROGRAMS)

run-host: test-programs
	@$(RUN_TAP) $(HOST_TESTS) | tee host.tap

run-guest: test-programs
	@$(RUN_GUEST) --kernel 6.1 $(RUN_TAP) $(GUEST_TESTS) | tee guest-6.1.tap
	@$(RUN_GUEST) --kernel 6.12 $(RUN_TAP) $(GUEST_TESTS) $(GUEST_NEW_TESTS) | \
		tee guest-6.12.tap

# These two build only what they run: they are for builds with other flags or compilers.
run-sanitized: $(SANITIZED_TESTS)
	@$(RUN_TAP) $(SANITIZED_TESTS) | tee sanitized.tap

run-portable: $(PORTABLE_TESTS)
	@$(RUN_TAP) $(PORTABLE_TESTS) | tee portable.tap

check-local: $(check_LTLIBRARIES) $(check_PROGRAMS)
	@$(RUN_TAP) $(HOST_TESTS) | tee host.tap
	@$(top_srcdir)/tests/tally host.tap

check-guest: run-guest
	@$(top_srcdir)/tests/tally guest-6.1.tap guest-6.12.tap

.PHONY: test-programs run-host run-guest run-sanitized run-portable check-guest
