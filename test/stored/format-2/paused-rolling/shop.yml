name: shop

stemcells:
- {alias: default, os: app, version: "2"}

instance_groups:
- name: web
  instances: 4
  azs: [z1, z2]
  vm_type: small
  stemcell: default
  networks: [{name: default}]
  health_check: {http: {port: 8080, path: /}, interval: 200ms}
  load_balancer: {name: shop, port: 8080}
  disruption_budget: {min_available: 3}
  update: {canaries: 1, max_in_flight: 1, wait_for_signal: 1m}

- name: db
  instances: 2
  azs: [z1, z2]
  vm_type: small
  stemcell: default
  networks: [{name: default, static_ips: [10.1.0.10, 10.2.0.10]}]
  persistent_disk: 1024
