workspace(name = "matlower")

# Bazel would download these three, though it needs next to nothing from them.
[
    local_repository(
        name = name,
        path = "third_party/stand_ins/" + name,
    )
    for name in [
        "bazel_skylib",
        "rules_cc",
        "rules_python",
    ]
]

load("//third_party:repositories.bzl", "matlower_repositories")

matlower_repositories()
