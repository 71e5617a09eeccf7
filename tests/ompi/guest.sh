#!/usr/bin/env bash
# The components in real jobs over real verbs, where a stale registration delivers wrong
# bytes, and with real hugepages.
# shellcheck disable=SC2317 # check calls the functions
set -u
# shellcheck source=tests/tap.sh
. "${top_srcdir:?}/tests/tap.sh"
# shellcheck source=tests/ompi/mpirun.sh
. "$top_srcdir/tests/ompi/mpirun.sh"
# shellcheck source=tests/ompi/patterns.sh
. "$top_srcdir/tests/ompi/patterns.sh"

blindfolded_run_fails() {
	preload=$build/tests/ompi/.libs/blindfold.so all_patterns_remapped 1 over_verbs
	grep "hpstress: wrong data" <<<"$output"
}

# Each rank has two pools: one for the hint, and one for the transport.
pools_serve_hugepages() {
	expect 0 over_verbs 2 "${with_hugepin[@]}" --mca btl_openib_rcache hugepin \
		"$build/tests/ompi/alloc-mem" page_size=2M
	grep -E "^KernelPageSize: +2048 kB" <<<"$output"
	every_rank 4 mpool hugetlb -ge 1
	every_rank 4 mpool malloc -eq 0
	every_rank 2 rcache hits -ge 16
	every_rank 2 rcache misses -eq 0
}

check "the Alltoall of 2006" alltoall_of_2006 over_verbs
check "all patterns on remapped buffers" remapped_buffers over_verbs
check "the same under a tight max_bytes" tight_limit over_verbs
check "the same with invalidation broken fails" blindfolded_run_fails
check "grdma delivers wrong bytes, and hugepin right ones" "$top_srcdir/tests/ompi/stale-demo"
check "MPI_Alloc_mem and openib's buffers are pinned hugepages" pools_serve_hugepages
finish
