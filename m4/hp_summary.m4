# HP_SUMMARY(WHAT, VALUE)
# Adds a row to the table that ends configure.
AC_DEFUN([HP_SUMMARY],
[hp_summary="$hp_summary
$(printf '  %-28s %s' "$1" "$2")"])

# HP_PRINT_SUMMARY
# Prints that table.
AC_DEFUN([HP_PRINT_SUMMARY],
[AC_MSG_RESULT([
$PACKAGE_STRING$hp_summary
])])
