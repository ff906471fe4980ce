# A bus, a store and the services on one machine, with TLS and credentials.
#
#   mkdir -p fleet && export BILLET_SERVER=billet.example.com BILLET_USER="$(id -u):$(id -g)"
#   docker compose up --build --detach --scale conductor=3
#   BILLET_CREDENTIALS=fleet/operator.json billet doctor
#
# BILLET_SERVER is the name by which hosts and operators reach this machine. It cannot be an address.
name: billet

x-common: &common
  user: ${BILLET_USER:?Set it to UID:GID of the owner of ./fleet}
  restart: unless-stopped

x-settings: &settings ./fleet/servers/${BILLET_SERVER:?Set it to the name of this machine}:/etc/billet:ro

x-service: &service
  <<: *common
  build: .
  volumes: [*settings]
  environment:
    BILLET_CREDENTIALS: /etc/billet/service.json
    BILLET_LISTEN: 0.0.0.0:9100
  depends_on:
    init-store: { condition: service_completed_successfully }
  healthcheck:
    test: [CMD, node, -e, "fetch('http://127.0.0.1:9100/readyz').then(({ ok }) => process.exit(ok ? 0 : 1))"]
    interval: 10s

services:
  init-fleet:
    <<: *common
    build: .
    restart: 'no'
    entrypoint: [sh, -c, 'billet init-fleet /fleet --server "$$0" && mkdir -p /fleet/data/bus /fleet/data/store']
    command: ['${BILLET_SERVER}']
    volumes: [./fleet:/fleet]

  # Holds the server's name and address for the bus and the store. If either held them, its restart would cut the other off.
  server:
    <<: *common
    build: .
    entrypoint: [sleep, infinity]
    init: true
    networks:
      default: { aliases: ['${BILLET_SERVER}'] }
    ports: ['4222:4222']

  bus:
    <<: *common
    image: nats:2.10
    command: [--config, bus.conf]
    entrypoint: [/nats-server]
    working_dir: /etc/billet
    volumes: [*settings, ./fleet/data/bus:/var/lib/billet-bus]
    network_mode: service:server
    depends_on:
      init-fleet: { condition: service_completed_successfully }

  # Its port is not published.
  store:
    <<: *common
    image: mongo:8
    entrypoint: [mongod, --config, mongod.conf, --dbpath, /data/db]
    working_dir: /etc/billet
    volumes: [*settings, ./fleet/data/store:/data/db]
    network_mode: service:server
    depends_on:
      init-fleet: { condition: service_completed_successfully }

  init-store:
    <<: *common
    build: .
    restart: 'no'
    command: [init-store, /etc/billet]
    volumes: [*settings]
    network_mode: service:server
    depends_on: [store]

  conductor:
    <<: *service
    command: [serve, conductor]

  scheduler:
    <<: *service
    command: [serve, scheduler]

  health-signal:
    <<: *service
    command: [serve, health-signal]

  # On loopback, since it has no TLS. Each replica takes the next free port.
  api:
    <<: *service
    command: [serve, api, --http, '0.0.0.0:8080']
    ports: ['127.0.0.1:8080-8089:8080']
