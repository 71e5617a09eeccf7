# HP_VALGRIND
# With Valgrind's header, memcheck sees a pool's blocks.
AC_DEFUN([HP_VALGRIND],
[AC_CHECK_HEADERS([valgrind/memcheck.h])
HP_SUMMARY([pool blocks in Valgrind], [$ac_cv_header_valgrind_memcheck_h])])
