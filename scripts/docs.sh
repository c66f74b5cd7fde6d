#!/usr/bin/env bash
# Generates docs/reference.md from crds/.
source scripts/lib/job.sh

(($# == 0)) || die 'usage: ./dev docs'
need_packages docs
scripts/lib/reference.py crds/*.yaml
