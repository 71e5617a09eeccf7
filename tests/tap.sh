# shellcheck shell=bash
# TAP for test scripts. Source it, call check and skip, and end with finish.
# $scratch is a directory that is removed at exit.

tap_count=0
tap_failures=0
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT

# check NAME COMMAND...: passes if COMMAND does. In a function, the first command that
# fails is a failure. The output is shown only then.
check() {
	local name=$1 status
	shift
	tap_count=$((tap_count + 1))
	(
		set -e -o pipefail
		"$@"
	) >"$scratch/tap-output" 2>&1
	status=$?
	if [ "$status" = 0 ]; then
		echo "ok $tap_count - $name"
		return
	fi
	echo "not ok $tap_count - $name"
	tail -n 40 "$scratch/tap-output" | sed 's/^/# /'
	tap_failures=$((tap_failures + 1))
}

# skip NAME WHY
skip() {
	tap_count=$((tap_count + 1))
	echo "ok $tap_count - $1 # SKIP $2"
}

finish() {
	echo "1..$tap_count"
	[ "$tap_failures" = 0 ]
}
