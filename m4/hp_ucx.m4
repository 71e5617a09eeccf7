# HP_UCX
# Looks for UCX, the peer of the benchmarks and of the hazard suite. The library never
# links it. Sets UCX_CFLAGS, UCX_LIBS, UCX_LIBDIR and the conditional HAVE_UCX.
AC_DEFUN([HP_UCX], [
AC_ARG_WITH([ucx],
	[AS_HELP_STRING([--with-ucx@<:@=DIR@:>@],
		[compare with the UCX under DIR @<:@default: the system's, if any@:>@])],
	[], [with_ucx=check])

AS_CASE([$with_ucx],
	[no], [hp_ucx_module=],
	[yes|check], [hp_ucx_module=ucx-ucs],
	[hp_ucx_module=$with_ucx/lib/pkgconfig/ucx-ucs.pc])

AC_MSG_CHECKING([for UCX])
hp_ucx_version=no
AS_IF([test -n "$hp_ucx_module" && $PKG_CONFIG --exists "$hp_ucx_module"],
	[hp_ucx_version=`$PKG_CONFIG --modversion "$hp_ucx_module"`])
AC_MSG_RESULT([$hp_ucx_version])

AS_IF([test "$hp_ucx_version" != no], [
	UCX_LIBDIR=`$PKG_CONFIG --variable=libdir "$hp_ucx_module"`
	UCX_CFLAGS=`$PKG_CONFIG --cflags "$hp_ucx_module" | sed 's/^-I/-isystem /'`
	dnl No -L: the prefix may hold a libibverbs of its own, which must not be linked.
	dnl Libtool moves these flags before the archives that need them.
	UCX_LIBS="-Wl,--push-state,--no-as-needed,$UCX_LIBDIR/libucs.so,$UCX_LIBDIR/libucm.so"
	UCX_LIBS="$UCX_LIBS -Wl,--pop-state,-rpath,$UCX_LIBDIR"
	AC_DEFINE([HAVE_UCX], [1], [Define if UCX is there to compare with.])
	AC_DEFINE_UNQUOTED([UCX_RELEASE], ["$hp_ucx_version"], [The version of UCX.])

	hp_saved_CPPFLAGS=$CPPFLAGS
	CPPFLAGS="$CPPFLAGS $UCX_CFLAGS"
	AC_CHECK_MEMBERS([ucs_rcache_params_t.alignment, ucs_rcache_ops_t.merge], [], [],
		[#include <ucs/memory/rcache.h>])
	AC_CHECK_DECLS([UCS_RCACHE_FLAG_NEED_LRU_LOCK], [], [],
		[#include <ucs/memory/rcache.h>])
	CPPFLAGS=$hp_saved_CPPFLAGS
], [test "$with_ucx" != no && test "$with_ucx" != check],
	[AC_MSG_ERROR([--with-ucx: pkg-config cannot find $hp_ucx_module])])

HP_SUMMARY([UCX, to compare with], [$hp_ucx_version])
AC_SUBST([UCX_CFLAGS])
AC_SUBST([UCX_LIBS])
AC_SUBST([UCX_LIBDIR])
AM_CONDITIONAL([HAVE_UCX], [test "$hp_ucx_version" != no])
])
