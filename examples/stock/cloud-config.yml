# For hosts that each have a bridge br0 on 10.7.0.0/24. Change the subnet to your own.
azs: [{name: z1}, {name: z2}, {name: z3}]

vm_types:
- name: small
  cloud_properties: {cpu: 1, ram: 768, disk: 4096}

networks:
- name: default
  subnets:
  - azs: [z1, z2, z3]
    range: 10.7.0.0/24
    gateway: 10.7.0.1
    dns: [10.7.0.1]
    reserved: [10.7.0.2-10.7.0.19]
    bridge: br0

affinity_groups:
- {name: store-apart, type: host-anti-affinity}

migration: {live: true}
