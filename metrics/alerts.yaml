# Prometheus rules for pods that are scraped as job="claimant". The chart and the bundle wrap this file.
#
# One cause gives one alert. So whatever is about an account, or one of its claims, is silent while the account as a
# whole is broken. Every rule with a `for` aggregates `reason` and `instance` away: neither a new reason nor a new
# leader restarts the wait.
groups:
  - name: claimant.operator
    rules:
      - alert: ClaimantTargetDown
        expr: up{job="claimant"} == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A replica of Claimant does not answer.
          description: Prometheus cannot scrape {{ $labels.instance }}. The fault is in the pod or on the way to it, not in a cloud.
          runbook_url: https://claimant.dev/docs/runbook#claimanttargetdown
      - alert: ClaimantTargetAbsent
        expr: absent(up{job="claimant"})
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Prometheus finds no replica of Claimant.
          description: There is no pod, or the ServiceMonitor is not selected. No other alert of Claimant's can fire.
          runbook_url: https://claimant.dev/docs/runbook#claimanttargetabsent
      - alert: ClaimantNoLeader
        expr: max(claimant_leader{job="claimant"} or 0 * up{job="claimant"}) == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: No replica of Claimant leads.
          description: Cloud resources keep working, but no claim is served and no drift is repaired.
          runbook_url: https://claimant.dev/docs/runbook#claimantnoleader
      - alert: ClaimantCertificateExpiring
        expr: min(claimant_webhook_certificate_expiration_timestamp_seconds) - time() < 7 * 86400
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: The certificate of Claimant's webhook is not being renewed.
          description: It has {{ $value | humanizeDuration }} left. After that the API server cannot ask the webhook.
          runbook_url: https://claimant.dev/docs/runbook#claimantcertificateexpiring

  - name: claimant.accounts
    rules:
      # The extra minutes are for an account with a short interval and a slow cloud.
      - record: account:claimant_sweep_overdue:seconds
        expr: max by (account) (claimant_sweep_age_seconds - 3 * claimant_sweep_interval_seconds - 120) > 0
      - record: account:claimant_broken:present
        expr: group by (account) (claimant_account_ready == 0 or account:claimant_sweep_overdue:seconds)
      # A claim that is being retried goes back and forth between Provisioning and CloudError.
      - record: account:claimant_claims_failing:max5m
        expr: max_over_time(sum by (account) (claimant_claims{reason="CloudError"})[5m:1m]) > 0

      - alert: ClaimantAccountNotReady
        expr: max by (account) (claimant_account_ready{reason!="PrefixConflict"}) == 0
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: Claimant cannot use a cloud account.
          description: CloudAccount {{ $labels.account }} is not ready, so none of its claims is served.
          runbook_url: https://claimant.dev/docs/runbook#claimantaccountnotready
      - alert: ClaimantSweepsStale
        expr: account:claimant_sweep_overdue:seconds unless on (account) claimant_account_ready == 0
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Claimant has not read a cloud in full for a long time.
          description: CloudAccount {{ $labels.account }} has missed more than three sweeps, so drift goes unnoticed.
          runbook_url: https://claimant.dev/docs/runbook#claimantsweepsstale
      - alert: ClaimantCloudErrors
        expr: account:claimant_claims_failing:max5m unless on (account) account:claimant_broken:present
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A cloud can be read, but keeps failing Claimant's changes.
          description: '{{ $value }} claims of CloudAccount {{ $labels.account }} report CloudError.'
          runbook_url: https://claimant.dev/docs/runbook#claimantclouderrors
      - alert: ClaimantThrottled
        expr: >-
          sum by (account) (increase(claimant_cloud_throttles_total[10m])) > 0
          unless on (account) (account:claimant_broken:present or account:claimant_claims_failing:max5m)
        for: 30m
        labels: {severity: warning}
        annotations:
          summary: A cloud keeps making Claimant wait.
          description: CloudAccount {{ $labels.account }} has met the project's rate limit for half an hour.
          runbook_url: https://claimant.dev/docs/runbook#claimantthrottled
      - alert: ClaimantPrefixConflict
        expr: >-
          group by (account)
          (claimant_account_prefix_conflicts > 0 or claimant_account_ready{reason="PrefixConflict"})
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Another cluster uses this cluster's prefix.
          description: The project of CloudAccount {{ $labels.account }} has resources with its prefix and another cluster's ID.
          runbook_url: https://claimant.dev/docs/runbook#claimantprefixconflict
      - alert: ClaimantOrphans
        expr: sum by (account) (claimant_account_orphans) > 0 unless on (account) account:claimant_broken:present
        for: 1h
        labels: {severity: warning}
        annotations:
          summary: Cloud resources of this cluster have no claim.
          description: CloudAccount {{ $labels.account }} has {{ $value }}. They count against its limits, and may cost money.
          runbook_url: https://claimant.dev/docs/runbook#claimantorphans
      - alert: ClaimantLimitNearlyUsed
        expr: >-
          max by (account, kind) (claimant_account_resources / (claimant_account_limit > 0)) >= 0.9
          unless on (account) account:claimant_broken:present
        for: 30m
        labels: {severity: info}
        annotations:
          summary: An account is close to one of its limits.
          description: CloudAccount {{ $labels.account }} has used {{ $value | humanizePercentage }} of its limit for {{ $labels.kind }}s.
          runbook_url: https://claimant.dev/docs/runbook#claimantlimitnearlyused

      # These are in the same group as the recording rules, so they never see them a round late.
      - alert: ClaimantClaimNotReady
        expr: >-
          max by (account, kind, claim_namespace, claim)
          (claimant_claim_ready{reason!~"Observing|Contested|PrefixConflict"}) == 0
          unless on (kind, claim_namespace, claim) (
          claimant_claim_paused
          or claimant_claim_deletion_timestamp_seconds
          or (claimant_claim_ready{reason=~"Provisioning|CloudError"} and on (account) account:claimant_claims_failing:max5m))
          unless on (account) account:claimant_broken:present
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A claim is not ready.
          description: '{{ $labels.kind }} {{ with $labels.claim_namespace }}{{ . }}/{{ end }}{{ $labels.claim }} has not been ready for 15 minutes.'
          runbook_url: https://claimant.dev/docs/runbook#claimantclaimnotready
      - alert: ClaimantNoHealthyMember
        expr: >-
          max by (account, kind, claim_namespace, claim) (claimant_claim_healthy_members) == 0
          unless on (kind, claim_namespace, claim) claimant_claim_deletion_timestamp_seconds
          unless on (account) account:claimant_broken:present
        for: 10m
        labels: {severity: critical}
        annotations:
          summary: A load balancer has no healthy member.
          description: The cloud finds no member of {{ $labels.claim_namespace }}/{{ $labels.claim }} healthy, so its address serves nobody.
          runbook_url: https://claimant.dev/docs/runbook#claimantnohealthymember
      - alert: ClaimantStuckDeleting
        expr: >-
          time() - max by (account, kind, claim_namespace, claim) (claimant_claim_deletion_timestamp_seconds) > 900
          unless on (kind, claim_namespace, claim) claimant_claim_paused
          unless on (account) (account:claimant_broken:present or account:claimant_claims_failing:max5m)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: A deleted claim does not go.
          description: '{{ $labels.kind }} {{ with $labels.claim_namespace }}{{ . }}/{{ end }}{{ $labels.claim }} was deleted {{ $value | humanizeDuration }} ago.'
          runbook_url: https://claimant.dev/docs/runbook#claimantstuckdeleting
      - alert: ClaimantContested
        expr: >-
          group by (account, kind, claim_namespace, claim) (max_over_time(claimant_claim_ready{reason="Contested"}[5m]))
          unless on (account) account:claimant_broken:present
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: Something keeps undoing Claimant's repairs.
          description: 'Another controller or a person keeps changing the resource of {{ $labels.kind }} {{ with $labels.claim_namespace }}{{ . }}/{{ end }}{{ $labels.claim }}.'
          runbook_url: https://claimant.dev/docs/runbook#claimantcontested
