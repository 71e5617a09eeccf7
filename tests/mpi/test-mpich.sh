#!/usr/bin/env bash
# hpstress builds and runs with MPICH, whichever MPI the tree was configured with.
# shellcheck source=tests/mpi/mpi.sh
. "${top_srcdir:?}/tests/mpi/mpi.sh"

hpstress=$scratch/hpstress
mpiexec=mpiexec.mpich

builds() {
	local jansson
	read -ra jansson < <(pkg-config --cflags --libs jansson)
	"$top_builddir/libtool" --quiet --tag=CC --mode=link mpicc.mpich -no-install \
		-o "$hpstress" -std=gnu11 -pthread -Wall -Wextra -Werror -D_GNU_SOURCE \
		-I"$top_srcdir" -I"$top_srcdir/include" "$top_srcdir"/tools/hpstress/*.c \
		"$top_builddir/tools/stats/libstats.la" "$top_builddir/libhugepin.la" \
		"${jansson[@]}" -lm
}

runs() {
	passes 2 --sizes 0,4100,300K --warmup 0 --repetitions 2 "$@"
	holds '(.run.mpi_library | test("^MPICH.*[0-9]")) and .run.launcher == "mpirun"'
	holds '[.timings[].pattern] | unique | length == 14'
}

refuses_once() {
	exits 2 "$mpiexec" -n 2 "$hpstress" --bogus
	says_once "'--bogus'"
}

if command -v mpicc.mpich >/dev/null; then
	check "hpstress builds with MPICH" builds
	check "every pattern passes with remapped buffers" runs --buffers remapped --unaligned
	check "every pattern passes with MPI_Alloc_mem" runs --memory mpi
	check "a bad option gives one message" refuses_once
	check "progress shows on a terminal" progress_on_a_terminal
else
	skip "hpstress with MPICH" "mpicc.mpich is not installed"
fi
finish
