noinst_LIBRARIES = libsquare.a
libsquare_a_SOURCES = schedule.cc square.cc

lib_LTLIBRARIES = libhalve.la negate.la
libhalve_la_SOURCES = halve.cc
negate_la_SOURCES = negate.c
negate_la_LDFLAGS = -module -avoid-version

noinst_PROGRAMS = kernels_test
kernels_test_SOURCES = kernels_test.cc
kernels_test_LDADD = libsquare.a libhalve.la

check-local:
	./kernels_test square
	./kernels_test halve
	./kernels_test .libs/negate.so
