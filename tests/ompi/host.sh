#!/usr/bin/env bash
# The components in real jobs on any machine, over libfabric on loopback.
# shellcheck disable=SC2317 # check calls the functions
set -u
# shellcheck source=tests/tap.sh
. "${top_srcdir:?}/tests/tap.sh"
# shellcheck source=tests/ompi/mpirun.sh
. "$top_srcdir/tests/ompi/mpirun.sh"
# shellcheck source=tests/ompi/patterns.sh
. "$top_srcdir/tests/ompi/patterns.sh"

alloc_mem=$build/tests/ompi/alloc-mem

# parameters_are_listed FRAMEWORK NAME...
parameters_are_listed() {
	expect 0 env OMPI_MCA_mca_base_component_path="$build/ompi/.libs:SYSTEM_DEFAULT" \
		"${ompi_info:?}" --parsable --param "$1" hugepin
	for name in "${@:2}" max_bytes print_stats; do
		grep -q "param:$1_hugepin_$name:help" <<<"$output"
	done
}

alloc_mem_comes_from_the_pool() {
	expect 0 over_ofi 2 "${with_hugepin[@]}" "$alloc_mem" |
		tee "$scratch/first-job"
	output=$(<"$scratch/first-job")
	every_rank 2 mpool malloc -eq 0
	every_rank 2 rcache hits -ge 16
	every_rank 2 rcache misses -eq 0
}

# Without mpirun, which now and then garbles the messages that it forwards.
bad_value_is_named() {
	output=$(env OMPI_MCA_ess_singleton_isolated=1 OMPI_MCA_pml=ob1 OMPI_MCA_btl=self \
		OMPI_MCA_mca_base_envar_file_prefix="$build/ompi/uninstalled.conf" \
		"OMPI_MCA_$1=$2" timeout 60 "$alloc_mem" 2>&1) || true
	grep "$1" <<<"$output"
	grep -F -- "$2" <<<"$output"
}

check "ompi_info lists the cache's parameters" parameters_are_listed rcache watch max_regions
check "ompi_info lists the pool's" parameters_are_listed mpool priority page_size
check "MPI_Alloc_mem comes from the pool" alloc_mem_comes_from_the_pool
check "a bad size is named" bad_value_is_named rcache_hugepin_max_bytes 12X
check "a bad mode is named" bad_value_is_named rcache_hugepin_watch fastest

for name in alltoall_of_2006 remapped_buffers tight_limit sends_fill_the_limit; do
	if [ ! -x "$build/tools/hpstress/hpstress" ]; then
		skip "${name//_/ }" "hpstress is not built"
	elif grep -q "userfaultfd cannot be used" "$scratch/first-job"; then
		skip "${name//_/ }" "userfaultfd is denied, so nothing is cached"
	else
		check "${name//_/ }" "$name" over_ofi
	fi
done
finish
