hosts:
- {name: east, count: 50, az: z1, cpu: 64, ram: 262144, disk: 2000000}
- {name: west, count: 50, az: z2, cpu: 64, ram: 262144, disk: 2000000}

images:
- {os: app, version: "1", boot_ms: 50}
- {os: app, version: "2", boot_ms: 50}
- {os: app, version: "3", guest: unhealthy}
