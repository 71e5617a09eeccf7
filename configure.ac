AC_INIT([libhugepin], [0.1.0])
AC_CONFIG_AUX_DIR([build-aux])
AC_CONFIG_MACRO_DIRS([m4])
AC_CONFIG_HEADERS([config.h])
AM_INIT_AUTOMAKE([foreign subdir-objects tar-ustar -Wall -Wno-portability])
AM_SILENT_RULES([yes])

AC_PROG_CC
AC_USE_SYSTEM_EXTENSIONS
AC_SYS_LARGEFILE
AM_PROG_AR
LT_INIT
PKG_PROG_PKG_CONFIG
PKG_INSTALLDIR
AS_IF([test "$prefix" = NONE], [prefix=$ac_default_prefix])
HP_SUMMARY([prefix], [$prefix])
HP_SUMMARY([compiler], [$CC $CFLAGS])
HP_SUMMARY([libraries], [shared: $enable_shared, static: $enable_static])

AC_CHECK_HEADER([bsd/sys/tree.h], [], [AC_MSG_ERROR([libbsd's sys/tree.h is missing])])
AC_CHECK_FUNC([_dl_find_object], [], [AC_MSG_ERROR([glibc 2.35 or newer is needed])])
PKG_CHECK_MODULES([VERBS], [libibverbs])
PKG_CHECK_MODULES([NUMA], [numa])
AC_SUBST([PC_REQUIRES], ["libibverbs numa"])

HP_WITH_MODULES([uring], [URING], [liburing >= 2.3], [the io_uring backend])
AS_IF([test "$with_uring" = yes], [PC_REQUIRES="$PC_REQUIRES liburing"])
HP_WITH_MODULES([check], [CHECK], [check], [the tests])
HP_WITH_MODULES([libfabric], [FABRIC], [libfabric], [the libfabric example])
HP_WITH_MODULES([tools], [TOOLS], [smartcols jansson], [the tools])
AS_IF([test "$with_tools" = yes], [
	PKG_CHECK_MODULES([SMARTCOLS], [smartcols])
	PKG_CHECK_MODULES([JANSSON], [jansson])])

HP_VALGRIND
HP_UCX
HP_MPI
HP_OMPI

AC_CONFIG_FILES([Makefile hugepin.pc])
AC_OUTPUT
HP_PRINT_SUMMARY
