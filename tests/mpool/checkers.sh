#!/usr/bin/env bash
# AddressSanitizer and Valgrind find mistakes in pool memory, with a plain library.
# shellcheck source=tests/tap.sh
. "${top_srcdir:?}/tests/tap.sh"

libraries=${top_builddir:?}/.libs
misuse=$top_builddir/tests/mpool/misuse

# reports WORDS COMMAND...
reports() {
	local words=$1
	shift
	! "$@" >"$scratch/output" 2>&1 && grep -q "$words" "$scratch/output"
}

# try_checker NAME WORDS COMMAND...
try_checker() {
	local name=$1 words=$2 size mistake
	shift 2
	for size in 100 4096 1048576; do
		check "$name accepts the right use of $size bytes" "$@" none "$size"
		for mistake in overrun use-after-free; do
			check "$name sees $mistake of $size bytes" \
				reports "$words" "$@" "$mistake" "$size"
		done
	done
}

if cc -g -fsanitize=address -I"$top_srcdir/include" "$top_srcdir/tests/mpool/misuse.c" \
	-L"$libraries" -Wl,-rpath,"$libraries" -lhugepin -o "$scratch/misuse" 2>/dev/null; then
	try_checker AddressSanitizer use-after-poison "$scratch/misuse"
else
	skip AddressSanitizer "cc cannot build with it against the shared library"
fi

if command -v valgrind >/dev/null &&
	grep -q "define HAVE_VALGRIND_MEMCHECK_H" "$top_builddir/config.h"; then
	try_checker Valgrind "Invalid write of size 1" valgrind -q --error-exitcode=1 "$misuse"
else
	skip Valgrind "it is not installed, or was not when the library was built"
fi
finish
