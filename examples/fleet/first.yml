name: first
stemcells: [{ alias: default, os: tiny, version: '1' }]
instance_groups:
  - name: web
    instances: 2
    azs: [z1, z2]
    vm_type: tiny
    stemcell: default
    networks: [{ name: default }]
    health_check: { http: { port: 80 } }
    user_data: |
      #!/bin/sh
      mkdir /www && hostname >/www/index.html && httpd -h /www
