# HP_OMPI
# Looks for Open MPI with its internal headers, which components are built against.
# Sets OMPI_CFLAGS, OMPI_LIBS (libopen-pal), OMPI_COMPONENT_LIBS (the same, with no run
# path), OMPI_MPI_LIBS (libmpi), OMPI_MPIRUN, OMPI_INFO, and HAVE_OMPI for C and make.
AC_DEFUN([HP_OMPI], [
AC_ARG_WITH([ompi],
	[AS_HELP_STRING([--with-ompi@<:@=DIR@:>@],
		[build components for the Open MPI under DIR
		 @<:@default: the system's, if it has its internal headers@:>@])],
	[], [with_ompi=check])
AC_ARG_VAR([OMPI_CFLAGS], [where Open MPI's headers are, overriding pkg-config])

hp_ompi_module=ompi-c
hp_ompi_path=$PATH
AS_CASE([$with_ompi], [yes|no|check], [], [
	hp_ompi_module=$with_ompi/lib/pkgconfig/ompi-c.pc
	AS_IF([test ! -f "$hp_ompi_module"],
		[hp_ompi_module=$with_ompi/lib64/pkgconfig/ompi-c.pc])
	hp_ompi_path=$with_ompi/bin])

hp_have_ompi=no
AS_IF([test "$with_ompi" != no && $PKG_CONFIG --exists "$hp_ompi_module"], [
	hp_ompi_libdir=`$PKG_CONFIG --variable=libdir "$hp_ompi_module"`
	hp_ompi_includedir=`$PKG_CONFIG --variable=includedir "$hp_ompi_module"`
	AS_IF([test -z "$OMPI_CFLAGS"], [
		OMPI_CFLAGS="-isystem $hp_ompi_includedir -isystem $hp_ompi_includedir/openmpi"
		dnl The headers of version 5 include PMIx's.
		hp_pmix_includedir=`$PKG_CONFIG --variable=includedir pmix 2>/dev/null`
		OMPI_CFLAGS="$OMPI_CFLAGS${hp_pmix_includedir:+ -idirafter $hp_pmix_includedir}"])
	dnl No -L: the prefix may hold a libibverbs of its own, which must not be linked.
	OMPI_COMPONENT_LIBS=-Wl,$hp_ompi_libdir/libopen-pal.so
	OMPI_LIBS="$OMPI_COMPONENT_LIBS -Wl,-rpath,$hp_ompi_libdir"
	OMPI_MPI_LIBS="-Wl,$hp_ompi_libdir/libmpi.so -Wl,-rpath,$hp_ompi_libdir"

	AC_MSG_CHECKING([for the component interface of Open MPI 4 or 5])
	hp_saved_CPPFLAGS=$CPPFLAGS hp_saved_LIBS=$LIBS
	CPPFLAGS="$CPPFLAGS $OMPI_CFLAGS" LIBS="$OMPI_LIBS $LIBS"
	AC_LINK_IFELSE([AC_LANG_PROGRAM([[
#include <opal_config.h>
#include <opal/mca/rcache/base/base.h>
#if OPAL_MAJOR_VERSION < 4 || OPAL_MAJOR_VERSION > 5
#error
#endif
]], [[return mca_rcache_base_module_destroy(0);]])], [hp_have_ompi=yes])
	CPPFLAGS=$hp_saved_CPPFLAGS LIBS=$hp_saved_LIBS
	AC_MSG_RESULT([$hp_have_ompi])
])

AS_IF([test "$hp_have_ompi" = yes], [
	AC_DEFINE([HAVE_OMPI], [1], [Define if Open MPI and its internal headers are there.])
	AC_PATH_PROGS([OMPI_MPIRUN], [mpirun.openmpi mpirun], [], [$hp_ompi_path])
	AC_PATH_PROG([OMPI_INFO], [ompi_info], [], [$hp_ompi_path])
], [test "$with_ompi" != no && test "$with_ompi" != check],
	[AC_MSG_ERROR([--with-ompi: found no Open MPI 4 or 5 with internal headers through
$hp_ompi_module. Install libopenmpi-dev, or build Open MPI --with-devel-headers.])])

AC_SUBST([OMPI_COMPONENT_LIBS])
AC_SUBST([OMPI_LIBS])
AC_SUBST([OMPI_MPI_LIBS])
AM_CONDITIONAL([HAVE_OMPI], [test "$hp_have_ompi" = yes])
HP_SUMMARY([the Open MPI components], [$hp_have_ompi])
])
