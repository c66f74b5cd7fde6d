# shellcheck shell=bash
# For the jobs that build with Clang's sanitizers, each in a directory of its own.

# configure_instrumented DIRECTORY FLAGS [CMAKE_OPTION...]
configure_instrumented() {
  need_packages build sanitize
  cmake -S . -B "$1" -G Ninja --log-level=WARNING -DCMAKE_BUILD_TYPE=None -DCMAKE_CXX_COMPILER=clang++-22 \
    -DCMAKE_CXX_FLAGS="$2 -gline-tables-only -fno-sanitize-recover=all" "${@:3}" >/dev/null
  # Reports name lines, and suppressions functions, only with this.
  export PATH=/usr/lib/llvm-22/bin:$PATH UBSAN_OPTIONS=print_stacktrace=1
}
