#!/usr/bin/env bash
# Makes the OLM bundle and its catalog in build/olm, from the chart. --help lists the options.
source scripts/lib/job.sh

need_packages bundle
command -v helm >/dev/null || need_kubernetes_tools
exec /usr/bin/python3 -I helm/olm/generate.py "$@"
