# Section 3 is generated from the public headers' comments.
EXTRA_DIST += man/pages.awk
MAN_DATE = 2027-01-04
MAN3 = $(DESTDIR)$(mandir)/man3

man/man3/hugepin.3: man/pages.awk $(hugepininclude_HEADERS)
	$(AM_V_GEN)rm -rf man/man3 && $(MKDIR_P) man/man3 && \
	$(AWK) -v out=man/man3 -v version=$(VERSION) -v date=$(MAN_DATE) -f $^

noinst_DATA += man/man3/hugepin.3
CLEANFILES += man/man3/*.3

install-data-local: man/man3/hugepin.3
	$(MKDIR_P) '$(MAN3)'
	$(INSTALL_DATA) man/man3/*.3 '$(MAN3)'

uninstall-local: man/man3/hugepin.3
	for page in man/man3/*.3; do rm -f '$(MAN3)'/$${page##*/}; done
