"""Brings racegate into another workspace; see docs/build-systems.md."""

_SOURCE_FOLDERS = ["analyzer", "annotations", "reports", "tools"]
_BUILD_SECONDS = 3600

def _execute(ctx, command, **kwargs):
    result = ctx.execute(command, **kwargs)
    if result.return_code:
        fail("%s failed:\n%s" % (command[0], result.stderr))
    return result

def _depend_on_sources(ctx, root):
    """Makes another commit of racegate cause another build."""
    command = ["find"] + _SOURCE_FOLDERS + ["-type", "f"]
    files = _execute(ctx, command, working_directory = str(root)).stdout.splitlines()
    packages = [path[:-len("/BUILD")] for path in files if path.endswith("/BUILD")]
    for path in files:
        package = max([""] + [name for name in packages if path.startswith(name + "/")])
        ctx.path(Label("//%s:%s" % (package, path[len(package):].lstrip("/"))))

def _build(ctx, root):
    """Builds the sources in a Bazel of their own, whatever the toolchains and flags of this one."""
    _depend_on_sources(ctx, root)
    ctx.report_progress("Building racegate, once for each commit")
    work = ctx.path("work")
    command = [root.get_child("tools").get_child("bazel"), "--batch", "--output_base=%s/base" % work]
    command += ["build", "--symlink_prefix=%s/" % work, "//tools:prefix"]
    if not ctx.path("/usr/lib/llvm-22/include/llvm").exists:
        command.append("--define=llvm22=off")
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
        ctx.symlink(prefix + "/" + part, "prefix/" + part)

def _ask_compiler(ctx, cpu):
    """Returns the path and version of the clang that racegate picks, and its system headers."""
    command = ["prefix/bin/racegate", "c++", "--target=%s-linux-gnu" % cpu, "-v", "-E", "-xc++"]
    lines = _execute(ctx, command + ["/dev/null"]).stderr.splitlines()
    job = [line for line in lines if " -cc1 " in line][0]
    first = lines.index("#include <...> search starts here:") + 1
    folders = [line.strip() for line in lines[first:lines.index("End of search list.")]]
    ours = str(ctx.path("prefix/include/racegate").realpath.dirname)
    return struct(
        clang = job.split('"')[1],
        version = lines[0],
        headers = [str(ctx.path(name)) for name in folders if ours == "/usr/include" or not name.startswith(ours)],
    )

def _racegate_toolchain_impl(ctx):
    # Bazel runs this rule again when either file changes: for another version, or for sources in
    # place of an installation.
    ctx.path(Label("//:WORKSPACE"))
    root = ctx.path(Label("//:MODULE.bazel")).realpath.dirname
    templates = {name: ctx.path(Label("//tools/integration/bazel:" + name)) for name in [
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

    compilers = {cpu: _ask_compiler(ctx, cpu) for cpu in ["aarch64", "x86_64"]}
    host = _execute(ctx, ["uname", "-m"]).stdout.strip()
    ctx.template("compiler.sh", templates["compiler.sh.tpl"], {
        "{clang}": compilers[host].clang,
        "{version}": compilers[host].version,
    })
    ctx.template("BUILD", templates["toolchain.BUILD.tpl"], executable = False, substitutions = {
        "{headers}": repr({cpu: compiler.headers for cpu, compiler in compilers.items()}),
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
