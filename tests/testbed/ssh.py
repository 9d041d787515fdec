"""Keys, accounts and sshd on the nodes, and home folders from which a client reaches them."""

import shlex
import shutil
from pathlib import Path

from .network import ADDRESSES, PATH, Host, run, wait_until

PORT, NO_FORWARDING_PORT = 22, 2222
USER, USER_ID = "researcher", 4242


def make_keys(folder: Path) -> None:
    """The users' key and the host key, which both nodes share."""
    for name in ("id_ed25519", "host_key"):
        run("ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-C", "testbed", "-f", folder / name)


def write_home(home: Path, keys: Path, relay_ports: dict[int, int] | None = None) -> None:
    """A home that trusts the nodes. With `relay_ports`, the manager's address leads to the relay."""
    folder = home / ".ssh"
    folder.mkdir(mode=0o700, parents=True)
    for name in ("id_ed25519", "id_ed25519.pub"):
        shutil.copy(keys / name, folder)
    manager = ADDRESSES["manager"]
    names = [manager, ADDRESSES["worker"], f"[{manager}]:{NO_FORWARDING_PORT}"]
    config = f"Host *\n  IdentityFile {folder}/id_ed25519\n  UserKnownHostsFile {folder}/known_hosts\n"
    if relay_ports:
        names += ["127.0.0.1" if port == PORT else f"[127.0.0.1]:{port}" for port in relay_ports.values()]
        config = f"Host {manager}\n  HostName 127.0.0.1\n  Port {relay_ports[PORT]}\n\n{config}"
    (folder / "config").write_text(config)
    (folder / "known_hosts").write_text("".join(f"{name} {(keys / 'host_key.pub').read_text()}" for name in names))
    # OpenSSH finds ~ in the password file and ignores HOME, so it is pointed here by wrappers for the PATH.
    (home / "bin").mkdir()
    for program in ("ssh", "scp", "sftp"):
        wrapper = home / "bin" / program
        wrapper.write_text(f'#!/bin/sh\nexec /usr/bin/{program} -F {shlex.quote(str(folder / "config"))} "$@"\n')
        wrapper.chmod(0o755)


def start_sshd(host: Host, keys: Path) -> None:
    """Serve root and USER, whose homes are <host's folder>/<name>, with sshd's default limits."""
    for user in ("root", USER):
        write_home(host.folder / user, keys)
        shutil.copy(keys / "id_ed25519.pub", host.folder / user / ".ssh/authorized_keys")
    host.path("/etc/ssh/sshd_config").write_text(f"""\
Port {PORT}
Port {NO_FORWARDING_PORT}
HostKey {keys}/host_key
AuthenticationMethods publickey
SetEnv PATH={PATH}
Subsystem sftp /usr/lib/openssh/sftp-server
Match LocalPort {NO_FORWARDING_PORT}
  DisableForwarding yes
  AllowTcpForwarding no
  AllowStreamLocalForwarding no
""")
    host.sh(f"""
        cd '{host.folder}'
        sed -i "s|^root:.*|root:*:0:0:root:$PWD/root:/bin/bash|" /etc/passwd
        sed -i 's|^root:[^:]*|root:*|' /etc/shadow
        useradd --non-unique --uid {USER_ID} --user-group --groups docker --password '*' --no-log-init \\
            --no-create-home --home-dir "$PWD/{USER}" --shell /bin/bash {USER}
        chown -R {USER}: {USER}
        mkdir -m 755 /run/sshd
    """)
    host.spawn("/usr/sbin/sshd", "-D", "-e")
    wait_until(lambda: host.listens(PORT) and host.listens(NO_FORWARDING_PORT), f"sshd on the {host.name}")
