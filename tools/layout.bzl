"""Rules that arrange build outputs as an installed racegate."""

load("//tools/toolchain:cpu.bzl", "CPUS", "cpu_transition", "transition_allowlist")

def _copy(ctx, source, path):
    # A real copy: racegate finds its other parts from its own resolved path.
    output = ctx.actions.declare_file(path)
    ctx.actions.run_shell(
        inputs = [source],
        outputs = [output],
        command = 'cp -L "$1" "$2"',
        arguments = [source.path, output.path],
        mnemonic = "Install",
        execution_requirements = {"no-cache": "", "no-sandbox": ""},
    )
    return output

def _installed_files_impl(ctx):
    outputs = []
    for source in ctx.files.src:
        below = source.short_path.partition(ctx.attr.folder + "/")[2] if ctx.attr.folder else ""
        outputs.append(_copy(ctx, source, ctx.attr.path + below))
    return DefaultInfo(files = depset(outputs))

_installed_files = rule(
    _installed_files_impl,
    attrs = dict(
        transition_allowlist(),
        cpu = attr.string(),
        folder = attr.string(),
        path = attr.string(),
        src = attr.label(allow_files = True, cfg = cpu_transition),
    ),
)

def _layout_impl(ctx):
    root = "%s/%s/" % (ctx.label.package, ctx.label.name)
    manifest = ctx.actions.declare_file(ctx.label.name + ".manifest")
    ctx.actions.write(manifest, "".join([f.short_path[len(root):] + "\n" for f in ctx.files.parts]))
    files = ctx.files.parts + [manifest]
    return DefaultInfo(files = depset(files), runfiles = ctx.runfiles(files))

_layout = rule(_layout_impl, attrs = {"parts": attr.label_list()})

def installed_layout(name, files, folders, optional, **kwargs):
    """Copies files into the folder `name`, and lists them in `name`.manifest.

    Args:
      name: The target, and the folder.
      files: Maps a path to the target that makes it. A path with "{cpu}" is built for each CPU.
      folders: Maps a path to a target and the source folder that holds its files.
      optional: Maps a path to a config_setting under which it is left out.
      **kwargs: Common attributes.
    """
    parts = []
    for path, src in files.items():
        for cpu in CPUS if "{cpu}" in path else [""]:
            full = name + "/" + path.format(cpu = cpu)
            part = full.replace("/", "_")
            _installed_files(name = part, src = src, path = full, cpu = cpu, tags = ["manual"])
            if path in optional:
                parts += select({optional[path]: [], "//conditions:default": [part]})
            else:
                parts += [part]  # buildifier: disable=list-append
    for path, (src, folder) in folders.items():
        full = "%s/%s/" % (name, path)
        part = full.replace("/", "_")
        _installed_files(name = part, src = src, path = full, folder = folder, tags = ["manual"])
        parts += [part]  # buildifier: disable=list-append
    _layout(name = name, parts = parts, **kwargs)
