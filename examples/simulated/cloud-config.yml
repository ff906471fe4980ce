azs: [{name: z1}, {name: z2}]

vm_types:
- name: small
  cloud_properties: {cpu: 1, ram: 2048, disk: 10240}
- name: large
  cloud_properties: {cpu: 8, ram: 32768, disk: 10240}

networks:
- name: default
  subnets:
  - {az: z1, range: 10.1.0.0/16, gateway: 10.1.0.1, static: [10.1.0.10 - 10.1.0.19]}
  - {az: z2, range: 10.2.0.0/16, gateway: 10.2.0.1, static: [10.2.0.10 - 10.2.0.19]}

affinity_groups:
- {name: apart, type: host-anti-affinity, strict: true}

migration: {live: true}
