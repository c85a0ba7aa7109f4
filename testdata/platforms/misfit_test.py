#!/usr/bin/env python3
"""A glibc that the interceptors do not fit gives no verdict. A library plays its part."""

import os
import sys
from pathlib import Path

sys.path.append(str(Path("testdata/programs/command").absolute()))

import support  # noqa: E402
from support import NO_VERDICT  # noqa: E402

GLIBC = os.confstr("CS_GNU_LIBC_VERSION")
IDLE = "int status;\nint main(void) { return status; }\n"


class Misfit(support.CommandTest):
    def build(self, library, program=IDLE, *flags):
        Path("later.c").write_text(library)
        self.call("clang-19", "-shared", "-fPIC", *flags, "later.c", "-o", "liblater.so")
        Path("main.c").write_text(program)
        self.call("racegate-cc", "main.c", "-Wl,--no-as-needed", "./liblater.so", "-o", "program")

    def run_program(self, **options):
        return self.gate("--trust=liblater.so", "./program", **options)

    def has_no_verdict(self, reason):
        self.run_program(status=NO_VERDICT, says=f"does not fit {GLIBC}: {reason}")

    def calls(self, name):
        self.build(
            f"long {name}(void) {{ return 0; }}\n",
            f"long {name}(void), status;\nint main(void) {{ return status = {name}(); }}\n",
        )

    def test_new_name_of_a_described_function(self):
        for name in ["__isoc2y_strtol", "__qsort_chk"]:
            self.calls(name)
            self.has_no_verdict(f"it cannot check calls of {name}")

    def test_new_name_of_another_function(self):
        self.calls("__isoc2y_abs")
        self.run_program()

    def test_new_layout(self):
        for kind, function in {
            "pthread_barrier_t": "pthread_barrier_init",
            "pthread_cond_t": "pthread_cond_init",
            "pthread_mutex_t": "pthread_mutex_init",
            "sem_t": "sem_init",
        }.items():
            self.build(f"int {function}(void* object) {{ return 0; }}\n", IDLE, "-w")
            self.has_no_verdict(f"it does not know the layout of {kind}")

    def test_new_version_of_a_symbol(self):
        for version, fits in [("GLIBC_2.34", True), ("GLIBC_2.99", False)]:
            Path("versions").write_text(f"{version} {{ sem_clockwait; }};\n")
            library = "int sem_clockwait(void) { return 0; }\n"
            self.build(library, IDLE, "-Wl,--version-script=versions")
            if fits:
                self.run_program()
            else:
                self.has_no_verdict("it cannot follow the new version of sem_clockwait")


if __name__ == "__main__":
    support.main()
