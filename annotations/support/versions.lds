/* The versions of interposed symbols; see interpose.h. RACEGATE must come first. */
RACEGATE {};
GOMP_4.0 {};
GOMP_4.5 {};
GOMP_5.0 {};
VERSION {};
CXXABI_1.3.13 {};
GCC_3.0 {};
GLIBCXX_3.4 {};
GLIBCXX_3.4.21 {};
