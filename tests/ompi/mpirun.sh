# shellcheck shell=bash
# How the scripts here start jobs: with the build's Open MPI, on this machine alone.
# Source it from the build directory.

build=${top_builddir:-$PWD}
# shellcheck source=/dev/null
. "$build/tests/ompi/programs.sh"

export OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1

# shellcheck disable=SC2034 # for the scripts that source this
with_hugepin=(--tune "$build/ompi/uninstalled.conf"
	--mca rcache_hugepin_print_stats 1 --mca mpool_hugepin_print_stats 1)

# local_job RANKS ARGUMENT...
local_job() {
	local ranks=$1
	shift
	OMPI_MCA_oob_tcp_if_include=lo \
		timeout 180 "${mpirun:?}" -n "$ranks" --oversubscribe --bind-to none \
		--mca mpi_yield_when_idle 1 --mca mtl ^ofi,psm,psm2 --mca pml ob1 --mca osc rdma \
		--mca mpi_leave_pinned 1 "$@" 2>&1
}

# over_ofi RANKS ARGUMENT...: libfabric on loopback. It registers, but never goes stale.
over_ofi() {
	local provider=${FI_PROVIDER:-net}

	FI_PROVIDER=$provider FI_NET_IFACE=lo FI_SOCKETS_IFACE=lo local_job "$1" \
		--mca btl self,ofi --mca btl_ofi_mode 2 \
		--mca btl_ofi_provider_include "$provider" "${@:2}"
}

# over_verbs RANKS ARGUMENT...: real RDMA, over the guest's Soft-RoCE device.
# $preload names a further library for the ranks.
over_verbs() {
	local_job "$1" --mca btl self,openib --mca btl_openib_allow_ib 1 \
		--mca btl_openib_if_include rxe0 --mca btl_openib_warn_no_device_params_found 0 \
		-x LD_PRELOAD="$build/tests/ompi/.libs/roce-shim.so${preload:+:$preload}" "${@:2}"
}

# every_rank RANKS COMPONENT COUNTER OPERATOR NUMBER: judges the counters in $output.
every_rank() {
	local value seen=0

	while read -r value; do
		test "$value" "$4" "$5" || { echo "$3 is $value, not $4 $5" && return 1; }
		seen=$((seen + 1))
	done < <(sed -n "s|.*$2/hugepin rank .* $3=\([0-9]*\).*|\1|p" <<<"${output:?}")
	[ "$seen" = "$1" ] || { echo "$seen lines have $3, not $1" && return 1; }
}

# expect STATUS COMMAND...: runs a job, and leaves what it printed in $output.
expect() {
	local status=0

	output=$("${@:2}") || status=$?
	echo "$output"
	[ "$status" = "$1" ] || { echo "exit status $status, not $1" && return 1; }
}
