#!/usr/bin/env bash
# The examples that need no RDMA device.
# shellcheck source=tests/tap.sh
. "${top_srcdir:?}/tests/tap.sh"

# example PROGRAM NAME FUNCTION
example() {
	if [ -x "examples/$1" ]; then
		check "$2" "$3"
	else
		skip "$2" "configure left examples/$1 out"
	fi
}

demo_verifies_both_memories() {
	examples/demo/demo | tee "$scratch/demo"
	[ "$(grep -c 'moved and verified' "$scratch/demo")" = 2 ]
	grep -q 'gave the same address' "$scratch/demo"
	grep -q 'ns to get and put' "$scratch/demo"
}

uring_copy_keeps_every_byte() {
	head -c 3000001 /dev/urandom >"$scratch/in"
	examples/uring-copy <"$scratch/in" >"$scratch/out"
	cmp "$scratch/in" "$scratch/out"
	examples/uring-copy <"$scratch/out" | examples/uring-copy | cmp "$scratch/in"
}

fabric_key_is_reused() {
	FI_PROVIDER=shm examples/fabric-backend | tee "$scratch/keys"
	[ "$(uniq -c "$scratch/keys" | awk '{ print $1, $2 }')" = '2 key' ]
}

mpi_slices_arrive() {
	OMPI_ALLOW_RUN_AS_ROOT=1 OMPI_ALLOW_RUN_AS_ROOT_CONFIRM=1 \
		OMPI_MCA_rmaps_base_oversubscribe=1 OMPI_MCA_oob_tcp_if_include=lo \
		OMPI_MCA_pml=ob1 OMPI_MCA_btl=self,vader \
		"${MPIEXEC:-mpiexec}" -n 3 examples/mpi-alltoall | tee "$scratch/mpi"
	grep -q '^3 ranks on .*: 0 slices wrong$' "$scratch/mpi"
}

example demo/demo "the demo verifies pool and malloc memory" demo_verifies_both_memories
example uring-copy "uring-copy copies files and pipes" uring_copy_keeps_every_byte
example fabric-backend "the libfabric backend's key is cached" fabric_key_is_reused
example mpi-alltoall "the MPI program's slices arrive" mpi_slices_arrive
finish
