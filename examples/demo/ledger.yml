# A lone database: one instance with a persistent disk, which may never be down.
name: ledger

stemcells:
- {alias: default, os: tiny, version: latest}

instance_groups:
- name: db
  instances: 1
  azs: [z1]
  vm_type: tiny
  stemcell: default
  networks: [{name: default}]
  persistent_disk: 64
  disruption_budget: {min_available: 1}
  health_check: {http: {port: 8080, path: /}, timeout: 10s}
  load_balancer: {name: ledger, port: 8080}
  user_data: |
    #!/bin/sh
    mkdir -p /www/cgi-bin
    echo ledger >/www/index.html
    ledger=/var/vcap/store/ledger
    printf '#!/bin/sh\necho $QUERY_STRING >>%s; sync\necho\necho $QUERY_STRING\n' $ledger >/www/cgi-bin/write
    printf '#!/bin/sh\necho 3 >/proc/sys/vm/drop_caches\necho\ncat %s\n' $ledger >/www/cgi-bin/read
    chmod +x /www/cgi-bin/*
    httpd -p 8080 -h /www
