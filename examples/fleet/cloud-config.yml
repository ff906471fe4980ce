azs: [{ name: z1 }, { name: z2 }]
vm_types:
  - { name: tiny, cloud_properties: { cpu: 1, ram: 128, disk: 200 } }
networks:
  - name: default
    subnets:
      - { azs: [z1, z2], range: 10.7.0.0/24, gateway: 10.7.0.1, bridge: br0 }

migration: {live: true}
