"""Machines made of Linux namespaces, on a network that has no route out.

Each has its own processes, network, root folder, home and sshd. They share only the system's programs and this Python
with its packages, all read-only. Each ends when the pipe to its first process closes, so none outlives the tests.
"""

import compileall
import os
import shlex
import shutil
import subprocess
import sys
import sysconfig
import time
from contextlib import suppress
from ipaddress import ip_address
from pathlib import Path

import psutil
import ray
import yaml

from advbench.models.source import BERT, MINILM
from support import ROOT

USER, USER_ID, HOME = "ubuntu", 1000, Path("/home/ubuntu")
PATIENCE = 1800

_SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"
_NAMESPACES = ("net", "pid", "mnt", "uts", "ipc")
_PACKAGES = [path for path in sys.path if Path(path).name in ("site-packages", "dist-packages")]
_SYSTEM = ["/usr", "/bin", "/sbin", "/lib", "/lib64", "/etc/alternatives", "/etc/ssl/certs"]

_BOOT = """
set -eu
hostname "$1"; cd "$2"; shift 2
mount --bind . .; cd "$PWD"
rm -rf tmp; mkdir -p tmp proc sys dev old run/sshd; chmod 1777 tmp
for shared; do mkdir -p ".$shared"; mount --bind -o ro "$shared" ".$shared"; done
mount -t proc proc proc; mount -t sysfs -o ro sysfs sys; mount -t tmpfs -o mode=755 tmpfs dev
for device in null zero random urandom tty; do touch dev/$device; mount --bind /dev/$device dev/$device; done
mkdir dev/pts dev/shm; mount -t tmpfs tmpfs dev/shm; mount -t devpts -o newinstance,ptmxmode=666 devpts dev/pts
ln -s pts/ptmx dev/ptmx; ln -s /proc/self/fd dev/fd
pivot_root . old; umount --lazy /old
ip link set lo up
/usr/sbin/sshd -f /dev/null -h /etc/host_key -E /run/sshd.log -o PasswordAuthentication=no
echo booted
read -r
"""

# What stands in for `python3 -m venv` and `pip install`. The code is the node's own copy, which Ray has sent.
_INSTALL = f"""#!/bin/sh
set -eu
python3 -m venv --without-pip ~/advbench-env
cd ~/advbench-env
printf '%s\\n' ~/advbench ~/advbench/defenses ~/advbench/attacks ~/advbench/tuning {shlex.join(_PACKAGES)} \\
    > lib/python{sysconfig.get_python_version()}/site-packages/installed.pth
printf '#!%s/bin/python\\nfrom advbench.cli.app import main\\nmain()\\n' "$PWD" > bin/advbench
printf '#!%s/bin/python\\nfrom ray.scripts.scripts import main\\nmain()\\n' "$PWD" > bin/ray
chmod +x bin/advbench bin/ray
"""

_PROFILE = {
    "PATH": f"{Path(sys.base_prefix, 'bin')}:/opt/bin:{_SYSTEM_PATH}",
    "LANG": "C.UTF-8",
    "RAY_USAGE_STATS_ENABLED": "0",
    "RAY_USAGE_STATS_REPORT_URL": "disabled",
    "AWS_EC2_METADATA_DISABLED": "true",
    # All the machines share one machine's processors and memory with whatever else runs there.
    "RAY_worker_niceness": "0",
    "RAY_worker_register_timeout_seconds": "600",
    "RAY_TRAIN_WORKER_GROUP_START_TIMEOUT_S": "600",
    "RAY_TRAIN_ENABLE_PREEMPTION_WATCHER": "0",
    "RAY_DEFAULT_OBJECT_STORE_MAX_MEMORY_BYTES": str(2**28),
    "RAY_memory_monitor_refresh_ms": "0",
}


def why_not():
    """Return the reason that no machine can be made here, or None."""
    if sys.platform != "linux" or os.geteuid():
        return "making namespaces needs Linux and root"
    tools = ("ip", "unshare", "nsenter", "pivot_root", "sshd", "ssh", "ssh-keygen", "rsync", "pgrep", "git")
    if missing := [tool for tool in tools if not shutil.which(tool, path=_SYSTEM_PATH)]:
        return f"needs {', '.join(missing)}: install iproute2, openssh-server, rsync, procps and git"
    links = "ip link add switch type bridge && ip link add one type veth peer name other"
    trial = ["unshare", "--net", "--pid", "--fork", "--mount-proc", "sh", "-c", links]
    tried = subprocess.run(trial, env={"PATH": _SYSTEM_PATH}, capture_output=True, text=True)
    return f"namespaces cannot be made here: {tried.stderr.strip()}" if tried.returncode else None


def wait_for(condition):
    """Return what `condition` finds. It is asked seldom, since the machines need the processor."""
    deadline = time.monotonic() + PATIENCE
    while not (found := condition()):
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.2)
    return found


def make_home(folder):
    """Give it the files of a new account on this system."""
    return Path(shutil.copytree("/etc/skel", folder))


def copy_checkout(folder):
    listed = subprocess.check_output(["git", "ls-files", "-z", "-co", "--exclude-standard"], cwd=ROOT, text=True)
    for name in filter(lambda name: (ROOT / name).is_file(), listed.split("\0")):
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(ROOT / name, folder / name)


def lay_out(home, tiny, reviews):
    """Put a run's inputs in `home`. The tiny model also stands in for the two that the attacks take from the hub."""
    shutil.copytree(tiny, home / "results/encoder")
    shutil.copy(reviews, home / "results/reviews.csv")
    for name in (BERT, MINILM):
        cached = home / ".cache/huggingface/hub" / f"models--{name.replace('/', '--')}"
        shutil.copytree(tiny, cached / "snapshots" / ("0" * 40))
        (cached / "refs").mkdir()
        (cached / "refs/main").write_text("0" * 40)
    return home


def without_installing(text):
    """Return a cluster file's settings, with the lent packages in place of those that pip would fetch."""
    config = yaml.safe_load(text)
    others = [line for line in config["setup_commands"] if "-m venv" not in line and "pip install" not in line]
    return config | {"setup_commands": ["install-advbench", *others]}


def _system(*command):
    return subprocess.check_output([str(part) for part in command], env={"PATH": _SYSTEM_PATH}, text=True)


def _hold(namespaces, script, *arguments):
    command = ["unshare", *namespaces, "bash", "-c", script, "boot", *map(str, arguments)]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    holder = psutil.Popen(command, env={"PATH": _SYSTEM_PATH}, text=True, start_new_session=True, **pipes)
    assert holder.stdout.readline() == "booted\n"
    return holder


class Network:
    """A bridge in a namespace of its own, and the machines on it."""

    def __init__(self, folder):
        self.folder, self.machines = folder, []
        # The machines cannot write to the packages, so each of Ray's many processes would compile them anew.
        compileall.compile_dir(Path(ray.__file__).parent, quiet=2)
        self._holder = _hold(["--net"], "echo booted; read -r")
        self.ip("link", "add", "switch", "up", "type", "bridge")

    def ip(self, *arguments):
        _system("nsenter", "--target", self._holder.pid, "--net", "ip", *arguments)

    def add(self, name, address, environment=(), own_name="127.0.1.1"):
        """Boot a machine. Its name resolves to `own_name`, by default as Debian and Ubuntu have it."""
        machine = Machine(self, name, address, dict(environment), own_name)
        self.machines.append(machine)
        machine.boot()
        return machine

    def close(self):
        for machine in self.machines:
            machine.power_off()
        self._holder.communicate()


class Machine:
    def __init__(self, network, name, address, environment, own_name):
        self.name, self.address, self._network = name, address, network
        self.root = network.folder / name
        self.home = make_home(self.root / HOME.relative_to("/"))
        self._holder, self._commands = None, 0
        profile = "".join(f"export {key}={shlex.quote(value)}\n" for key, value in (_PROFILE | environment).items())
        accounts = [("root", 0, "/"), ("sshd", 100, "/run/sshd"), (USER, USER_ID, HOME)]
        self.write("/etc/passwd", "".join(f"{user}:*:{n}:{n}::{home}:/bin/bash\n" for user, n, home in accounts))
        self.write("/etc/group", "".join(f"{user}:*:{n}:\n" for user, n, _ in accounts))
        self.write("/etc/hosts", f"127.0.0.1 localhost\n{own_name} {name}\n")
        self.write("/etc/nsswitch.conf", "hosts: files\n")
        self.write("/etc/profile", profile)
        self.write("/opt/bin/install-advbench", _INSTALL)
        _system("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f", self.root / "etc/host_key")

    def write(self, path, text):
        """Write a file, by default in the home. A script becomes executable."""
        file = self.root / (HOME / path).relative_to("/")
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(text)
        file.chmod(0o755 if text.startswith("#!") else 0o644)
        self.hand_over()

    def hand_over(self):
        """Make all that the test has put in the home the user's."""
        _system("chown", "-R", f"{USER_ID}:{USER_ID}", self.home)

    def boot(self):
        """Start with the home as it was left and an empty /tmp."""
        shared = [path for path in (*_SYSTEM, sys.base_prefix, *_PACKAGES) if Path(path).is_dir()]
        namespaces = ["--net", "--pid", "--mount", "--uts", "--ipc", "--fork", "--kill-child"]
        self._holder = _hold(namespaces, _BOOT, self.name, self.root, *shared)
        (self._first,) = self._holder.children()
        hardware = "02:00:" + ip_address(self.address).packed.hex(":")
        peer = ["peer", "name", "eth0", "address", hardware, "netns", self._first.pid]
        self._network.ip("link", "add", "name", self.name, "up", "master", "switch", "type", "veth", *peer)
        _system(*self._entering(), "ip", "address", "add", f"{self.address}/24", "dev", "eth0")
        _system(*self._entering(), "ip", "link", "set", "eth0", "up")
        self._require_isolation()

    def _require_isolation(self):
        """`ray stop` ends every Ray process that it can see, and Ray and boto call outside addresses."""
        for kind in _NAMESPACES:
            assert Path(f"/proc/{self._first.pid}/ns/{kind}").readlink() != Path(f"/proc/self/ns/{kind}").readlink()
        assert self.run("cat /proc/[0-9]*/comm").split() == ["bash", "sshd", "cat"]
        (route,) = self.run("ip route").splitlines()
        assert "/24 dev eth0" in route and "default" not in self.run("ip -6 route")

    def power_off(self):
        """The cable goes first, so that no peer hears a connection close."""
        if self._holder:
            holder, self._holder = self._holder, None
            with suppress(subprocess.CalledProcessError):
                self._network.ip("link", "delete", "dev", self.name)
            holder.communicate()

    def _entering(self):
        return ["nsenter", "--target", str(self._first.pid), "--net", "--pid", "--mount", "--uts", "--ipc"]

    def start(self, command):
        """Start a command as the user, in a login shell."""
        self._commands += 1
        user = ["--setuid", str(USER_ID), "--setgid", str(USER_ID)]
        shell = ["bash", "--login", "-c", f"cd; {command}"]
        return Command([*self._entering(), *user, *shell], self._network.folder / f"{self.name}-{self._commands}.log")

    def run(self, command):
        return self.start(command).finish()

    def processes(self, title):
        """Return the processes whose program's name starts with `title`. Ray names a worker by what it is doing."""
        names = []
        for process in self._first.children(recursive=True):
            with suppress(psutil.NoSuchProcess):
                names += [Path(program).name for program in process.cmdline()[:1]]
        return [name for name in names if name.startswith(title)]


class Command:
    def __init__(self, arguments, log):
        self._log = log
        environment = {"PATH": _SYSTEM_PATH, "HOME": str(HOME), "USER": USER}
        with log.open("w") as file:
            streams = {"stdin": subprocess.DEVNULL, "stdout": file, "stderr": file}
            self._process = subprocess.Popen(arguments, env=environment, start_new_session=True, **streams)

    @property
    def said(self):
        return self._log.read_text(errors="replace")

    @property
    def has_ended(self):
        return self._process.poll() is not None

    def wait_until(self, condition):
        """Return what `condition` finds. It fails if the command ends first."""

        def found():
            has_ended = self.has_ended
            result = condition()
            assert result or not has_ended, f"it ended too soon:\n{self.said}"
            return result

        return wait_for(found)

    def finish(self, succeeds=True):
        assert (self._process.wait(PATIENCE) == 0) == succeeds, self.said
        return self.said
