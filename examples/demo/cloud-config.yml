azs: [{name: z1}, {name: z2}]

vm_types:
- name: tiny
  cloud_properties: {cpu: 1, ram: 128, disk: 256}

networks:
- name: default
  type: manual
  subnets:
  - {az: z1, range: 10.0.1.0/24, gateway: 10.0.1.1}
  - {az: z2, range: 10.0.2.0/24, gateway: 10.0.2.1}

migration: {live: true}
