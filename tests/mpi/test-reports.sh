#!/usr/bin/env bash
# What hpstress reports: files, baselines, phases, the header, and each node's figures.
# jq's expressions have variables of their own:
# shellcheck disable=SC2016
# shellcheck source=tests/mpi/mpi.sh
. "${top_srcdir:?}/tests/mpi/mpi.sh"

files_match_the_table() {
	passes 2 PingPong Bcast --sizes 8,1K --repetitions 300 --csv 'a b,c.csv'
	holds '.run.launcher == "mpirun" and (.run.mpi_library | test("MPI.*[0-9]"))'
	holds 'all(.timings[]; 0 < .t_min and .t_min <= .t_avg and .t_avg <= .t_max and
		.median_low <= .median and .median <= .median_high and .samples == 75)'
	grep -q '^pattern,ranks,groups,bytes,repetitions,t_min,t_max,t_avg,' 'a b,c.csv'
	jq -r '.timings[] | "\(.bytes),\(.repetitions)"' run.json >expected
	[ "$(xargs <expected)" = '8,300 1024,300 8,300 1024,300' ]
	tail -n +2 'a b,c.csv' | cut -d, -f4,5 | cmp - expected
	awk '$1 ~ /^[0-9]+$/ { print $1 "," $2 }' out | cmp - expected
}

failed_write_fails_the_run() {
	mkdir gone
	exits 2 env FAULT_RMDIR=gone "$faulty" Alltoall --sizes 1 -r 1 --csv gone/x.csv
	says_once "'gone/x.csv': No such"
}

# The saved times are replaced by ones that no real run can come near.
baseline_is_compared() {
	exits 0 "$hpstress" Alltoall --sizes 1,2 --repetitions 9 --save-baseline saved
	jq '.baseline["Alltoall/1/1"][] = 1e-9 | .baseline["Alltoall/1/2"][] = 1e12' saved >old
	exits 0 "$hpstress" Alltoall --sizes 1,2,4 -r 9 --baseline old --json run.json
	holds '[.timings[].verdict] == ["slower", "faster", null]'
	grep -qE '^ +4 .* n/a +n/a$' out
}

phases_add_up() {
	passes 3 Sendrecv Allreduce --sizes 4,8 --warmup 1 --repetitions 6
	holds '[.profile[] | select(.rank == 2) | [.phase, .rounds]] ==
		[["Sendrecv/3", 10], ["Allreduce/3", 10], ["all", 20]]'
	holds 'all(.profile[]; .compute_seconds > 0 and .global_seconds > 0 and
		(.compute_percent + .neighbours_percent + .global_percent - 100 | fabs) < 0.01)'
	holds 'all(.profile[]; (.neighbours_seconds == 0) == (.phase | test("Allreduce")))'
	holds 'all(.profile[]; .hits == null and .misses == null and .pinned_bytes == null)'
}

counters_on_one_rank() {
	exits 0 "$mpiexec" -n 1 "$faulty" Bcast Alltoall -s 8 --warmup 0 -r 2 --json run.json : \
		-n 1 env FAKE_COUNTERS=1 "$faulty"
	holds '[.profile[] | select(.phase == "Alltoall/2") | [.hits, .misses, .pinned_bytes]]
		== [[null, null, null], [20, 2, 8192]]'
	# Two rounds are a first and a last, which leaves no time to report.
	grep -qE '^Alltoall/2 +0( +n/a){10}$' out
}

# launcher_is NAME SETTING...
launcher_is() {
	exits 0 env "${@:2}" "$hpstress" Barrier --repetitions 1
	grep -qE "^# launcher +$1$" out
}

# zone ROOT ZONE NAME ENERGY [RANGE]
zone() {
	local directory=$1/sys/class/powercap/$2
	mkdir -p "$directory"
	echo "$3" >"$directory/name"
	echo "$4" >"$directory/energy_uj"
	[ -z "${5:-}" ] || echo "$5" >"$directory/max_energy_range_uj"
}

# hugepages ROOT SIZE TOTAL FREE
hugepages() {
	local directory=$1/sys/kernel/mm/hugepages/hugepages-$2 name
	mkdir -p "$directory"
	for name in resv surplus nr_overcommit; do
		echo 0 >"$directory/${name}_hugepages"
	done
	echo "$3" >"$directory/nr_hugepages"
	echo "$4" >"$directory/free_hugepages"
}

# Node 0 has a counter that wraps twice, and broken ones. Node 1 has nothing. Node 2's
# counter wraps, but does not say where.
figures_of_three_nodes() {
	local counter=sys/class/powercap/intel-rapl:0/energy_uj
	zone full intel-rapl:0 package-0 9000000 10000000
	zone full intel-rapl:0:0 core 5 10000000
	zone full intel-rapl-mmio:0 package-0 5 10000000
	zone full intel-rapl:1 package-1 garbage 10000000
	zone full intel-rapl:2 package-2 0 10000000
	rm full/sys/class/powercap/intel-rapl:2/energy_uj
	hugepages full 2048kB 64 48
	hugepages full 1048576kB 2 garbage
	mkdir -p empty/sys
	zone rangeless intel-rapl:0 package-0 9000000

	exits 0 "$mpiexec" -n 1 env FAKE_NODE=0 "FAKE_ENERGY_FILE=full/$counter" \
		FAKE_ENERGY=2000000,8000000,1500000 "$faulty" --sysroot full --json run.json \
		Alltoall --min-ranks 4 --sizes 1,2,3 --warmup 0 --repetitions 1 : \
		-n 1 env FAKE_NODE=0 "$faulty" --sysroot full : \
		-n 1 env FAKE_NODE=1 "$faulty" --sysroot empty : \
		-n 1 env FAKE_NODE=2 "FAKE_ENERGY_FILE=rangeless/$counter" FAKE_ENERGY=7 \
		"$faulty" --sysroot rangeless
	holds '[.nodes[] | select(.figure == "energy_joules") | [.rank, .of, .value]] ==
		[[0, "package-0", 12.5], [0, "package-1", null], [0, "package-2", null],
		 [2, null, null], [3, "package-0", null]]'
	holds '[.nodes[] | select(.figure != "energy_joules") | [.rank, .value]] ==
		[[0, 64], [0, 48], [0, null], [0, null], [2, null], [2, null], [3, null],
		 [3, null]]'
	grep -qE '^"n1\\x1b +2 energy_joules +n/a +n/a$' out
}

# Without the limit, these runs would take hours.
time_limit_ends_the_run() {
	passes 2 Sendrecv Barrier --sizes 8 --repetitions 1000000000 --time-limit 1.3
	holds 'all(.timings[]; .repetitions < 1e9) and (.timings | length) + .cases_not_run == 2'
	[ ! -s err ]
	passes 3 --warmup 1000000000 --time-limit 0.001ms
	holds '(.timings | length) == 1 and .cases_not_run > 500'
	grep -q '^# The time limit left [0-9]* more not run' out
}

check "the CSV and the JSON match the table" files_match_the_table
check "a file that cannot be written fails the run" failed_write_fails_the_run
check "a run is compared with its baseline" baseline_is_compared
check "each rank's time adds up in each phase" phases_add_up
check "counters show where a rank has them, and n/a elsewhere" counters_on_one_rank
check "no launcher is named none" launcher_is none
check "srun is recognised" launcher_is srun SLURM_STEP_ID=0
check "an unknown launcher is no error" launcher_is unknown ALPS_APP_PE=0
check "one rank reads each node, through wraps and gaps" figures_of_three_nodes
check "the time limit ends the run" time_limit_ends_the_run
check "progress shows on a terminal, and not in the table" progress_on_a_terminal
finish
