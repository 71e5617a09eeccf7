# shellcheck shell=bash
# The checks that both routes pass. Source it after mpirun.sh; $1 of each is the route.

hpstress=${build:?}/tools/hpstress/hpstress
quick=(--min-ranks 4 --warmup 1 --repetitions 3)

# stress STATUS ROUTE MPIRUN_ARGUMENT... -- HPSTRESS_ARGUMENT...: on four ranks.
stress() {
	local status=$1 route=$2 job=()

	shift 2
	while [ "$1" != -- ]; do
		job+=("$1")
		shift
	done
	expect "$status" "$route" 4 "${with_hugepin[@]:?}" "${job[@]}" \
		"$hpstress" "${quick[@]}" "${@:2}"
}

# Open MPI 1.1 crashed on this. Its slices displaced one another in every round; here the
# hits outnumber the pins, and nothing is evicted.
alltoall_of_2006() {
	stress 0 "$1" -- --patterns Alltoall --sizes 0..4M --repetitions 6
	every_rank 4 rcache hits -ge 100
	every_rank 4 rcache pins -le 80
	every_rank 4 rcache evictions -eq 0
}

remapped=(--buffers remapped --sizes "1K,300K")

remapped_buffers() {
	stress 0 "$1" -- "${remapped[@]}"
	every_rank 4 rcache invalidations -ge 20
}

# tight_limit ROUTE BYTES
tight_limit() {
	stress 0 "$1" --mca rcache_hugepin_max_bytes "$2" -- "${remapped[@]}"
	every_rank 4 rcache pinned_bytes -le "$2"
}
