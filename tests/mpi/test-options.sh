#!/usr/bin/env bash
# hpstress takes options as people type them, and refuses the rest with one message.
# shellcheck source=tests/mpi/mpi.sh
. "${top_srcdir:?}/tests/mpi/mpi.sh"

# refuses MESSAGE ARGUMENT...
refuses() {
	exits 2 "$hpstress" "${@:2}"
	says_once "$1"
	[ ! -s out ]
}

# Each rank records its own status, which the launcher would hide.
every_rank_refuses() {
	rm -f statuses
	# shellcheck disable=SC2016 # for the inner shell
	exits 0 "$mpiexec" -n 3 sh -c '"$@"; echo $? >>statuses' sh "$hpstress" "${@:2}"
	says_once "$1"
	[ ! -s out ]
	[ "$(xargs <statuses)" = "2 2 2" ]
}

as_people_type() {
	exits 0 "$hpstress" --patterns $' reduce-scatter, ALLTOALL\r\n' --buffers Remap \
		--sizes '1k, 2 KiB-8KB,1024,' --repetitions ' 2 ' --time-limit '5 min' \
		--seed 0xff --json run.json
	holds '[.timings[].bytes] == [1024, 2048, 4096, 8192, 1024, 2048, 4096, 8192]'
	holds '.run.seed == "255" and .run.buffers == "remapped"'
}

help_and_manual_agree() {
	local word words
	exits 0 "$hpstress" --help
	words=$(grep -oE -- '--[a-z-]+' out && sed -n '/^Patterns:/,/^$/s/^  //p' out)
	for word in $words; do
		grep -qE -- "(Fl|Cm) ${word#-}( |$)" "$top_srcdir/tools/hpstress/hpstress.1"
	done
}

echo '{"timings": []}' >other.json
check "a bad option fails every rank" every_rank_refuses "'--bogus'" --bogus
check "a bad path fails every rank" every_rank_refuses "'no/x.csv': No such" --csv no/x.csv
check "a missing value" refuses '--sizes needs a value' --sizes
check "an unknown pattern, with an escape" refuses "'Ping.x1b' is not a pat" $'Ping\e'
check "a size that is too large" refuses "'2G' is not a size" --sizes 0..2G
check "a backwards range" refuses 'runs backwards' --sizes 4M..1K
check "no repetitions" refuses "--repetitions: '0'" --repetitions 0
check "a negative seed" refuses "--seed: '-1'" --seed -1
check "a bad time" refuses "--time-limit: '5x'" --time-limit 5x
check "an ambiguous choice" refuses "--buffers: 're' is not" --buffers re
check "remapping a pool's pages" refuses 'use --buffers freed' -m pool -b remapped
check "more ranks than the job has" refuses '--min-ranks' --min-ranks 4
check "a plan with no case" refuses 'nothing to run' PingPong
check "a directory as output" refuses 'Is a directory' --json .
check "one file for two outputs" refuses 'both name' --json same --csv same
check "a file that is no baseline" refuses 'Not a saved baseline' --baseline other.json
check "a missing sysroot" refuses '--sysroot' --sysroot nowhere
check "options work as people type them" as_people_type
check "the manual has every option and pattern" help_and_manual_agree
finish
