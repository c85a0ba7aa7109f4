"""The processors that racegate supports, and a transition that builds for one of them."""

load("@local_config_platform//:constraints.bzl", "HOST_CONSTRAINTS")

CPUS = ["aarch64", "x86_64"]
HOST_CPU = "aarch64" if "@platforms//cpu:aarch64" in HOST_CONSTRAINTS else "x86_64"

_PLATFORMS = "//command_line_option:platforms"

def _cpu_transition_impl(settings, attr):
    # An unchanged configuration shares its objects with the rest of the build.
    if attr.cpu in ["", HOST_CPU]:
        return {_PLATFORMS: settings[_PLATFORMS]}
    return {_PLATFORMS: ["//tools/toolchain:linux_" + attr.cpu]}

# Builds a dependency for the rule's `cpu` attribute; "" is the host.
cpu_transition = transition(
    implementation = _cpu_transition_impl,
    inputs = [_PLATFORMS],
    outputs = [_PLATFORMS],
)

def transition_allowlist():
    """Returns the attribute that Bazel demands of a rule with a transition."""
    return {
        "_allowlist_function_transition": attr.label(
            default = "@bazel_tools//tools/allowlists/function_transition_allowlist",
        ),
    }
