# make CC=racegate-cc CXX=racegate-c++ && racegate run -- make check

CFLAGS = -O2
CXXFLAGS = $(CFLAGS)
CPPFLAGS = -MMD

all: kernels_test libnegate.so

halve.o negate.o: CPPFLAGS += -fPIC

libsquare.a: schedule.o square.o
	$(AR) rcs $@ $^

lib%.so: %.o
	$(CC) $(CFLAGS) $(LDFLAGS) -shared $< -o $@

kernels_test: kernels_test.o libsquare.a libhalve.so
	$(file >$@.rsp,$^)
	$(CXX) $(CXXFLAGS) $(LDFLAGS) @$@.rsp -Wl,-rpath,'$$ORIGIN' -pthread -ldl -o $@

check:
	./kernels_test square
	./kernels_test halve
	./kernels_test ./libnegate.so

.PHONY: all check
-include *.d
