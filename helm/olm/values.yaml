# How the chart is rendered for the bundle. OLM makes the webhook's Service and certificate, and mounts the latter.
webhook:
  certificate:
    source: mounted
