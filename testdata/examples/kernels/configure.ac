# autoreconf --install && mkdir build && cd build
# ../configure CC=racegate-cc CXX=racegate-c++ && make && racegate run -- make check

AC_INIT([kernels], [1.0])
AM_INIT_AUTOMAKE([foreign])
AC_PROG_CC
AC_PROG_CXX
LT_INIT([dlopen disable-static])
AC_SEARCH_LIBS([dlopen], [dl])
AC_SEARCH_LIBS([pthread_create], [pthread])
AC_CONFIG_FILES([Makefile])
AC_OUTPUT
