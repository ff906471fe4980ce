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
  update: {strategy: blue-green}
