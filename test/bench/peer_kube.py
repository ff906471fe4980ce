#!/usr/bin/python3
"""Durable bindings a second by kube-scheduler, its API server and etcd over fake nodes: peer_kube.py BIN_DIR NODES PODS SUBMITTERS.

Run it in a network namespace of its own. The scheduler's client rate limit is lifted.
"""
import http.client, json, secrets, ssl, subprocess, sys, tempfile, threading, time
from concurrent.futures import ThreadPoolExecutor

programs, (nodes, pods, submitters) = sys.argv[1], map(int, sys.argv[2:])
token, local, started = secrets.token_hex(), threading.local(), []


def api(path, body=None):
    if not hasattr(local, "link"):
        local.link = http.client.HTTPSConnection("127.0.0.1", 6443, context=ssl._create_unverified_context())
    local.link.request("POST" if body else "GET", path, body and json.dumps(body),
                       {"Authorization": f"Bearer {token}", "Content-Type": "application/json"})
    reply = local.link.getresponse()
    text = reply.read()
    assert reply.status < 300, text
    return text


def ready():
    try:
        return api("/readyz") and api("/api/v1/namespaces/default")
    except (OSError, AssertionError):
        local.link.close()
        return False


def run(line):
    started.append(subprocess.Popen(f"{programs}/{line}".split(), cwd=home, stderr=subprocess.DEVNULL))


def write(name, text):
    with open(f"{home}/{name}", "w") as file:
        file.write(text)


room = {"cpu": "64", "memory": "256Gi", "pods": "110"}
container = {"name": "vm", "image": "x", "resources": {"requests": {"cpu": "1", "memory": "512Mi"}}}
with tempfile.TemporaryDirectory() as home, ThreadPoolExecutor(submitters) as pool:
    subprocess.run("openssl genrsa -out key 2048".split(), cwd=home, check=True, stderr=subprocess.DEVNULL)
    write("tokens", f"{token},bench,bench,system:masters\n")
    write("kubeconfig", json.dumps({
        "apiVersion": "v1", "kind": "Config", "current-context": "c", "users": [{"name": "u", "user": {"token": token}}],
        "clusters": [{"name": "k", "cluster": {"server": "https://127.0.0.1:6443", "insecure-skip-tls-verify": True}}],
        "contexts": [{"name": "c", "context": {"cluster": "k", "user": "u"}}]}))
    try:
        run("etcd --data-dir etcd --listen-client-urls http://127.0.0.1:2379 --advertise-client-urls http://127.0.0.1:2379")
        run("kube-apiserver --etcd-servers http://127.0.0.1:2379 --bind-address 127.0.0.1 --advertise-address 127.0.0.1 --cert-dir certs"
            " --endpoint-reconciler-type none --token-auth-file tokens --service-account-key-file key --service-account-signing-key-file key"
            " --service-account-issuer bench --service-cluster-ip-range 10.0.0.0/24 --disable-admission-plugins ServiceAccount,TaintNodesByCondition")
        while not ready():
            assert all(process.poll() is None for process in started)
            time.sleep(0.5)
        list(pool.map(lambda i: api("/api/v1/nodes", {"metadata": {"name": f"h{i}"}, "status": {"capacity": room, "allocatable": room}}), range(nodes)))
        run("kube-scheduler --kubeconfig kubeconfig --leader-elect=false --secure-port 0 --kube-api-qps 5000 --kube-api-burst 5000")
        time.sleep(5)
        start = time.perf_counter()
        list(pool.map(lambda i: api("/api/v1/namespaces/default/pods", {"metadata": {"name": f"p{i}"}, "spec": {"containers": [container]}}), range(pods)))
        while json.loads(api("/api/v1/pods?fieldSelector=spec.nodeName%3D&limit=1"))["items"]:
            assert time.perf_counter() - start < 300
            time.sleep(2)
        took = time.perf_counter() - start
        print(pods / took)
    finally:
        for process in started:
            process.kill()
            process.wait()
