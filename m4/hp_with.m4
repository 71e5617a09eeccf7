# HP_WITH_MODULES(NAME, PREFIX, MODULES, WHAT)
# WHAT is built if pkg-config has MODULES; --with-NAME insists and --without-NAME declines.
# Sets with_NAME to yes or no, PREFIX_CFLAGS and PREFIX_LIBS, and HAVE_PREFIX for C and make.
AC_DEFUN([HP_WITH_MODULES],
[AC_ARG_WITH([$1], [AS_HELP_STRING([--with-$1], [build $4 (default: if $3 is found)])],
	[], [with_$1=auto])
AS_CASE([$with_$1],
	[no], [],
	[yes], [PKG_CHECK_MODULES([$2], [$3])],
	[auto], [PKG_CHECK_MODULES([$2], [$3], [with_$1=yes], [with_$1=no])],
	[AC_MSG_ERROR([--with-$1 takes no value: point PKG_CONFIG_PATH at $3])])
AS_IF([test "$with_$1" = yes], [AC_DEFINE([HAVE_$2], [1], [Define to build $4.])])
AM_CONDITIONAL([HAVE_$2], [test "$with_$1" = yes])
HP_SUMMARY([$4], [$with_$1])])
