name: hello

stemcells:
- {alias: default, os: tiny, version: latest}

instance_groups:
- name: web
  instances: 3
  azs: [z1, z2]
  vm_type: tiny
  stemcell: default
  networks: [{name: default}]
  health_check: {http: {port: 8080, path: /}}
  surge: true
  user_data: |
    #!/bin/sh
    fact() { sed -n "s/^$1: \"\(.*\)\"$/\1/p" /seed/meta-data; }
    address=$(ip -4 -o addr show eth0 | awk '{print $4}')
    mkdir /www
    echo "((greeting)) from $(hostname) at $address, on $(fact billet-host) in $(fact availability-zone)" >/www/index.html
    httpd -p 8080 -h /www
