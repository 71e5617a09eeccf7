#!/usr/bin/env bash
# The library as a user gets it: from the tarball or a clone, into a prefix of their own.
# shellcheck source=tests/tap.sh
. "${top_srcdir:?}/tests/tap.sh"

export MAKEFLAGS
MAKEFLAGS=-j$(nproc)
user=$top_srcdir/tests/package/user.c

# The suites have run elsewhere: one test shows that they can be built and started.
distcheck() {
	make distcheck DISTCHECK_CONFIGURE_FLAGS='CFLAGS=-O0 --disable-static' \
		HOST_TESTS=tests/package/test-structs
}

tarball_has_every_tracked_file() {
	git -C "$top_srcdir" ls-files | grep -Ev '^\.(ci/|gitignore)' | sort >"$scratch/tracked"
	tar -tf libhugepin-*.tar.gz | cut -d/ -f2- | sort >"$scratch/shipped"
	! comm -23 "$scratch/tracked" "$scratch/shipped" | grep .
}

# install_as NAME OPTION...: from $scratch/NAME into $scratch/NAME-prefix
install_as() {
	cd "$scratch/$1"
	./configure --prefix="$scratch/$1-prefix" CFLAGS=-O0 --without-mpi --without-ompi \
		--without-ucx --without-libfabric "${@:2}" | tee configure.out
	make install
}

install_tarball() {
	mkdir "$scratch/tarball"
	tar -xf libhugepin-*.tar.gz -C "$scratch/tarball" --strip-components=1
	install_as tarball
	grep -Eq '^  the io_uring backend +yes$' configure.out
	"$scratch/tarball-prefix/bin/hpinfo" --json | jq -e '.mounts | type == "array"'
}

install_clone() {
	git clone -q "file://$top_srcdir" "$scratch/clone"
	autoreconf -i "$scratch/clone"
	install_as clone --without-uring --without-tools --without-check
	grep -Eq '^  the io_uring backend +no$' configure.out
	[ ! -e "$scratch/clone-prefix/bin/hpinfo" ]
	! grep -w liburing "$scratch/clone-prefix/lib/pkgconfig/hugepin.pc"
}

# user_runs NAME c|c++ shared|static [ARGUMENT]
user_runs() {
	local prefix=$scratch/$1-prefix compiler=(cc -std=c99) flags

	[ "$2" = c ] || compiler=(c++ -std=c++11)
	export PKG_CONFIG_PATH=$prefix/lib/pkgconfig
	if [ "$3" = shared ]; then
		read -ra flags < <(pkg-config --cflags --libs hugepin)
		export LD_LIBRARY_PATH=$prefix/lib
	else
		read -ra flags < <(pkg-config --static --cflags --libs hugepin)
		flags+=(-static)
	fi
	"${compiler[@]}" -Wall -Wextra -Wpedantic -Werror -x "$2" "$user" "${flags[@]}" \
		-o "$scratch/user"
	"$scratch/user" "${@:4}"
}

only_a_linked_program_is_wrapped_at_once() {
	local library=$scratch/tarball-prefix/lib/libhugepin.so host=$scratch/host

	cc -D_GNU_SOURCE -fPIE -pie -O0 "${user%/*}/host.c" -o "$host"
	LD_PRELOAD=$library "$host" | grep libhugepin
	LD_PRELOAD=$library HUGEPIN_WATCH=none "$host" | grep '/libc\.so'
	"$host" "$library" | grep '/libc\.so'
}

an_interposer_keeps_its_calls() {
	local library=$scratch/tarball-prefix/lib/libhugepin.so

	cc -D_GNU_SOURCE -fno-pie -no-pie -Wl,-z,lazy "${user%/*}/host.c" -o "$scratch/host"
	cc -D_GNU_SOURCE -fPIC -shared "${user%/*}/interposer.c" -o "$scratch/interposer.so"
	LD_PRELOAD="$scratch/interposer.so $library" "$scratch/host" libm.so.6 >"$scratch/said"
	grep 'saw munmap' "$scratch/said"
}

cmake_user_runs() {
	cmake -S "${user%/*}" -B "$scratch/cmake" -DCMAKE_PREFIX_PATH="$scratch/tarball-prefix"
	cmake --build "$scratch/cmake"
	"$scratch/cmake/user"
}

destdir_and_uninstall() {
	local prefix=$scratch/tarball-prefix stage=$scratch/stage

	cd "$scratch/tarball"
	make install DESTDIR="$stage"
	diff <(cd "$prefix" && find . | sort) <(cd "$stage$prefix" && find . | sort)
	make uninstall DESTDIR="$stage"
	[ -f "$prefix/share/man/man3/hugepin_rcache_get.3" ]
	make uninstall
	! find "$stage" "$prefix" ! -type d | grep .
}

# users_run NAME [ARGUMENT]
users_run() {
	for language in c c++; do
		for linkage in shared static; do
			check "$1: a $language program runs with the $linkage library" \
				user_runs "$1" "$language" "$linkage" "${@:2}"
		done
	done
}

check "make distcheck passes" distcheck
check "the tarball installs" install_tarball
users_run tarball
check "imports are wrapped before main(), but not by a plugin" \
	only_a_linked_program_is_wrapped_at_once
check "a preloaded interposer keeps its calls" an_interposer_keeps_its_calls
check "CMake finds the library" cmake_user_runs
check "DESTDIR gets the same files, and uninstall leaves none" destdir_and_uninstall
if [ -e "$top_srcdir/.git" ]; then
	check "the tarball has every tracked file" tarball_has_every_tracked_file
	check "a clone installs without any optional part" install_clone
	users_run clone callbacks
else
	skip "a clone installs" "this is not a git checkout"
fi
finish
