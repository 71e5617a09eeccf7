#!/usr/bin/env bash
# hpstress runs every pattern in every way, and notices every fault that is planted.
# shellcheck source=tests/mpi/mpi.sh
. "${top_srcdir:?}/tests/mpi/mpi.sh"

every_pattern_at_every_size() {
	passes 4 --repetitions 1 --warmup 0
	holds '[.timings[].pattern] | unique | length == 14'
	holds '[.timings[] | select(.pattern == "Alltoall" and .ranks == 4).bytes] ==
		[0, pow(2; range(23))]'
	holds '[.timings[] | select(.pattern == "PingPong").ranks] | unique == [2]'
	holds '[.timings[] | select(.pattern == "Barrier").ranks] == [2, 4]'
	grep -qE '^ *#bytes +#repetitions +t_min\[usec\] +t_max\[usec\] +t_avg\[usec\]' out
	grep -q '^# #processes = 2; 2 more waiting$' out
}

# passes_all RANKS OPTION...
passes_all() {
	passes "$@" --sizes 0,1,4100,300K --repetitions 3 --warmup 0
	holds '[.timings[].pattern] | unique | length == 14'
}

odd_job() {
	passes_all 3 --buffers remapped --unaligned
	holds '[.timings[].ranks] | unique == [2, 3]'
}

groups_and_threads() {
	passes 5 PingPong Exchange Alltoall Put Get --multi --threads 2 --sizes 70K -r 3
	holds '[.timings[] | [.ranks, .groups]] | unique == [[2, 2], [4, 1], [5, 1]]'
	holds 'all(.timings[]; .samples == 6)'
}

# second_rank_has STATUS SETTING ARGUMENT...: two ranks, of which the second has SETTING.
second_rank_has() {
	local status=$1 setting=$2
	shift 2
	exits "$status" "$mpiexec" -n 1 "$faulty" "$@" : -n 1 env "$setting" "$faulty" "$@"
}

# flip_is_named PATTERN OFFSET: the last byte that rank 1 receives.
flip_is_named() {
	second_rank_has 1 "FAULT_FLIP=$2" "$1" --sizes 16K --seed 77 --csv never.csv
	says_once "wrong data: $1 .*rank 1, size 16384, offset $2 of the receive .*\(1 of .*--seed 77$"
	[ ! -e never.csv ]
}

seed_replays_the_data() {
	local seed
	second_rank_has 1 FAULT_FLIP=5 PingPong Allgather --sizes 8,4K
	grep '^hpstress: ' err >first
	seed=$(sed 's/.*--seed //' first)
	second_rank_has 1 FAULT_FLIP=5 PingPong --sizes 4K --seed "$seed"
	grep '^hpstress: ' err | cmp - first
}

lost_message() {
	second_rank_has 1 FAULT_DROP=3 Alltoall --sizes 1000 --warmup 0 --repetitions 3
	says_once 'round 2: rank 1, size 1000, offset 0 .*\(1000 of 1000 bytes'
}

no_memory_on_one_rank() {
	second_rank_has 2 FAULT_NO_MEMORY=1 Put --sizes 1K --memory mpi
	says_once 'rank 1 cannot get a buffer of 1024 bytes from mpi'
}

# traces SETTING COUNT PATTERN OPTION...: four rounds on one rank give COUNT such lines.
traces() {
	exits 0 env "$1=1" "$faulty" Alltoall --sizes 100 --warmup 0 -r 4 --seed 1 "${@:4}"
	[ "$(grep -c "^trace $3" out)" = "$2" ]
}

unaligned_buffers_move() {
	traces TRACE 4 'offset [0-9]*[13579]$' --unaligned
	[ "$(grep '^trace offset' out | sort -u | wc -l)" = 4 ]
}

check "every pattern passes from 0 to 4 MiB" every_pattern_at_every_size
check "remapped, unaligned buffers pass on 3 ranks" odd_job
check "freed malloc buffers pass" passes_all 2 --buffers freed
check "freed MPI_Alloc_mem buffers pass" passes_all 2 --memory mpi --buffers freed
check "unaligned pool buffers pass" passes_all 2 --memory pool --unaligned
check "several groups and threads pass" groups_and_threads
for pattern in PingPong PingPing Sendrecv Exchange Reduce Allreduce Bcast Put Get; do
	check "a wrong byte in $pattern is named" flip_is_named "$pattern" 16383
done
for pattern in Allgather Allgatherv Alltoall; do
	check "a wrong byte in $pattern is named" flip_is_named "$pattern" 32767
done
check "a wrong byte in Reduce_scatter is named" flip_is_named Reduce_scatter 8191
check "the printed seed replays the same bytes" seed_replays_the_data
check "a last message that never lands is noticed" lost_message
check "one rank without memory stops all" no_memory_on_one_rank
check "reused buffers are allocated once" traces TRACE 2 'allocation from mpi' -m mpi
check "freed buffers are allocated each round" traces TRACE 8 'allocation from pool' \
	--memory pool --buffers freed
check "remapped buffers have new pages" traces TRACE_PAGES 4 'page new' --buffers remapped
check "unaligned buffers move" unaligned_buffers_move
finish
