exports_files(["installed_root.txt"])

filegroup(
    name = "cmake",
    srcs = glob(["cmake/*"]),
    visibility = ["//tools:__pkg__"],
)
