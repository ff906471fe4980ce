# Workers with no port. Each proves itself with a signal.
name: jobs

stemcells:
- {alias: default, os: debian, version: latest}

update:
  wait_for_signal: 15m
  max_in_flight: 50%

instance_groups:
- name: worker
  instances: 2
  azs: [z1, z2]
  vm_type: small
  stemcell: default
  networks: [{name: default}]
  user_data: |
    #!/bin/sh
    signal() { curl -fsS --retry 5 --data "$2" "$(cat /run/billet/signal-url)/$1"; }
    cat >/etc/systemd/system/worker.service <<'END'
    [Service]
    ExecStart=/bin/sh -c 'while sleep 10; do echo "did a job from ((queue))"; done'
    DynamicUser=yes
    Restart=always
    [Install]
    WantedBy=multi-user.target
    END
    if systemctl enable --now worker; then signal success; else signal failure "worker.service did not start"; fi
