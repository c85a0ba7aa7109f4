"""Brings racegate into another workspace; see docs/build-systems.md."""

_SOURCE_FOLDERS = ["analyzer", "annotations", "reports", "tools"]
_BINUTILS = ["ar", "cpp", "dwp", "gcov", "ld", "nm", "objcopy", "objdump", "strip"]
_BUILD_SECONDS = 3600
_TEST_TOOLCHAIN = "default_test_toolchain_type"

def _execute(ctx, command, **kwargs):
    result = ctx.execute(command, **kwargs)
    if result.return_code:
        fail("%s failed:\n%s" % (command[0], result.stderr))
    return result

def _watch(ctx, label):
    """Returns the file's path, and has Bazel run the rule again when the file changes."""
    path = ctx.path(label)

    # Before Bazel 8, asking for the path is enough.
    if hasattr(ctx, "watch"):
        ctx.watch(path)
    return path

def _depend_on_sources(ctx, root):
    """Makes another commit of racegate cause another build."""
    command = ["find"] + _SOURCE_FOLDERS + ["-type", "f"]
    files = _execute(ctx, command, working_directory = str(root)).stdout.splitlines()
    packages = [path[:-len("/BUILD")] for path in files if path.endswith("/BUILD")]
    for path in files:
        package = max([""] + [name for name in packages if path.startswith(name + "/")])
        _watch(ctx, Label("//%s:%s" % (package, path[len(package):].lstrip("/"))))

def _build(ctx, root):
    """Builds the sources in a Bazel of their own, whatever the toolchains and flags of this one."""
    _depend_on_sources(ctx, root)
    ctx.report_progress("Building racegate, once for each commit")
    work = ctx.path("work")
    command = [root.get_child("tools").get_child("bazel"), "--batch", "--output_base=%s/base" % work]
    command += ["build", "--symlink_prefix=%s/" % work, "//tools:prefix"]
    result = ctx.execute(command, working_directory = str(root), timeout = _BUILD_SECONDS)
    if result.return_code:
        fail("%s\nracegate did not build. To install what it needs: %s/tools/setup install" %
             (result.stderr, root))
    _execute(ctx, ["cp", "-RL", "--no-preserve=mode", "work/bin/tools/prefix", "prefix"])
    _execute(ctx, ["chmod", "-R", "+x", "prefix/bin", "prefix/lib"])
    _execute(ctx, ["chmod", "-R", "u+w", "work"])
    ctx.delete("work")

def _link(ctx, prefix):
    for part in ["bin/racegate", "include/racegate", "lib/racegate"]:
        if not ctx.path(prefix + "/" + part).exists:
            fail("racegate is not installed in %s, which has no %s" % (prefix, part))
        source = ctx.path(prefix + "/" + part).realpath

        # From Bazel 7 on, a sandbox has a /tmp of its own, where a link would dangle.
        if str(source).startswith("/tmp/") and hasattr(ctx, "watch_tree"):
            (ctx.watch_tree if source.is_dir else ctx.watch)(source)
            _execute(ctx, ["mkdir", "-p", "prefix/" + part.partition("/")[0]])
            _execute(ctx, ["cp", "-RL", source, "prefix/" + part])
        else:
            ctx.symlink(source, "prefix/" + part)

def _ask_compiler(ctx, cpu, host):
    """Returns the clang that racegate picks, and its version, flags and system headers for a CPU."""

    # conda's clang finds its sysroot only under its own name for the host.
    flags = [] if cpu == host else ["--target=%s-linux-gnu" % cpu]
    command = ["prefix/bin/racegate", "c++"] + flags + ["-v", "-E", "-xc++"]
    lines = _execute(ctx, command + ["/dev/null"]).stderr.splitlines()
    job = [line for line in lines if " -cc1 " in line][0]
    first = lines.index("#include <...> search starts here:") + 1
    folders = [line.strip() for line in lines[first:lines.index("End of search list.")]]
    ours = str(ctx.path("prefix/include/racegate").realpath.dirname)
    return struct(
        clang = job.split('"')[1],
        flags = flags,
        version = lines[0],
        headers = [str(ctx.path(name)) for name in folders if ours == "/usr/include" or not name.startswith(ours)],
    )

def _find_binutils(ctx, cpu, host):
    """Maps each tool to its path. Only Debian and its kin give the host's own a prefix."""
    tools = {}
    for name in _BINUTILS:
        prefixed = "%s-linux-gnu-%s" % (cpu, name)
        found = ctx.which(prefixed) or (ctx.which(name) if cpu == host else None)
        tools[name] = str(found or "/usr/bin/" + prefixed)
    return tools

def _racegate_toolchain_impl(ctx):
    # Bazel runs this rule again when either file changes: for another version, or for sources in
    # place of an installation.
    _watch(ctx, Label("//:WORKSPACE"))
    root = _watch(ctx, Label("//:MODULE.bazel")).realpath.dirname
    templates = {name: _watch(ctx, Label("//tools/integration/bazel:" + name)) for name in [
        "compiler.sh.tpl",
        "toolchain.BUILD.tpl",
    ]}
    prefix = ctx.attr.prefix or ctx.os.environ.get("RACEGATE_PREFIX")
    if prefix:
        _link(ctx, prefix)
    elif root.get_child("analyzer").exists:
        _build(ctx, root)
    else:
        _link(ctx, str(root.dirname.dirname))  # This file is in PREFIX/share/racegate.

    host = _execute(ctx, ["uname", "-m"]).stdout.strip()
    compilers = {cpu: _ask_compiler(ctx, cpu, host) for cpu in ["aarch64", "x86_64"]}
    ctx.template("compiler.sh", templates["compiler.sh.tpl"], {
        "{clang}": compilers[host].clang,
        "{version}": compilers[host].version,
    })
    ctx.template("BUILD", templates["toolchain.BUILD.tpl"], executable = False, substitutions = {
        "{compilers}": repr({
            cpu: {"flags": each.flags, "headers": each.headers, "tools": _find_binutils(ctx, cpu, host)}
            for cpu, each in compilers.items()
        }),
        "{has_test_toolchains}": repr(_TEST_TOOLCHAIN in ctx.read(Label("@bazel_tools//tools/test:BUILD"))),
        "{host}": host,
        "{package}": str(Label("//tools/integration/bazel:BUILD")).rpartition(":")[0],
    })

racegate_toolchain = repository_rule(
    _racegate_toolchain_impl,
    doc = "The compilers, platforms and runners that --config=racegate names.",
    attrs = {
        "prefix": attr.string(doc = "An installed racegate, to use in place of building one."),
    },
    environ = ["RACEGATE_CLANG", "RACEGATE_PREFIX"],
    configure = True,
)
