#!/usr/bin/env bash
# Makes build/deb/claimant_VERSION_ARCH.deb, for the Debian release that it runs on.
source scripts/lib/job.sh

(($# == 0)) || die 'usage: ./dev deb'
need_packages build deb
configure
ninja -C build -j "$JOBS" bin/claimant
cpack --config build/CPackConfig.cmake -B "$PWD/build/deb"
