# shellcheck shell=bash
# What the two hpinfo scripts share.

# shellcheck source=tests/tap.sh
. "${top_srcdir:?}/tests/tap.sh"

# Past libtool's wrapper, which is slow in the guest and hides the program's name.
PATH=${top_builddir:?}/tools/hpinfo/.libs:$top_builddir/tools/hpinfo:$PATH
export LD_LIBRARY_PATH=$top_builddir/.libs

# run STATUS COMMAND...: it must exit with STATUS. Sets $out and $err.
run() {
	local expected=$1 status=0
	shift
	"$@" >"$scratch/out" 2>"$scratch/err" || status=$?
	IFS= read -rd '' out <"$scratch/out" || true
	IFS= read -rd '' err <"$scratch/err" || true
	printf '$ %s\n%s%s' "$*" "$out" "$err"
	[ "$status" = "$expected" ]
}

# says TEXT: the output of the last run holds TEXT.
says() {
	[[ $out == *"$1"* ]] || ! echo "missing: $1"
}
