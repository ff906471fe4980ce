# Three etcd members on three hosts, with their data on persistent disks. They find each other by name, so they need no
# static IPs. Guests install etcd from their distribution, unless the image has it. It has no TLS and no passwords.
name: store

stemcells:
- {alias: default, os: debian, version: latest}

update:
  canary_watch_time: 10000-900000
  update_watch_time: 10000-900000

instance_groups:
- name: etcd
  instances: 3
  azs: [z1, z2, z3]
  vm_type: small
  stemcell: default
  networks: [{name: default}]
  persistent_disk: 2048
  affinity_groups: [store-apart]
  disruption_budget: {min_available: 2}
  # It passes only while the member is part of a quorum. Losing that is no reason to replace it at once.
  health_check: {http: {port: 2379, path: /health}, timeout: 10s, unhealthy_threshold: 12}
  user_data: |
    #!/bin/sh
    set -e
    index=$(hostname | sed 's/.*-//')
    peer() { echo "http://$1.etcd.store.billet:2380"; }
    command -v etcd || { apt-get update && DEBIAN_FRONTEND=noninteractive apt-get install -y etcd-server etcd-client; }
    cat >/etc/default/etcd <<END
    ETCD_NAME=etcd-$index
    ETCD_DATA_DIR=/var/vcap/store/etcd
    ETCD_LISTEN_PEER_URLS=http://0.0.0.0:2380
    ETCD_LISTEN_CLIENT_URLS=http://0.0.0.0:2379
    ETCD_INITIAL_ADVERTISE_PEER_URLS=$(peer "$index")
    ETCD_ADVERTISE_CLIENT_URLS=http://$index.etcd.store.billet:2379
    ETCD_INITIAL_CLUSTER=etcd-0=$(peer 0),etcd-1=$(peer 1),etcd-2=$(peer 2)
    END
    # A new VM's etcd user may have another number than the last one's.
    install -d -m 700 /var/vcap/store/etcd
    chown -R etcd:etcd /var/vcap/store/etcd
    systemctl enable etcd
    systemctl restart --no-block etcd
