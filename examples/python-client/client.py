"""Submits, lists and kills topologies through Gale's gRPC API."""

import argparse
import getpass
import json
import sys
from collections.abc import Iterator
from pathlib import Path

import grpc
from gale.v1 import nimbus_pb2 as api
from gale.v1.nimbus_pb2_grpc import NimbusServiceStub
from gale.v1.package_pb2 import PackageChunk

CHUNK_BYTES = 1 << 20
GREETING_SECS = 3
CALL_SECS = 30


def connect(address: str, credentials: Path | None) -> NimbusServiceStub:
    # A listing with many long errors exceeds gRPC's default of 4 MiB.
    options: list[tuple[str, int | str]] = [("grpc.max_receive_message_length", 64 << 20)]
    if credentials is None:
        return NimbusServiceStub(grpc.insecure_channel(address, options))
    kind, _, body = credentials.read_text(errors="replace").partition("\n")
    if not kind.startswith("gale-credentials "):
        sys.exit(f"error: {credentials} is not a file such as `admin`, which `gale init` makes")
    pem = json.loads(body)
    tls = grpc.ssl_channel_credentials(*(pem[part].encode() for part in ("authority", "key", "certificate")))
    # A certificate names a role, and no host.
    options.append(("grpc.ssl_target_name_override", "daemon.gale.invalid"))
    return NimbusServiceStub(grpc.secure_channel(address, tls, options))


def find_leader(seeds: list[str], credentials: Path | None) -> NimbusServiceStub:
    causes = []
    for seed in seeds:
        nimbus = connect(seed if ":" in seed else f"{seed}:6627", credentials)
        try:
            leader = nimbus.GetLeader(api.GetLeaderRequest(), timeout=GREETING_SECS)
        except grpc.RpcError as error:
            causes.append(f"{seed}: {error.details()}")
        else:
            return nimbus if leader.leading else connect(leader.address, credentials)
    raise ConnectionError(f"no nimbus leads ({'; '.join(causes)})")


def submit(nimbus: NimbusServiceStub, package: Path) -> None:
    header = api.SubmitHeader(
        package_bytes=package.stat().st_size, submit_dir=str(Path.cwd()), owner=getpass.getuser()
    )
    with package.open("rb") as file:

        def upload() -> Iterator[api.SubmitTopologyRequest]:
            yield api.SubmitTopologyRequest(header=header)
            while data := file.read(CHUNK_BYTES):
                yield api.SubmitTopologyRequest(chunk=PackageChunk(data=data))

        print(f"Submitted {nimbus.SubmitTopology(upload()).id}")


def topologies(nimbus: NimbusServiceStub) -> Iterator[api.TopologySummary]:
    token = ""
    while True:
        page = nimbus.ListTopologies(api.ListTopologiesRequest(page_token=token), timeout=CALL_SECS)
        yield from page.topologies
        if not (token := page.next_page_token):
            return


def kill(nimbus: NimbusServiceStub, name: str) -> None:
    killed = nimbus.KillTopology(api.KillTopologyRequest(name=name), timeout=CALL_SECS)
    for summary in nimbus.WatchTopology(api.WatchTopologyRequest(topology_id=killed.topology_id)):
        if summary.ending:
            print(api.Ending.Name(summary.ending))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", default="127.0.0.1", help="the nimbuses, as host[:port],...")
    parser.add_argument("--credentials", type=Path, help="a file that `gale init` made")
    verbs = parser.add_subparsers(dest="verb", required=True)
    verbs.add_parser("submit").add_argument("package", type=Path)
    verbs.add_parser("list")
    verbs.add_parser("kill").add_argument("name")
    arguments = parser.parse_args()

    nimbus = find_leader(arguments.seeds.split(","), arguments.credentials)
    if arguments.verb == "submit":
        submit(nimbus, arguments.package)
    elif arguments.verb == "kill":
        kill(nimbus, arguments.name)
    else:
        for topology in topologies(nimbus):
            print(topology.name, api.TopologyStatus.Name(topology.status), f"{len(topology.workers)} workers")


if __name__ == "__main__":
    try:
        main()
    except grpc.RpcError as error:
        sys.exit(f"error: {error.details()}")
    except OSError as error:
        sys.exit(f"error: {error}")
