"""The image and the Kubernetes manifests, as far as they can be checked with no container engine."""

import contextlib
import json
import os
import re
import shutil
import sys

import dockerfile
import yaml
from harness import ROOT, eventually, make_images
from hosts import NAMES, Cluster, Namespace, need_namespaces, write_key
from tools import DEPLOY, as_user, environment, need, need_root, open_to_all, python_as, run, running

import shardfeed

FOLDER = DEPLOY / "kubernetes"
SERVICE, DAEMONSET, TRAINING = (
    yaml.safe_load((FOLDER / f"{name}.yaml").read_text()) for name in ("service", "daemonset", "training-pod")
)
POD = DAEMONSET["spec"]["template"]["spec"]
GET = "import http.client as h, sys; c = h.HTTPConnection(sys.argv[1]); c.request('GET', sys.argv[2]); print(c.getresponse().status)"  # noqa: E501


def test_the_dockerfile_parses_and_its_command_passes_its_health_check(public):
    steps = dockerfile.parse_file(str(DEPLOY / "docker/Dockerfile"))
    last = {step.cmd.upper(): step.value for step in steps}
    assert {name.lower() for name in last} <= set(dockerfile.all_cmds())
    go = re.search(r"^go (.*)", (ROOT / "go.mod").read_text(), re.MULTILINE)[1]
    assert steps[0].value[0].startswith(f"golang:{go}-")
    assert last["USER"] == ("{runAsUser}:{runAsGroup}".format(**POD["securityContext"]),)
    variables = {name: f"{public}{path}" for name, path in zip(last["ENV"][::2], last["ENV"][1::2], strict=True)}
    env = environment(public, **variables)
    with running(*last["ENTRYPOINT"], *last["CMD"], env=env):
        eventually(lambda: run(*last["HEALTHCHECK"][1:], env=env, check=False).returncode == 0, "it is healthy")
        status = json.loads(run("shardfeed", "status", "--json", env=env).stdout)
    assert status["members"][0]["cache"]["dir"].startswith(variables["SHARDFEED_CACHE_DIR"])


def test_a_real_api_server_admits_the_manifests(tmp_path):
    need("etcd", "kube-apiserver", "kubectl", "openssl")
    need_namespaces()
    folder = shutil.copytree(FOLDER, tmp_path / "kubernetes")
    write_key(folder / "cluster.key")
    run("openssl", "genrsa", "-out", tmp_path / "accounts.key", 2048)
    (tmp_path / "tokens").write_text("secret,admin,admin,system:masters\n")
    server = """kube-apiserver --etcd-servers=http://127.0.0.1:2379 --cert-dir=. --token-auth-file=tokens
        --bind-address=127.0.0.1 --advertise-address=10.77.0.1 --service-cluster-ip-range=10.78.0.0/24
        --service-account-key-file=accounts.key --service-account-signing-key-file=accounts.key
        --service-account-issuer=test"""
    with contextlib.ExitStack() as stack:
        inside = ["nsenter", "--net", "--target", stack.enter_context(contextlib.closing(Namespace())).pid]
        options = {"cwd": tmp_path, "env": {"PATH": os.environ["PATH"], "HOME": str(tmp_path)}}
        stack.enter_context(running(*inside, "etcd", **options))
        stack.enter_context(running(*inside, *server.split(), **options))

        def kubectl(*words, check=True):
            flags = ["--server=https://127.0.0.1:6443", "--token=secret", "--insecure-skip-tls-verify", "-nshardfeed"]
            return run(*inside, "kubectl", *flags, *words, check=check, **options)

        eventually(lambda: kubectl("get", "--raw=/readyz", check=False).returncode == 0, "the API server is ready")
        strictly = ["apply", "--validate=strict", "--warnings-as-errors"]
        kubectl(*strictly, "-k", folder)
        kubectl("create", "serviceaccount", "default")  # A controller's job.
        kubectl(*strictly, "-f", folder / "training-pod.yaml")
        pod = json.loads(kubectl("get", "daemonset/shardfeed", "-ojson").stdout)["spec"]["template"]["spec"]
        assert pod["containers"][0]["image"] == f"shardfeed:{shardfeed.__version__}"
        secret = json.loads(kubectl("get", "secret", pod["volumes"][-1]["secret"]["secretName"], "-ojson").stdout)
        assert list(secret["data"]) == ["cluster.key"]


def start_pod(cluster, host, public):
    """Does a kubelet's part: makes the volumes, below a folder for each node, and runs the containers' commands."""
    node, address = public / host.name, host.address.split(":")[0]
    (init,), (container,) = POD["initContainers"], POD["containers"]
    for mount in container["volumeMounts"]:
        (node / mount["mountPath"][1:]).mkdir(parents=True)
    make_images(node / "data/train", 20)
    key = shutil.copy(cluster.key, open_to_all(node) / "etc/shardfeed")
    os.chown(key, 0, POD["securityContext"]["fsGroup"])
    os.chmod(key, POD["volumes"][-1]["secret"]["defaultMode"])
    fields = {"spec.nodeName": host.name, "status.podIP": address}
    variables = {entry["name"]: fields[entry["valueFrom"]["fieldRef"]["fieldPath"]] for entry in container["env"]}

    def expand(word):
        return re.sub(r"\$\((\w+)\)", lambda name: variables[name[1]], re.sub(r"(^|=)/", rf"\1{node}/", word))

    run(*map(expand, init["command"]))
    words = [*as_user(POD["securityContext"]["runAsUser"]), "shardfeed", *map(expand, container["args"])]
    own_pids = ["unshare", "--pid", "--kill-child", "--mount-proc"]
    # Killing the first process of a namespace kills the rest, and setpriv's own child would lose that signal.
    cluster.enter_context(
        running(*host.namespace.enter, *own_pids, "sh", "-c", '"$@"; exit', "-", *words, env=environment(public))
    )
    ports = {port["name"]: port["containerPort"] for port in container["ports"]}
    assert all(ports[port["name"]] == port["port"] for port in SERVICE["spec"]["ports"])
    for probe in "startupProbe", "livenessProbe", "readinessProbe":
        asked = container[probe]["httpGet"]
        get = [*host.namespace.enter, sys.executable, "-c", GET, f"{address}:{ports[asked['port']]}", asked["path"]]
        eventually(lambda get=get: run(*get, check=False).stdout == "200\n", f"{probe} passes")


def train(node, namespace, public):
    spec = TRAINING["spec"]
    (container,), user = spec["containers"], spec["securityContext"]
    (mount,) = container["volumeMounts"]
    assert spec["volumes"][0]["hostPath"]["path"] == POD["volumes"][0]["hostPath"]["path"]
    script = container["command"][2].replace('"/data', f'"{node}/data')
    env = environment(public, **{entry["name"]: f"{node}{entry['value']}" for entry in container["env"]})
    mounts = f'mount --bind -o ro "$0" "$0" && mount -t tmpfs none {node}/data && exec "$@"'
    words = ["unshare", "--mount", "sh", "-c", mounts, f"{node}{mount['mountPath']}"]
    words += python_as(user["runAsUser"], user["supplementalGroups"], script)
    return run(*namespace.enter, *words, env=env, check=False).stdout


def test_the_daemonsets_pods_form_a_cluster_and_feed_the_training_pod(public):
    need_root()
    need_namespaces()
    assert POD["hostNetwork"] and TRAINING["spec"]["hostNetwork"]
    assert SERVICE["spec"]["selector"] == DAEMONSET["spec"]["template"]["metadata"]["labels"]
    with Cluster(NAMES[:2], namespaces=True) as cluster:
        names = "".join(f"{host.address.split(':')[0]} {SERVICE['metadata']['name']}\n" for host in cluster.hosts)
        (public / "hosts").write_text(names)
        for host in cluster.hosts:
            host.namespace.run(f"chmod 644 {public}/hosts; mount --bind {public}/hosts /etc/hosts")
            start_pod(cluster, host, public)
        first = cluster.hosts[0]
        status = [*first.namespace.enter, "shardfeed", "status", "--json", f"--home={public}/ash/var/lib/shardfeed"]
        eventually(lambda: run(*status).stdout.count('"pid"') == 2, "both daemons answer")
        assert train(public / "ash", first.namespace, public) == "20 samples\n"
        assert "another network namespace" in train(public / "ash", cluster.new_namespace(), public)
