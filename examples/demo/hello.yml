name: hello

stemcells:
- {alias: default, os: tiny, version: latest}

update:
  wait_for_signal: 5m

instance_groups:
- name: web
  instances: 3
  azs: [z1, z2]
  vm_type: tiny
  stemcell: default
  networks: [{name: default}]
  health_check: {http: {port: 8080, path: /}, timeout: 10s}
  load_balancer: {name: hello, port: 8080}
  surge: true
  user_data: |
    #!/bin/sh
    fact() { sed -n "s/^$1: \"\(.*\)\"$/\1/p" /seed/meta-data; }
    address=$(ip -4 -o addr show eth0 | awk '{print $4}')
    mkdir -p /www/cgi-bin
    echo "((greeting)) from $(hostname) at $address, on $(fact billet-host) in $(fact availability-zone)" >/www/index.html
    printf '#!/bin/sh\nsleep 2\necho\ncat /www/index.html\n' >/www/cgi-bin/slow
    chmod +x /www/cgi-bin/slow
    httpd -p 8080 -h /www
    wget -qO- "$(cat /run/billet/signal-url)/success"
