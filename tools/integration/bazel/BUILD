# Other workspaces load this package, so it must use nothing else of racegate's build.

filegroup(
    name = "files",
    srcs = glob(["*"]),
    visibility = ["//tools:__pkg__"],
)
