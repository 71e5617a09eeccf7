EXTRA_DIST += tests/examples/test-guest.sh tests/examples/test-host.sh
HOST_TESTS += tests/examples/test-host.sh
GUEST_TESTS += tests/examples/test-guest.sh
