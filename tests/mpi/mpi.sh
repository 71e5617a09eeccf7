# shellcheck shell=bash
# What the hpstress tests share. They run in $scratch, over shared memory and loopback.

# shellcheck source=tests/tap.sh
. "${top_srcdir:?}/tests/tap.sh"
cd "$scratch" || exit

hpstress=${top_builddir:?}/tools/hpstress/hpstress
# shellcheck disable=SC2034 # for the scripts that source this
faulty=$top_builddir/tests/mpi/hpstress-faulty

export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1
export OMPI_MCA_oob_tcp_if_include=lo OMPI_MCA_ess_singleton_isolated=1
export OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader OMPI_MCA_osc=rdma,pt2pt
export OMPI_MCA_rmaps_base_oversubscribe=1 OMPI_MCA_mpi_yield_when_idle=1
export OMPI_MCA_hwloc_base_binding_policy=none OMPI_MCA_odls_base_sigkill_timeout=0
export UCX_TLS=self,sm

# The launcher that belongs to the compiler with which hpstress was built.
mpicc=$(sed -n 's/^MPICC = //p' "$top_builddir/Makefile")
mpiexec=${MPIEXEC:-${mpicc/mpicc/mpiexec}}

# exits STATUS COMMAND...: runs COMMAND, leaving what it prints in the files out and err.
exits() {
	local wanted=$1 status=0
	shift
	timeout --foreground 120 "$@" >out 2>err || status=$?
	cat out err
	[ "$status" = "$wanted" ]
}

# passes RANKS ARGUMENT...: runs hpstress, which also writes run.json.
passes() {
	local ranks=$1
	shift
	rm -f run.json
	exits 0 "$mpiexec" -n "$ranks" "$hpstress" --json run.json "$@"
}

# holds EXPRESSION: jq finds it true of run.json.
holds() {
	jq -e "$1" run.json >/dev/null || {
		echo "does not hold: $1"
		return 1
	}
}

# says_once PATTERN: hpstress printed one message, which matches.
says_once() {
	[ "$(grep -c '^hpstress: ' err)" = 1 ]
	grep -qE -- "^hpstress: .*$1" err
}

progress_on_a_terminal() {
	exits 0 script --quiet --return --command \
		"$(printf '%q ' "$mpiexec" -n 2 "$hpstress" Barrier -r 1000000000 -t 1.3) >table" \
		/dev/null
	grep -q '\[1/1\] Barrier, 2 ranks, 0 bytes' out
	[ "$(grep -c $'\r' table)" = 0 ]
}
