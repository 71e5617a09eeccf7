#!/usr/bin/env bash
# Builds the Debian packages from the tarball. As root, installs, uses and removes them.
# shellcheck source=tests/tap.sh
. "${top_srcdir:?}/tests/tap.sh"

mapfile -t packages < <(sed -n 's/^Package: //p' "$top_srcdir/debian/control")

apt_get() {
	apt-get -qq -y -o DPkg::Lock::Timeout=300 "$@"
}

build() {
	make dist
	tar -xf libhugepin-*.tar.gz -C "$scratch"
	cd "$scratch"/libhugepin-*/
	DEB_BUILD_OPTIONS="nocheck noautodbgsym parallel=$(nproc)" \
		DEB_BUILD_PROFILES=nocheck dpkg-buildpackage --build=binary --no-sign
	for package in "${packages[@]}"; do
		ls "../${package}_"*.deb
	done
}

library_depends_on_no_mpi() {
	dpkg-deb -f "$scratch"/libhugepin0_*.deb Depends | tee "$scratch/depends"
	! grep -E 'mpi|ucx|jansson|smartcols' "$scratch/depends"
}

install_and_use() {
	local flags components

	trap 'apt_get purge "${packages[@]}"' EXIT
	apt_get install --no-install-recommends "$scratch"/*.deb
	read -ra flags < <(pkg-config --cflags --libs hugepin)
	cc "$top_srcdir/tests/package/user.c" "${flags[@]}" -o "$scratch/user"
	"$scratch/user"
	/usr/bin/hpinfo --json | jq -e '.mounts | type == "array"'
	/usr/bin/hpstress --help

	components=$(pkg-config --variable=libdir hugepin)/openmpi
	grep -F "$components" /usr/share/hugepin/hugepin.conf
	OMPI_MCA_mca_base_component_path=$components ompi_info >"$scratch/components"
	grep 'MCA mpool: hugepin' "$scratch/components"
	grep 'MCA rcache: hugepin' "$scratch/components"
}

check "the packages build" build
check "the library's package needs no MPI" library_depends_on_no_mpi
name="the packages install and run"
if [ "$(id -u)" != 0 ]; then
	skip "$name" "it takes root"
elif dpkg-query -s libhugepin0 &>/dev/null; then
	skip "$name" "it would replace the installed libhugepin0"
else
	check "$name" install_and_use
fi
finish
