# Prometheus alert rules for Billet. Each `runbook` names a part of Billet's manual.
# The rules drop the labels of the replica that was scraped, so that an alert stays the same when another takes over.
groups:
  - name: billet
    rules:
      - record: billet:rollout_remaining
        expr: max by (deployment) (billet_rollout_remaining{state=~"rolling|rolling-back"})
      - record: billet:drain_remaining
        expr: max by (task) (billet_drain_remaining)
      - record: billet:disk_used_ratio
        expr: max by (deployment, group, index) (billet_vm_disk_used_bytes / billet_vm_disk_size_bytes)

      - alert: BilletGroupUnderFloor
        expr: max by (deployment, group) (billet_group_floor - billet_group_growing - billet_group_healthy) > 0
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: '{{ $labels.deployment }}/{{ $labels.group }} has fewer healthy instances than its floor'
          runbook: docs/alerts.md#billetgroupunderfloor

      - alert: BilletRolloutStuck
        expr: >-
          changes(billet:rollout_remaining[30m]) == 0
          and billet:rollout_remaining and billet:rollout_remaining offset 30m
        labels: { severity: warning }
        annotations:
          summary: 'The rollout of {{ $labels.deployment }} has made no progress in 30 minutes'
          runbook: docs/alerts.md#billetrolloutstuck

      - alert: BilletRolloutHalted
        expr: max by (deployment) (billet_rollout_remaining{state="halted"})
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: 'The rollout of {{ $labels.deployment }} has halted, and was not undone'
          runbook: docs/alerts.md#billetrollouthalted

      - alert: BilletDrainStuck
        expr: >-
          changes(billet:drain_remaining[30m]) == 0
          and billet:drain_remaining and billet:drain_remaining offset 30m
        labels: { severity: warning }
        annotations:
          summary: 'Drain {{ $labels.task }} has moved nothing in 30 minutes'
          runbook: docs/alerts.md#billetdrainstuck

      - alert: BilletHostLost
        expr: max by (host, az) (billet_host_alarm) == 1
        labels: { severity: critical }
        annotations:
          summary: 'Host {{ $labels.host }} has stopped answering'
          runbook: docs/alerts.md#billethostlost

      - alert: BilletDiskFilling
        expr: >-
          billet:disk_used_ratio > 0.85
          or (billet:disk_used_ratio > 0.5 and predict_linear(billet:disk_used_ratio[6h], 86400) > 1)
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: 'The disk of {{ $labels.deployment }}/{{ $labels.group }}/{{ $labels.index }} is filling'
          runbook: docs/alerts.md#billetdiskfilling

      - alert: BilletPoolFilling
        expr: max by (pool) (billet_pool_claimed_bytes / billet_pool_limit_bytes) > 0.9
        for: 15m
        labels: { severity: warning }
        annotations:
          summary: 'Over 90% of storage pool {{ $labels.pool }} is claimed'
          runbook: docs/alerts.md#billetpoolfilling

      - alert: BilletHostDiskFull
        expr: max by (host) (billet_host_disk_full) == 1
        labels: { severity: critical }
        annotations:
          summary: 'The disk of host {{ $labels.host }} is full, which pauses its guests'
          runbook: docs/alerts.md#billethostdiskfull

      - alert: BilletSnapshotsFailing
        expr: max by (deployment) (billet_snapshot_failures) >= 2
        labels: { severity: warning }
        annotations:
          summary: 'Scheduled snapshots of {{ $labels.deployment }} keep failing'
          runbook: docs/alerts.md#billetsnapshotsfailing

      - alert: BilletNoRoomToLoseHost
        expr: max(billet_hosts_without_spare_room) > 0
        for: 30m
        labels: { severity: warning }
        annotations:
          summary: 'The VMs of some host would find no room if it were lost'
          runbook: docs/alerts.md#billetnoroomtolosehost

      - alert: BilletCertificateEnding
        expr: min by (certificate) (billet_certificate_expiry_timestamp_seconds) - time() < 30 * 86400
        labels: { severity: warning }
        annotations:
          summary: 'The certificate of the {{ $labels.certificate }} ends within 30 days'
          runbook: docs/alerts.md#billetcertificateending

      - alert: BilletServiceMissing
        expr: absent(billet_info{service="conductor"}) or absent(billet_info{service="scheduler"})
        for: 5m
        labels: { severity: critical }
        annotations:
          summary: 'No {{ $labels.service }} is scraped, so other alerts cannot fire'
          runbook: docs/alerts.md#billetservicemissing
