name: web

stemcells:
- {alias: default, os: app, version: "1"}

instance_groups:
- name: web
  instances: 4
  azs: [z1, z2]
  vm_type: small
  stemcell: default
  networks: [{name: default}]
  surge: true
