#!/bin/bash
# Builds the wheel as pip does, and uses it as a user would: from a fresh virtual environment
# outside the checkout. Needs Debian's clang-22.
#
#   check_wheel.sh [PYTHON]
set -euo pipefail

root=$(cd "$(dirname "$0")/../.." && pwd)
tools=$("$root/bazelw" --prefix python)/bin
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"

# With the default, the pinned interpreter, every object file is already in the disk cache.
"${1:-$tools/python}" -m venv venv
venv/bin/pip wheel --quiet --no-deps "$root"
venv/bin/pip install --quiet matlower-*.whl

"$tools/auditwheel" show matlower-*.whl | tr '\n' ' ' |
    grep -Eo 'platform +tag: +"manylinux_2_(1[0-9]|2[0-8])_x86_64"'

# They must find nothing through a search path, and the extension must offer one symbol.
package=$(dirname "$(venv/bin/matlower --plugin-path)")
if readelf --dynamic "$package"/*.so | grep -E 'RPATH|RUNPATH'; then exit 1; fi
test "$(nm --dynamic --defined-only --format=just-symbols "$package"/_native*.so)" = PyInit__native

sed -n '/^```python$/,/^```$/{/^```/!p}' "$root/README.md" > readme.py
test -s readme.py
venv/bin/python readme.py

sed -n '/^```c$/,/^```$/{/^```/!p}' "$root/README.md" > predict.c
command=$(grep -m1 '^    clang-22 .*predict.c$' "$root/README.md")
PATH=$scratch/venv/bin:$PATH bash -c "$command -Rpass=matlower-raise" 2> remarks
grep -q 'raised a product' remarks

clang-22 -O2 -fenable-matrix -fpass-plugin="$(venv/bin/matlower --plugin-path)" -Rpass=matlower \
    -I"$root/tests/programs" "$root/tests/programs/estimation/joseph_update.c" -lm 2> remarks
grep -q 'Rpass=matlower' remarks
./a.out

read -ra flags < <(venv/bin/matlower --cflags)
clang-22 -O1 "${flags[@]}" -I"$root" "$root/examples/kalman.c" -lm
./a.out

cmake -S "$root/examples/cmake" -B build -DCMAKE_C_COMPILER=clang-22 \
    -Dmatlower_DIR="$(venv/bin/matlower --cmake-dir)" > /dev/null
cmake --build build > /dev/null
build/rotate
clang++-22 -fsyntax-only "${flags[@]}" -include matlower/eigen.h -xc++ /dev/null
echo "the wheel works"
