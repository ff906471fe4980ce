# A web tier behind HAProxy. It needs only what a Debian or Ubuntu cloud image has.
name: web

stemcells:
- {alias: default, os: debian, version: latest}

update:
  canary_watch_time: 10000-900000
  update_watch_time: 0-900000

instance_groups:
- name: front
  instances: 2
  azs: [z1, z2]
  vm_type: small
  stemcell: default
  networks: [{name: default}]
  health_check: {http: {port: 8080, path: /}, timeout: 10s}
  load_balancer: {name: web, port: 8080}
  disruption_budget: {min_available: 1}
  surge: true
  user_data: |
    #cloud-config
    write_files:
    - path: /etc/systemd/system/site.service
      content: |
        [Service]
        ExecStart=/usr/bin/python3 -m http.server 8080 --directory /srv/site
        DynamicUser=yes
        Restart=always
        [Install]
        WantedBy=multi-user.target
    runcmd:
    - mkdir -p /srv/site
    - echo "((greeting)) from $(hostname)" >/srv/site/index.html
    - systemctl enable --now site
