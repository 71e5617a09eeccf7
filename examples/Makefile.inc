noinst_LTLIBRARIES += examples/rc/librc.la
examples_rc_librc_la_SOURCES = examples/rc/loopback.c examples/rc/loopback.h \
	examples/rc/rc.c examples/rc/rc.h
examples_rc_librc_la_CFLAGS = $(AM_CFLAGS) $(VERBS_CFLAGS)
examples_rc_librc_la_LIBADD = $(VERBS_LIBS)

noinst_HEADERS += examples/example.h examples/fixed-io.h examples/pattern.h

noinst_PROGRAMS += examples/rendezvous
examples_rendezvous_CFLAGS = $(AM_CFLAGS) $(VERBS_CFLAGS)
examples_rendezvous_LDADD = examples/rc/librc.la libhugepin.la
examples_rendezvous_LDFLAGS = -no-install

if HAVE_URING
noinst_PROGRAMS += examples/demo/demo examples/uring-copy
examples_demo_demo_SOURCES = examples/demo/demo.c examples/demo/wire-uring.c \
	examples/demo/wire-verbs.c examples/demo/wire.h
examples_demo_demo_CFLAGS = $(AM_CFLAGS) $(URING_CFLAGS) $(VERBS_CFLAGS)
examples_demo_demo_LDADD = examples/rc/librc.la libhugepin.la $(URING_LIBS)
examples_demo_demo_LDFLAGS = -no-install
examples_uring_copy_CFLAGS = $(AM_CFLAGS) $(URING_CFLAGS)
examples_uring_copy_LDADD = libhugepin.la $(URING_LIBS)
examples_uring_copy_LDFLAGS = -no-install
endif

if HAVE_FABRIC
noinst_PROGRAMS += examples/fabric-backend
examples_fabric_backend_CFLAGS = $(AM_CFLAGS) $(FABRIC_CFLAGS)
examples_fabric_backend_LDADD = libhugepin.la $(FABRIC_LIBS)
examples_fabric_backend_LDFLAGS = -no-install
endif

if HAVE_MPI
noinst_PROGRAMS += examples/mpi-alltoall
examples_mpi_alltoall_CFLAGS = $(AM_CFLAGS) $(MPI_CFLAGS)
examples_mpi_alltoall_LDADD = libhugepin.la $(MPI_LIBS)
examples_mpi_alltoall_LDFLAGS = -no-install
endif
