#!/usr/bin/env bash
# What the built library shows to the programs that link it.
# shellcheck source=tests/tap.sh
. "${top_srcdir:?}/tests/tap.sh"

library=.libs/libhugepin.so

exported() {
	nm -D --defined-only "$library" | awk '$2 != "A" { sub(/@.*/, "", $3); print $3 }' | sort
}

declared() {
	cpp -P "$top_srcdir/include/hugepin.h" | grep -o '\bhugepin_[a-z_0-9]*(' | tr -d '(' |
		sort -u
}

exports_are_the_headers_calls() {
	exported | grep '^hugepin_rcache_get$'
	diff <(declared) <(exported)
}

every_call_has_a_page() {
	for call in $(exported); do
		grep -q '^Since libhugepin' "man/man3/$call.3" || {
			echo "$call lacks a comment that ends with a Since: line"
			return 1
		}
	done
}

needs_only_core_libraries() {
	objdump -p "$library" | awk '$1 == "NEEDED" { print $2 }' >"$scratch/needed"
	grep -q '^libibverbs' "$scratch/needed"
	! grep -Ev '^(ld-|lib(c|ibverbs|numa|uring)\.so)' "$scratch/needed"
}

abi_is_the_baseline() {
	"$top_srcdir/tests/package/dump-abi" >"$scratch/abi"
	grep -q "class-decl name='hugepin_rcache_attr' size-in-bits" "$scratch/abi"
	abidiff "$top_srcdir/tests/package/libhugepin.abi" "$scratch/abi" || {
		echo "If this change is meant and compatible, record it with ./dev abi."
		return 1
	}
}

check "the exports are exactly the header's hugepin_* calls" exports_are_the_headers_calls
check "every call has a man page" every_call_has_a_page
check "the library needs neither MPI, UCX nor the tools' libraries" needs_only_core_libraries
check "the ABI is that of the baseline" abi_is_the_baseline
finish
