"""A program that the installed racegate compiles, for either processor."""

load("//tools/third_party:repositories.bzl", "LLVM_PREFIX")
load("//tools/toolchain:cpu.bzl", "cpu_transition", "transition_allowlist")

_FLAGS = ["-std=c++20", "-O2", "-g", "-Wall", "-Wextra", "-Werror", "-ffile-compilation-dir=."]

def _compile(ctx, arguments, inputs, path):
    """Runs the compiler, and returns the file `path` that it makes."""
    manifest = [f for f in ctx.files._prefix if f.extension == "manifest"][0]
    prefix = manifest.path[:-len(".manifest")]
    include = prefix + "/include"
    if ctx.attr.instrumented:
        compiler, tools = [prefix + "/bin/racegate", "c++"], ctx.files._prefix
    else:
        compiler = [LLVM_PREFIX + "/bin/clang++", "-I" + include, "-I%s/racegate/itt" % include]
        tools = [f for f in ctx.files._prefix if f.path.startswith(include)]
    output = ctx.actions.declare_file(path)
    common = ["--target=%s-linux-gnu" % ctx.attr.cpu, "-pthread", "-o", output.path]
    ctx.actions.run(
        executable = compiler[0],
        arguments = compiler[1:] + common + arguments,
        inputs = depset(tools, transitive = inputs),
        outputs = [output],
        mnemonic = "RacegateCompile",
        use_default_shell_env = True,
    )
    return output

def _racegate_program_impl(ctx):
    deps = cc_common.merge_cc_infos(cc_infos = [dep[CcInfo] for dep in ctx.attr.deps])
    context = deps.compilation_context
    headers = [f for f in ctx.files.srcs if f.extension == "h"]
    flags = _FLAGS + ["-I."] + ["-isystem" + path for path in context.system_includes.to_list()]
    objects = [
        _compile(
            ctx,
            flags + ["-c", source.path],
            [depset([source] + headers), context.headers],
            "%s.objects/%s.o" % (ctx.label.name, source.basename),
        )
        for source in ctx.files.srcs
        if source not in headers
    ]

    # Shared libraries are linked from beside the program, wherever it is run from.
    folder = ctx.label.name + ".libraries"
    archives, shared = [], []
    for linker_input in deps.linking_context.linker_inputs.to_list():
        for library in linker_input.libraries:
            archive = library.pic_static_library or library.static_library
            if archive:
                archives.append(archive)
            else:
                link = ctx.actions.declare_file(folder + "/" + library.dynamic_library.basename)
                ctx.actions.symlink(output = link, target_file = library.dynamic_library)
                shared.append(link)

    inputs = objects + archives + shared
    flags = ["-fuse-ld=lld", "-Wl,-rpath,$ORIGIN/" + folder]
    program = _compile(ctx, [f.path for f in inputs] + flags, [depset(inputs)], ctx.label.name)
    files = [program] + shared
    return DefaultInfo(files = depset(files), runfiles = ctx.runfiles(files))

racegate_program = rule(
    _racegate_program_impl,
    attrs = dict(
        transition_allowlist(),
        _prefix = attr.label(default = "//tools:prefix"),
        cpu = attr.string(mandatory = True),
        deps = attr.label_list(cfg = cpu_transition, doc = "Libraries, which are not instrumented."),
        instrumented = attr.bool(default = True, doc = "If false, it is built by clang alone."),
        srcs = attr.label_list(allow_files = [".cc", ".h"]),
    ),
)
