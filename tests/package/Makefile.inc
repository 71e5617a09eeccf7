PACKAGE_TESTS += tests/package/test-abi.sh tests/package/test-install.sh \
	tests/package/test-debian.sh
EXTRA_DIST += $(PACKAGE_TESTS) tests/package/CMakeLists.txt tests/package/dump-abi \
	tests/package/foreign.abignore tests/package/libhugepin.abi tests/package/user.c \
	tests/package/host.c tests/package/interposer.c

check_PROGRAMS += tests/package/test-structs
HOST_TESTS += tests/package/test-structs
PORTABLE_TESTS += tests/package/test-structs
tests_package_test_structs_LDADD = $(TEST_LIBS)
tests_package_test_structs_LDFLAGS = $(TEST_LINK)
