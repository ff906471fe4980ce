#!/usr/bin/python3
"""Durable placements a second by one Nomad server over fake nodes: peer_nomad.py NOMAD NODES JOBS COUNT SUBMITTERS.

Needs Debian's python3-msgpack. Run it in a network namespace of its own. No client runs, so nothing is probed or started.
The nodes have two very fast cores, because Nomad slows down with the number of cores on a node.
"""
import json, socket, subprocess, sys, tempfile, time, urllib.request, uuid
from concurrent.futures import ThreadPoolExecutor
import msgpack

nomad, (nodes, jobs, count, submitters) = sys.argv[1], map(int, sys.argv[2:])
opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))


def http(path, body=None):
    return json.load(opener.open("http://127.0.0.1:4646/v1" + path, body and json.dumps(body).encode()))


def has_leader():
    try:
        return http("/status/leader")
    except OSError:
        return False


def register_nodes():
    link = socket.create_connection(("127.0.0.1", 4647))
    link.sendall(b"\x01")
    replies = msgpack.Unpacker(link.makefile("rb", 0), raw=True, strict_map_key=False)

    def rpc(method, **body):
        link.sendall(msgpack.packb({"ServiceMethod": method, "Seq": 1}) + msgpack.packb({"Region": "global", **body}))
        error = next(replies)[b"Error"]
        next(replies)
        assert not error, error

    for i in range(nodes):
        node, secret = str(uuid.uuid4()), str(uuid.uuid4())
        rpc("Node.Register", Node={
            "ID": node, "SecretID": secret, "Name": f"h{i}", "Datacenter": "dc1", "NodePool": "default", "Status": "ready",
            "Attributes": {"kernel.name": "linux", "nomad.version": "1.11.3", "driver.qemu": "1"},
            "Drivers": {"qemu": {"Detected": True, "Healthy": True}},
            "NodeResources": {"Cpu": {"CpuShares": 64000, "TotalCpuCores": 2}, "Memory": {"MemoryMB": 262144}, "Disk": {"DiskMB": 2000000},
                              "Networks": [{"Mode": "host", "Device": "eth0", "CIDR": "10.0.0.1/32", "IP": "10.0.0.1", "MBits": 1000}],
                              "NodeNetworks": [{"Mode": "host", "Device": "eth0", "Addresses": [{"Alias": "default", "Address": "10.0.0.1"}]}]}})
        rpc("Node.UpdateStatus", NodeID=node, Status="ready", AuthToken=secret)


def submit(i):
    task = {"Name": "vm", "Driver": "qemu", "Config": {"image_path": "x"}, "Resources": {"CPU": 1000, "MemoryMB": 512}}
    http("/jobs", {"Job": {"ID": f"j{i}", "Type": "service", "Datacenters": ["dc1"], "TaskGroups": [{"Name": "g", "Count": count, "Tasks": [task]}]}})


def placed():
    return sum(job["JobSummary"]["Summary"]["g"]["Starting"] for job in http("/jobs"))


with tempfile.TemporaryDirectory() as home:
    with open(f"{home}/server.hcl", "w") as config:
        config.write(f'''data_dir = "{home}/data"
bind_addr = "127.0.0.1"
disable_update_check = true
advertise {{
  http = "127.0.0.1"
  rpc = "127.0.0.1"
  serf = "127.0.0.1"
}}
consul {{
  auto_advertise = false
  server_auto_join = false
}}
server {{
  enabled = true
  bootstrap_expect = 1
  min_heartbeat_ttl = "1h"
}}
''')
    server = subprocess.Popen([nomad, "agent", "-config", config.name], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL)
    try:
        while not has_leader():
            assert server.poll() is None
            time.sleep(0.2)
        time.sleep(2)
        register_nodes()
        start = time.perf_counter()
        list(ThreadPoolExecutor(submitters).map(submit, range(jobs)))
        while (done := placed()) < jobs * count and time.perf_counter() - start < 120:
            time.sleep(0.25 if jobs == 1 else 1)
        took = time.perf_counter() - start
        print(done / took)
    finally:
        server.kill()
        server.wait()
