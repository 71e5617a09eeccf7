# HP_MPI
# Finds an MPI library through its compiler wrapper.
# Sets have_mpi, MPICC, MPI_CFLAGS, MPI_LIBS and the conditional HAVE_MPI.
AC_DEFUN([HP_MPI], [
AC_ARG_WITH([mpi],
	[AS_HELP_STRING([--with-mpi@<:@=MPICC@:>@],
		[build hpstress with this MPI compiler @<:@default: mpicc, if it works@:>@])],
	[], [with_mpi=auto])
AC_ARG_VAR([MPICC], [MPI compiler wrapper])
AC_ARG_VAR([MPI_CFLAGS], [C compiler flags for MPI, overriding MPICC's])
AC_ARG_VAR([MPI_LIBS], [linker flags for MPI, overriding MPICC's])
AS_CASE([$with_mpi], [auto|yes|no], [: "${MPICC:=mpicc}"], [MPICC=$with_mpi])

have_mpi=no
AS_IF([test "$with_mpi" != no], [
	AC_MSG_CHECKING([for MPI 3 through $MPICC])
	# Only the wrapper's paths and libraries are taken, so that CC stays the compiler.
	hp_mpi_cflags= hp_mpi_libs=
	for hp_flag in $($MPICC -show 2>&AS_MESSAGE_LOG_FD); do
		AS_CASE([$hp_flag],
			[-I*], [hp_mpi_cflags="$hp_mpi_cflags -isystem ${hp_flag@%:@-I}"],
			[-L*|-l*|-Wl,*], [hp_mpi_libs="$hp_mpi_libs $hp_flag"])
	done
	: "${MPI_CFLAGS:=$hp_mpi_cflags}" "${MPI_LIBS:=$hp_mpi_libs}"

	hp_saved_cflags=$CFLAGS hp_saved_libs=$LIBS
	CFLAGS="$CFLAGS $MPI_CFLAGS" LIBS="$MPI_LIBS $LIBS"
	AC_LINK_IFELSE([AC_LANG_PROGRAM([[#include <mpi.h>]], [[return MPI_T_finalize();]])],
		[have_mpi=yes], [MPI_CFLAGS= MPI_LIBS=])
	CFLAGS=$hp_saved_cflags LIBS=$hp_saved_libs
	AC_MSG_RESULT([$have_mpi])
	AS_IF([test "$have_mpi" = no && test "$with_mpi" != auto],
		[AC_MSG_ERROR([cannot build an MPI program with the flags of '$MPICC -show'])])
])
AM_CONDITIONAL([HAVE_MPI], [test "$have_mpi" = yes])
HP_SUMMARY([MPI, for hpstress], [$have_mpi])
])
