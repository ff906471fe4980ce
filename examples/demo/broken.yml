# Makes hello.yml a bad release: one that cannot start, and says so.
- type: replace
  path: /instance_groups/name=web/user_data
  value: |
    #!/bin/sh
    echo "web: reading /etc/web.conf"
    cat /etc/web.conf || wget -qO- --post-data="its configuration is missing" "$(cat /run/billet/signal-url)/failure"
