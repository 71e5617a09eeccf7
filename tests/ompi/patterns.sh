# shellcheck shell=bash
# The checks that both routes pass. Source it after mpirun.sh. Each takes the route first.

# stress STATUS ROUTE MPIRUN_ARGUMENT... -- HPSTRESS_ARGUMENT...: on four ranks.
stress() {
	local status=$1 route=$2 job=()

	shift 2
	while [ "$1" != -- ]; do
		job+=("$1")
		shift
	done
	expect "$status" "$route" 4 "${with_hugepin[@]:?}" "${job[@]}" \
		"${build:?}/tools/hpstress/hpstress" --min-ranks 4 --warmup 1 --repetitions 2 \
		"${@:2}"
}

# Open MPI 1.1 crashed on this, after its slices had displaced one another in every round.
# Nine sizes are large enough to be registered on either route: 6 slices in each of 4
# rounds. Only a size's first round may pin.
alltoall_of_2006() {
	stress 0 "$1" -- --patterns Alltoall --sizes 0..4M --repetitions 3
	every_rank 4 rcache hits -ge $((9 * 6 * 3))
	every_rank 4 rcache pins -le 80
	every_rank 4 rcache evictions -eq 0
}

# all_patterns_remapped STATUS ROUTE MPIRUN_ARGUMENT...
all_patterns_remapped() {
	stress "$@" -- --buffers remapped --sizes 1K,300K
}

remapped_buffers() {
	all_patterns_remapped 0 "$1"
	every_rank 4 rcache invalidations -ge 20
}

# Half may go to the pool. The rest holds three messages, and an Alltoall has six.
tight_limit() {
	local limit=$((2 * 1024 * 1024))

	all_patterns_remapped 0 "$1" --mca rcache_hugepin_max_bytes "$limit"
	every_rank 4 rcache evictions -ge 1
	every_rank 4 rcache pinned_bytes -le "$limit"
}

# Every rank's sends fill its limit before it can register a receive.
sends_fill_the_limit() {
	stress 0 "$1" --mca rcache_hugepin_max_bytes 2M -- --patterns Alltoall \
		--buffers remapped --sizes 300K,2M --repetitions 10
	grep -q "Trying without the cache" <<<"${output:?}"
}
