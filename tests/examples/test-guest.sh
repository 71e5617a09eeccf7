#!/usr/bin/env bash
# The examples on a real RDMA device, and the demo as an ordinary user would run it.
# shellcheck source=tests/tap.sh
. "${top_srcdir:?}/tests/tap.sh"

# One pin for the pool's chunk, and at most one for each of four buffers.
rendezvous_pins_once_a_buffer() {
	examples/rendezvous | tee "$scratch/out"
	grep -qx 'sent 16 messages with [2-5] pins' "$scratch/out"
	grep -qx 'verified 16 messages with [2-5] pins' "$scratch/out"
}

# demo_shows BACKEND PAGES [PREFIX...]
demo_shows() {
	"${@:3}" "$scratch/demo" | tee "$scratch/out"
	grep -q "^Backend: $1" "$scratch/out"
	grep -Eq "^Pool memory: ($2)," "$scratch/out"
	[ "$(grep -c 'ns to get and put' "$scratch/out")" = 2 ]
}

# Takes the hugepages and privileges away, and the device too if $1 is not empty.
as_ordinary_user() (
	pages=/sys/kernel/mm/hugepages/hugepages-2048kB/nr_hugepages
	count=$(cat "$pages")
	trap 'echo "$count" >"$pages"; chmod 666 /dev/infiniband/*' EXIT
	echo 0 >"$pages"
	[ -z "$1" ] || chmod 600 /dev/infiniband/*
	prlimit --memlock=$((8 << 20)) setpriv --reuid=65534 --regid=65534 --clear-groups \
		env LD_LIBRARY_PATH="$scratch" "${@:2}"
)

# That user may not be able to enter the build directory.
cp examples/demo/demo .libs/libhugepin.so.* "$scratch"
chmod 755 "$scratch"
small_pages='transparent hugepages|base pages'

check "rendezvous verifies its messages between two processes" rendezvous_pins_once_a_buffer
check "the demo uses verbs and hugetlbfs" demo_shows verbs hugetlbfs
check "the demo needs no privilege or hugepages on verbs" \
	demo_shows verbs "$small_pages" as_ordinary_user ''
check "the demo needs no privilege or hugepages on io_uring" \
	demo_shows io_uring "$small_pages" as_ordinary_user no-device
finish
