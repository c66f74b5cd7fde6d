#!/usr/bin/python3
"""Runs clang-tidy on each unit that the build compiles, unless it passed before with all the same inputs."""

import argparse
import concurrent.futures
import functools
import hashlib
import json
import pathlib
import re
import shlex
import subprocess
import sys

TIDY = "clang-tidy-22"
ROOT = pathlib.Path.cwd()


@functools.cache
def digest_of(path: pathlib.Path) -> str:
    return hashlib.sha256(path.read_bytes().replace(bytes(ROOT), b"")).hexdigest()


def output_of(*command: str) -> str:
    return subprocess.run(command, check=True, capture_output=True, text=True).stdout


def fingerprint(source: str, entry: dict[str, str]) -> str:
    """Covers the tool, its configuration, the compiler's flags and every file that the source includes."""
    command = shlex.split(entry["command"])
    del command[command.index("-o"):command.index("-o") + 2]
    rule = output_of(*command, "-M")
    inputs = [pathlib.Path(entry["directory"], name) for name in shlex.split(rule.replace("\\\n", " "))[1:]]
    parts = [output_of(TIDY, "--version"), output_of(TIDY, "--dump-config", source, "--"), *command]
    parts += [f"{path} {digest_of(path)}" for path in inputs]
    # Without the checkout's place, so that a fresh clone benefits.
    return hashlib.sha256("\n".join(parts).replace(str(ROOT), "").encode()).hexdigest()


def sources_in(unit: str) -> list[str]:
    """The unit itself, and the sources that it includes if CMake made it of several."""
    return [unit, *re.findall(r'^#include "(/.*\.cc)"$', pathlib.Path(unit).read_text(), re.MULTILINE)]


def findings(entry: dict[str, str], options: argparse.Namespace) -> str:
    source = entry["file"]
    try:
        passed = options.memory / fingerprint(source, entry)
    except subprocess.CalledProcessError as error:
        return f"{source}: {error.stderr}"
    if passed.exists():
        return ""
    run = subprocess.run([TIDY, "-p", options.build, "--quiet", source], capture_output=True, text=True)
    if run.returncode != 0:
        return f"{run.stdout}{run.stderr}{source}: {TIDY} ended with status {run.returncode}\n"
    passed.touch()
    return ""


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--build", required=True, help="the directory of compile_commands.json")
    parser.add_argument("--memory", required=True, type=pathlib.Path, help="where to note what has passed")
    parser.add_argument("--jobs", required=True, type=int)
    parser.add_argument("sources", nargs="+", help="files that some unit must hold")
    options = parser.parse_args()
    options.memory.mkdir(parents=True, exist_ok=True)
    database = json.loads(pathlib.Path(options.build, "compile_commands.json").read_text())
    built = {source for entry in database for source in sources_in(entry["file"])}

    status = 0
    for source in options.sources:
        if str(ROOT / source) not in built:
            print(f"{source}: no CMake target builds this file")
            status = 1
    with concurrent.futures.ThreadPoolExecutor(options.jobs) as pool:
        for report in pool.map(lambda entry: findings(entry, options), database):
            print(report, end="", flush=True)
            status |= bool(report)
    return status


if __name__ == "__main__":
    sys.exit(main())
