# shellcheck shell=bash
# What ./dev needs from outside, by purpose, and how it gets it.

declare -A packages=(
	[build]='autoconf automake gcc libc6-dev libtool make pkg-config ibverbs-providers
		libbsd-dev libibverbs-dev libjansson-dev libnuma-dev libsmartcols-dev
		liburing-dev'
	[guest]='busybox-static cpio iproute2 kmod qemu-system-x86 xz-utils'
	[test]='check clang jq libclang-rt-dev libfabric-dev libjemalloc-dev libmimalloc-dev
		libmpich-dev libopenmpi-dev libucx-dev mandoc mpich openmpi-bin python3 spin
		libhugetlbfs-bin numactl strace valgrind'
	[lint]='bear clang-format clang-tidy git shellcheck'
	[i386]='gcc-i686-linux-gnu lib32gcc-s1 libc6-dev-i386-cross libc6-i386'
	[aarch64]='gcc-aarch64-linux-gnu libc6-dev-arm64-cross qemu-user'
	[package]='abigail-tools build-essential cmake debhelper git'
)

apt_get() {
	local as_root=()

	[ "$(id -u)" = 0 ] || as_root=(sudo)
	"${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
		apt-get -qq -y -o DPkg::Lock::Timeout=300 "$@" >/dev/null
}

# need PURPOSE...
need() {
	local purpose package missing=()

	for purpose in "$@"; do
		for package in ${packages[$purpose]}; do
			dpkg-query -W -f '${db:Status-Status}\n' "$package" 2>/dev/null |
				grep -qx installed || missing+=("$package")
		done
	done
	if ! command -v apt-get >/dev/null; then
		echo "dev: without apt, provide what Debian calls: ${missing[*]}" >&2
		return
	fi

	if [ ${#missing[@]} -gt 0 ]; then
		echo "dev: installing ${missing[*]}" >&2
		apt_get update
		apt_get install --no-install-recommends "${missing[@]}"
	elif [[ " $* " == *' guest '* ]] && ! apt-cache show linux-image-amd64 &>/dev/null; then
		apt_get update # the guest's kernels are found in apt's lists
	fi
}

# Prints where a current UCX is, or nothing for the system's.
ucx_prefix() {
	local prefix=${UCX_PREFIX:-${XDG_CACHE_HOME:-$HOME/.cache}/libhugepin/ucx}

	if [ -z "${UCX_PREFIX:-}" ] && [ ! -f "$prefix/lib/pkgconfig/ucx-ucs.pc" ]; then
		if ! command -v micromamba >/dev/null ||
			! micromamba create -qy -p "$prefix" --override-channels -c conda-forge \
				'ucx>=1.22' >&2; then
			echo "dev: FALLBACK: comparing with the system's older, slower UCX," \
				"since micromamba is missing or could not fetch conda-forge's" >&2
			return
		fi
	fi
	echo "$prefix"
}
