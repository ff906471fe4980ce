name: shop

stemcells:
- {alias: default, os: app, version: "2"}

update:
  canaries: 1
  max_in_flight: 25%

instance_groups:
- name: db
  instances: 2
  azs: [z1, z2]
  vm_type: large
  stemcell: default
  networks: [{name: default, static_ips: [10.1.0.10, 10.2.0.10]}]
  persistent_disk_type: pooled
  protect_disks: true
  ingress: [{port: 5432, from: [web]}]
  affinity_groups: [apart]
  disruption_budget: {max_unavailable: 1}

- name: web
  instances: 2
  azs: [z1, z2]
  vm_type: small
  stemcell: default
  networks: [{name: default}]
  health_check: {http: {port: 8080, path: /}}
  persistent_disk: 1024
  autoscale: {min: 2, max: 4, target_cpu: 50%, target_ram: 80%}
  user_data: "#!/bin/sh"
