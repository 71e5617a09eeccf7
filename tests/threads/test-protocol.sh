#!/usr/bin/env bash
# Has spin try every interleaving of rcache/protocol.pml, as it is and with each flaw.
# shellcheck source=tests/tap.sh
. "${top_srcdir:?}/tests/tap.sh"

# search OPTIMIZATION MACRO...: leaves the checker's report in the file "report".
search() {
	local optimization=$1
	shift
	cd "$scratch" || return
	cp "$top_srcdir/rcache/protocol.pml" .
	spin "${@/#/-D}" -a protocol.pml
	cc "$optimization" -w -DSAFETY -DNOFAIR -o pan pan.c
	./pan -n -w22 | tee report
}

holds() {
	search -O1 "$@"
	grep -q 'errors: 0$' report
	# It also says "errors: 0" when it gives up.
	[ "$(grep -c 'Search not completed\|search depth too small' report)" = 0 ]
}

breaks() {
	search -O0 "$@"
	grep -q '^pan:1: assertion violated' report
}

prove() {
	if command -v spin >/dev/null; then
		check "$@"
	else
		skip "$1" "spin is not installed"
	fi
}

prove "no held region is unpinned, and no idle one is forgotten" holds HOLDS
for flaw in NO_MEMBARRIER NO_SECOND_LOOK NO_USE_COUNT PUT_LOOKS_FIRST PARKS_SILENTLY; do
	prove "the holds break with $flaw" breaks HOLDS "FLAW_$flaw"
done

prove "no get returns pages that another thread unmapped" holds WATCH
prove "a lone thread needs no fence" holds WATCH ALONE
for flaw in NO_FENCE ACTIVITY_AFTER_READ ACTIVITY_BEFORE_BATCH NO_WAIT_FOR_BATCH \
	SETTLES_EARLY KEEPS_SPOILED_PIN PINS_BEFORE_WATCHING REPORTS_BEFORE_UNWATCHING; do
	prove "the watch breaks with $flaw" breaks WATCH "FLAW_$flaw"
done
finish
