#!/usr/bin/env bash
# Builds the programs into build/bin.
source scripts/lib/job.sh

(($# == 0)) || die 'build takes no arguments'
need_packages build
build_programs
