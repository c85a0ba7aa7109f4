#!/usr/bin/env python3
"""racegate run, report, baseline and doctor, as a user calls them."""

import fcntl
import json
import os
import pty
import shutil
import signal
import stat
import struct
import subprocess
import tempfile
import termios
from pathlib import Path

import support
from support import FINDINGS, NO_VERDICT, ON_ARM, OWN_ERROR, CommandTest, subject

QEMU = "" if ON_ARM else "qemu-aarch64 -L /usr/aarch64-linux-gnu"


def script(text):
    """A shell command in which $0 is the subject."""
    return ["sh", "-c", text, subject()]


def is_alive(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(") ")[2][0] != "Z"
    except (FileNotFoundError, ProcessLookupError):
        return False


class Hanging:
    """A run whose program has said that it hangs."""

    def __init__(self, *words, out="out"):
        self.run = subprocess.Popen(
            ["racegate", "run", "--out", out, *words],
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )
        self.pid = int(self.run.stdout.readline().split()[1])

    def end(self, number):
        self.run.send_signal(number)
        self.run.communicate(timeout=60)
        return self.run.returncode


class Status(CommandTest):
    def test_clean(self):
        self.gate("--", subject(), "clean")
        self.assertEqual(self.kinds(), [])

    def test_finding(self):
        done = self.gate("--", subject(), "race", status=FINDINGS, says="first_global")
        self.assertEqual(self.kinds(), ["race"])
        self.assertEqual(done.stdout, "")
        self.assertNotIn("\x1b", done.stderr)

    def test_finding_comes_before_failure(self):
        self.gate(subject(), "race", "fail", status=FINDINGS)

    def test_failure_is_passed_on(self):
        self.gate(subject(), "clean", "fail", status=3)
        self.gate(subject(), "clean", "abort", status=128 + signal.SIGABRT)
        self.gate("false", status=1)

    def test_nothing_checked(self):
        self.gate("true", status=NO_VERDICT)

    def test_wrong_calls(self):
        self.refused(says="no command")
        self.refused("rnu", says="rnu")
        self.refused("run", says="nothing to run")
        self.refused("run", "--bogus", "true", says="--bogus")
        self.refused("run", "--out", says="--out needs")
        self.refused("run", "--out", "--", "true", says="--out needs")
        self.refused("run", "--out=a", "--out=b", "true", says="only once")
        self.refused("run", "--repeat=0", "true", says="--repeat")
        self.refused("run", "--timeout=nan", "true", says="--timeout")
        self.refused("run", "--suppressions=absent", "true", says="absent")
        self.refused("run", "--", "no-such-\x1b[31m", says="no-such-\\x1b")
        self.refused("run", "--", self.folder, says="cannot run")
        self.refused("report", says="result folder")
        self.refused("report", "--format=pdf", ".", says="pdf")
        self.refused("report", "absent", says="absent")

    def test_help_and_version(self):
        for name in ["", "cc", "c++", "run", "report", "baseline", "launch", "gcc-flags", "doctor"]:
            self.call("racegate", *name.split(), "--help", says="Usage: racegate")
            self.call("racegate", *name.split(), "--version", says="racegate 0.")


class Options(CommandTest):
    def test_suppressions(self):
        Path("one").write_text("race:WriteFirst\n")
        Path("two").write_text("race:second_global\n")
        steps = [subject(), "race", "other-race"]
        self.gate("--suppressions=one", *steps, status=FINDINGS, says="WriteSecond")
        self.gate("--suppressions=one", "--suppressions=two", *steps)

    def test_require_instrumented(self):
        self.gate("--require-instrumented=subject", subject(), "clean")
        self.gate("--require-instrumented=libc", subject(), "clean", status=NO_VERDICT, says="libc")

    def test_strict_lock_order(self):
        self.gate(subject(), "harmless-cycle")
        self.gate("--strict-lock-order", subject(), "harmless-cycle", status=FINDINGS)
        self.assertEqual(self.kinds(), ["lock-order"])

    def test_repeat_finds_what_one_run_misses(self):
        third_races = script('echo >>count; [ $(wc -l <count) = 3 ] && "$0" race || "$0" clean')
        self.gate("--repeat=4", *third_races, status=FINDINGS)
        self.assertEqual(Path("count").read_text(), "\n" * 4)

    def test_repeat_keeps_a_failure(self):
        self.gate("--repeat=2", *script('[ -e again ] || { >again; "$0" fail; }'), status=3)

    def test_halt_on_finding(self):
        hangs = script('"$0" race hang; touch next')
        self.gate("--halt-on-finding", "--timeout=60", *hangs, status=FINDINGS)
        self.assertNotIn("--timeout", json.dumps(self.report()))
        self.assertFalse(Path("next").exists())

    def test_timeout_shows_threads(self):
        done = self.gate("--timeout=3", subject(), "hang", status=NO_VERDICT, says="--timeout")
        self.assertIn("main thread", done.stderr)
        self.assertFalse(is_alive(int(done.stdout.split()[1])))

    def test_timeout_ends_unchecked_programs(self):
        stubborn = ["sh", "-c", "trap '' TERM PWR; sleep 1000 & sleep 1000"]
        self.gate("--timeout=0.1", *stubborn, status=NO_VERDICT, says="--timeout")

    def test_deadlock_ends_the_run(self):
        self.gate("--timeout=60", *script('"$0" deadlock & sleep 1000'), status=FINDINGS)
        self.assertNotIn("--timeout", json.dumps(self.report()))
        self.assertIn("deadlock", self.kinds())

    def test_hidden_deadlock_still_loses_the_rest(self):
        Path("known").write_text("deadlock:Nest\n")
        ignored = script('"$0" deadlock race; true')
        self.gate("--suppressions=known", *ignored, status=NO_VERDICT, says="never ran")

    def test_settings_reach_the_runtime(self):
        done = self.gate("--all-schedules", "--annotated-deadlock=2.5", "env", status=NO_VERDICT)
        self.assertIn("RACEGATE_ALL_SCHEDULES=1\n", done.stdout)
        self.assertIn("RACEGATE_ANNOTATED_DEADLOCK_MS=2500\n", done.stdout)


class Children(CommandTest):
    def test_ignored_status(self):
        self.gate(*script('"$0" race; "$0" other-race; true'), status=FINDINGS)
        self.assertEqual(self.kinds(), ["race", "race"])

    def test_daemon(self):
        self.gate(subject(), "daemonize", "race", status=FINDINGS)
        self.gate(subject(), "daemonize", "clean")

    def test_daemon_that_stays(self):
        steps = [subject(), "daemonize", "hang"]
        self.gate("--linger=1", *steps, status=NO_VERDICT, says="--linger")

    def test_unchecked_server_is_left_running(self):
        serve = script('"$0" clean; sleep 1000 >/dev/null 2>&1 & echo $!')
        pid = int(self.gate("--linger=0.2", *serve, says="left running").stdout)
        self.assertTrue(is_alive(pid))
        os.kill(pid, signal.SIGKILL)

    def test_server_is_awaited_once_however_many_repetitions(self):
        serve = script('"$0" clean; [ -e up ] || { >up; sleep 1000 >/dev/null 2>&1 & echo $!; }')
        # Awaiting it each time would take longer than any test may.
        pid = int(self.gate("--linger=2", "--repeat=120", *serve, says="left running").stdout)
        os.kill(pid, signal.SIGKILL)

    def test_earlier_jobs_of_the_shell_are_not_ours(self):
        text = "sleep 1000 >/dev/null 2>&1 & echo $!; exec racegate run --timeout=0.1 sleep 1000"
        pid = int(self.call("sh", "-c", text, status=NO_VERDICT).stdout)
        self.assertTrue(is_alive(pid))
        os.kill(pid, signal.SIGKILL)

    def test_cleared_environment(self):
        self.gate(*script('"$0" clean; env -i "$0" race; true'), status=FINDINGS)
        self.gate("env", "-i", subject(), "clean")

    def test_child_killed_from_outside(self):
        kill = script('"$0" clean hang | { read word pid; kill -KILL $pid; }')
        self.gate(*kill, status=NO_VERDICT)

    def test_child_that_cannot_write(self):
        self.gate(*script('"$0" clean; (ulimit -f 0; "$0" race); true'), status=NO_VERDICT)

    def test_records_removed(self):
        remove = script('"$0" clean; rm -r "$RACEGATE_RECORDS"; "$0" race; true')
        self.gate(*remove, status=NO_VERDICT)

    def test_temporary_files_cleared(self):
        os.mkdir("temporary")
        clear = script('"$0" clean; find temporary -type f -delete; "$0" clean')
        self.gate(*clear, status=NO_VERDICT, says="was cleared", env={"TMPDIR": "temporary"})

    def test_emulator_behind_a_script(self):
        guest = subject("--target=aarch64-linux-gnu")
        done = self.gate("sh", "-c", f'{QEMU} "$0" clean', guest)
        self.assertNotIn("ld.so", done.stderr)
        self.gate("sh", "-c", f'{QEMU} "$0" race; true', guest, status=FINDINGS, says="WriteFirst")
        self.gate("--timeout=3", *QEMU.split(), guest, "hang", status=NO_VERDICT)

    def test_started_by_itself(self):
        self.call(subject(), "race", status=FINDINGS, says="WriteFirst")
        self.assertEqual(self.call(subject(), "clean").stderr, "")


class Transparency(CommandTest):
    def test_streams(self):
        done = self.gate(*script('"$0" clean; cat; echo mine >&2'), input="a\0b")
        self.assertEqual(done.stdout, "a\0b")
        self.assertTrue(done.stderr.startswith("mine\n"))

    def test_descriptors(self):
        listing = "ls /proc/self/fd <&- 2>&- 7</dev/null"
        plain = self.call("sh", "-c", listing).stdout
        checked = self.call("sh", "-c", f"racegate run {listing}", status=NO_VERDICT).stdout
        self.assertEqual(checked, plain)

    def test_signal_mask_and_dispositions(self):
        def unusual():
            signal.pthread_sigmask(signal.SIG_BLOCK, [signal.SIGUSR1])
            for number in [signal.SIGCHLD, signal.SIGHUP]:
                signal.signal(number, signal.SIG_IGN)

        show = ["grep", "-E", "^Sig(Blk|Ign)", "/proc/self/status"]
        for setup in [None, unusual]:
            plain = self.call(*show, preexec_fn=setup).stdout
            self.assertEqual(self.gate(*show, status=NO_VERDICT, preexec_fn=setup).stdout, plain)

    def test_signals_are_forwarded(self):
        for number in [signal.SIGINT, signal.SIGTERM, signal.SIGHUP]:
            self.assertEqual(Hanging(subject(), "clean", "hang").end(number), 128 + number)
            self.assertEqual(self.report()["runs"][0]["status"], 128 + number)
        self.assertEqual(Hanging(subject(), "handle-term", "hang").end(signal.SIGTERM), 7)
        self.assertEqual(Hanging(subject(), "race", "hang").end(signal.SIGTERM), FINDINGS)

    def test_findings_print_as_they_happen(self):
        hanging = Hanging(subject(), "race", "hang")
        self.assertTrue(any("WriteFirst" in line for line in hanging.run.stderr))
        self.assertTrue(is_alive(hanging.pid))
        hanging.end(signal.SIGTERM)

    def test_closed_standard_error(self):
        reader, writer = os.pipe()
        os.close(reader)
        words = ["racegate", "run", "--out", "out", subject(), "race"]
        self.assertEqual(subprocess.call(words, stderr=writer), FINDINGS)
        self.assertEqual(self.kinds(), ["race"])

    def on_terminal(self, **environment):
        """Returns what a racy run writes to a terminal, with Ctrl-C once it shows progress."""
        words = ["racegate", "run", str(subject()), "race", "hang"]
        pid, terminal = pty.fork()
        if pid == 0:
            fcntl.ioctl(0, termios.TIOCSWINSZ, struct.pack("4H", 24, 80, 0, 0))
            os.execvpe(words[0], words, {**os.environ, "TERM": "xterm", **environment})
        screen = b""
        while b"findings 1, processes 1" not in screen:
            screen += os.read(terminal, 4096)
        os.write(terminal, b"\x03")
        while b"\x1b[r" not in screen:  # The status line gives its row back.
            screen += os.read(terminal, 4096)
        self.assertEqual(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]), FINDINGS)
        return screen

    def test_terminal(self):
        colour = rb"\x1b\[[0-9;]+m"
        self.assertRegex(self.on_terminal(NO_COLOR=""), colour)
        self.assertNotRegex(self.on_terminal(NO_COLOR="1"), colour)


class Results(CommandTest):
    def test_reused_folder(self):
        self.gate(subject(), "race", status=FINDINGS)
        Path("out/notes.records").write_text("mine")
        self.gate(subject(), "clean")
        self.assertEqual(sorted(os.listdir("out")), ["notes.records", "report.json"])
        self.call("racegate", "report", "out")

    def test_failed_run_does_not_leave_an_earlier_pass(self):
        self.gate(subject(), "clean")
        self.gate("no-such-program", status=OWN_ERROR)
        self.call("racegate", "report", "out", status=NO_VERDICT)

    def test_killed_run_is_no_pass(self):
        self.gate(subject(), "clean")
        self.assertEqual(Hanging(subject(), "hang").end(signal.SIGKILL), -signal.SIGKILL)
        self.call("racegate", "report", "out", status=NO_VERDICT, says="did not finish")

    def test_foreign_report_is_kept(self):
        Path("report.json").write_text('{"version": 1}')
        self.refused("run", "--out=.", "true", says="not written by racegate")
        self.assertEqual(Path("report.json").read_text(), '{"version": 1}')

    def test_report_that_the_command_wrote_is_kept(self):
        own = script('"$0" race; echo mine >out/report.json')
        self.gate(*own, status=OWN_ERROR, says="WriteFirst")
        self.assertEqual(Path("out/report.json").read_text(), "mine\n")

    def test_unusable_folder(self):
        Path("file").touch()
        self.refused("run", "--out=file", "touch", "ran", says="file")
        self.refused("run", "--out=file/below", "touch", "ran", says="file/below")
        self.refused("run", "touch", "ran", says="TMPDIR", env={"TMPDIR": "absent"})
        self.assertFalse(Path("ran").exists())

    def test_folder_removed_by_the_command(self):
        self.gate(*script('rm -r out; "$0" race'), status=FINDINGS)
        self.assertEqual(self.kinds(), ["race"])

    def test_private_and_tidy(self):
        os.mkdir("temporary")
        secrets = {"TMPDIR": "temporary", "TOKEN": "hunter2"}
        self.gate(*script('cd /; "$0" race'), status=FINDINGS, env=secrets, umask=0)
        for path in ["out", "out/report.json"]:
            self.assertEqual(stat.S_IMODE(os.stat(path).st_mode) & 0o077, 0)
        self.assertNotIn("hunter2", Path("out/report.json").read_text())
        self.assertEqual(os.listdir("temporary"), [])

    def test_two_runs_at_once(self):
        first = Hanging(subject(), "race", "hang", out="first")
        self.gate(subject(), "clean")
        self.refused("run", "--out=first", subject(), "clean", says="another racegate run")
        self.assertEqual(first.end(signal.SIGTERM), FINDINGS)

    def test_full_disk(self):
        full = 'ulimit -f 0; trap "" XFSZ; exec racegate run --out=out "$0" clean'
        self.gate(subject(), "clean")
        self.call("racegate", "report", "out", "-o", "/dev/full", status=OWN_ERROR, says="space")
        self.call("sh", "-c", "racegate report out >/dev/full", status=OWN_ERROR, says="space")
        self.call(*script(full), status=OWN_ERROR, says="too large")
        self.call("racegate", "report", "out", status=NO_VERDICT)

    def test_report_merges_and_exits_as_the_gate(self):
        for step in ["race", "other-race"]:
            self.call("racegate", "run", f"--out=shards/{step}", subject(), step, status=FINDINGS)
        merged = self.call("racegate", "report", "shards", "--format", "json", status=FINDINGS)
        self.assertEqual(len(json.loads(merged.stdout)["findings"]), 2)
        marks = {"text": "WriteFirst", "sarif": "2.1.0", "junit": "<testsuite", "html": "<html"}
        for name, mark in marks.items():
            words = ["racegate", "report", f"--format={name}", "-o", name, "shards"]
            self.assertEqual(self.call(*words, status=FINDINGS).stdout, "")
            self.assertIn(mark, Path(name).read_text())

    def test_baseline_is_not_emptied_by_a_run_that_checked_nothing(self):
        self.gate(subject(), "race", status=FINDINGS)
        self.call("racegate", "baseline", "out", "-o", "known")
        self.gate("true", status=NO_VERDICT)
        self.call("racegate", "baseline", "out", "-o", "known", status=NO_VERDICT)
        self.gate("--baseline=known", subject(), "race")

    def test_baseline_of_a_crashed_run_comes_with_a_warning(self):
        self.gate(subject(), "race", "abort", status=FINDINGS)
        self.call("racegate", "baseline", "out", "-o", "known", says="a command failed")


class Places(CommandTest):
    def both_ways(self, *before, **options):
        self.call(*before, "racegate", "run", subject(), "clean", **options)
        self.call(*before, "racegate", "run", subject(), "race", status=FINDINGS, **options)

    def test_limited_address_space(self):
        self.both_ways("prlimit", f"--as={4_000_000 * 1024}")

    def test_another_preload(self):
        jemalloc = {"LD_PRELOAD": "libjemalloc.so.2"}
        self.both_ways(env=jemalloc)
        self.gate("cat", "/proc/self/maps", status=NO_VERDICT, says="jemalloc", env=jemalloc)

    def test_script_that_replaces_the_library_path(self):
        done = self.gate("env", "LD_LIBRARY_PATH=/nowhere", subject(), "race", status=FINDINGS)
        self.assertNotIn("ld.so", done.stderr)

    def test_stripped_program(self):
        self.gate(subject("-s"), "race", status=FINDINGS, says="subject")

    def test_unprivileged_user_in_a_read_only_folder(self):
        with tempfile.TemporaryDirectory(dir="/tmp") as folder:
            racegate = support.install(Path(folder, "prefix")) / "bin/racegate"
            program = shutil.copy(subject(), folder)
            os.chmod(folder, 0o555)
            options = {"cwd": folder, "env": {"TMPDIR": "/tmp"}, "status": FINDINGS}
            drop = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]
            if subprocess.call([*drop, "true"], stderr=subprocess.DEVNULL) != 0:
                drop = []  # We are unprivileged as it is.
            self.call(*drop, racegate, "run", program, "race", **options)
            self.call(racegate, "run", *drop, program, "race", **options)


class Doctor(CommandTest):
    def test_healthy(self):
        self.call("racegate", "doctor", says="aarch64 runtime: the sample's race is found")

    def test_wrong_compiler(self):
        environment = {"RACEGATE_CLANG": "g++"}
        self.call("racegate", "doctor", status=OWN_ERROR, says="clang-19", env=environment)

    def test_missing_runtime(self):
        prefix = support.install(self.folder / "broken")
        for runtime in prefix.glob("lib/racegate/*/libracegate_rt.so"):
            runtime.unlink()
        self.call(prefix / "bin/racegate", "doctor", status=OWN_ERROR, says="_rt.so is missing")


if __name__ == "__main__":
    support.main(prefix_name="a prefix, für Tests")
