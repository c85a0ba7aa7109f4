"""The program for --run_under, with every file that it reads declared."""

# Words before the test's command that start with a dash are more options.
_SCRIPT = """#!/bin/bash
runfiles=${{TEST_SRCDIR:-$0.runfiles}}/{workspace}
options=({options})
[[ -z $TEST_UNDECLARED_OUTPUTS_DIR ]] || options+=("--out=$TEST_UNDECLARED_OUTPUTS_DIR/racegate")
while [[ $1 == -* ]]; do
  options+=("$1")
  shift
done
if (({explore} > 0)) && [[ " ${{options[*]}}" != *\\ --@(explore|replay|repeat)* ]]; then
  options=(--explore={explore} "--explore-time=$((${{TEST_TIMEOUT:-300}} / 2 + 1))" "${{options[@]}}")
  # Bazel gives a test one processor, and numbers the runs of --runs_per_test from 1.
  options=(--jobs=1 "--seed=$((${{TEST_RUN_NUMBER:-1}} - 1))" "${{options[@]}}")
fi
exec {racegate} run "${{options[@]}}" -- {emulator} "$@"
"""

def _quote(word):
    return "'%s'" % word.replace("'", "'\\''")

def _runfile(file):
    return '"$runfiles"/' + _quote(file.short_path)

def _runner_impl(ctx):
    options = [_quote(option) for option in ctx.attr.options]
    options += ["--suppressions=" + _runfile(file) for file in ctx.files.suppressions]
    options += ["--baseline=" + _runfile(file) for file in ctx.files.baseline]
    script = ctx.actions.declare_file(ctx.label.name)
    ctx.actions.write(script, is_executable = True, content = _SCRIPT.format(
        emulator = " ".join([_quote(word) for word in ctx.attr.emulator]),
        explore = ctx.attr.explore,
        options = " ".join(options),
        racegate = _runfile(ctx.file.racegate),
        workspace = ctx.workspace_name,
    ))
    files = ctx.files.racegate + ctx.files.runtimes + ctx.files.suppressions + ctx.files.baseline
    return DefaultInfo(executable = script, runfiles = ctx.runfiles(files))

_runner = rule(
    _runner_impl,
    attrs = {
        "baseline": attr.label(allow_single_file = True),
        "emulator": attr.string_list(),
        "explore": attr.int(default = 50),
        "options": attr.string_list(),
        "racegate": attr.label(allow_single_file = True),
        "runtimes": attr.label(),
        "suppressions": attr.label_list(allow_files = True),
    },
    executable = True,
)

def racegate_runner(name, toolchain = "@racegate_toolchain", **kwargs):
    """Declares a program that runs its arguments under `racegate run`.

    Args:
      name: The target, for --run_under.
      toolchain: The repository that racegate_toolchain made.
      **kwargs: `baseline`, a file; `suppressions`, a list of files; `options`, more options for
        `racegate run`; `explore`, the number of schedules, or 0 for an ordinary run; `emulator`, the
        words that go before the test; and common attributes.
    """

    # Manual, so that a normal build of //... does not fetch racegate's toolchain.
    _runner(
        name = name,
        racegate = toolchain + "//:racegate",
        runtimes = toolchain + "//:runtimes",
        tags = kwargs.pop("tags", []) + ["manual"],
        **kwargs
    )
