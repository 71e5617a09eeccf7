EXTRA_DIST += tests/run-tap tests/tally tests/tap.sh tests/guest/init tests/guest/kernel \
	tests/guest/run tests/guest/setup

# Each run-* target leaves NAME.tap in the build directory, for tests/tally to judge.
CLEANFILES += *.tap
RUN_TAP = env -u MAKEFLAGS -u MAKELEVEL top_srcdir='$(abs_top_srcdir)' \
	top_builddir='$(abs_top_builddir)' '$(abs_top_srcdir)/tests/run-tap'
RUN_GUEST = '$(abs_top_srcdir)/tests/guest/run' --timeout 1800

test-programs: all
	@$(MAKE) $(AM_MAKEFLAGS) $(check_LTLIBRARIES) $(check_PROGRAMS)

run-host: test-programs
	@$(RUN_TAP) $(HOST_TESTS) | tee host.tap

run-guest: test-programs
	@$(RUN_GUEST) --kernel 6.1 $(RUN_TAP) $(GUEST_TESTS) | tee guest-6.1.tap
	@$(RUN_GUEST) --kernel 6.12 $(RUN_TAP) $(GUEST_TESTS) $(GUEST_NEW_TESTS) | \
		tee guest-6.12.tap

# For builds with other flags or compilers, which need not build the rest.
sanitized-programs: $(SANITIZED_TESTS)
portable-programs: $(PORTABLE_TESTS)

run-sanitized: sanitized-programs
	@$(RUN_TAP) $(SANITIZED_TESTS) | tee sanitized.tap

run-portable: portable-programs
	@$(RUN_TAP) $(PORTABLE_TESTS) | tee portable.tap

run-package: all
	@$(RUN_TAP) $(PACKAGE_TESTS) | tee package.tap

check-local: $(check_LTLIBRARIES) $(check_PROGRAMS)
	@$(RUN_TAP) $(HOST_TESTS) | tee host.tap
	@$(top_srcdir)/tests/tally host.tap

check-guest: run-guest
	@$(top_srcdir)/tests/tally guest-6.1.tap guest-6.12.tap

.PHONY: test-programs sanitized-programs portable-programs run-host run-guest \
	run-sanitized run-portable run-package check-guest
