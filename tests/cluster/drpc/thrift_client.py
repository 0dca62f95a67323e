"""Calls DistributedRPC.execute with Apache's thrift package, on one connection, and prints each outcome."""

import argparse
import ssl
from pathlib import Path

from thrift.protocol.TBase import TBase
from thrift.protocol.TBinaryProtocol import TBinaryProtocol
from thrift.Thrift import TApplicationException, TMessageType, TType
from thrift.transport.TSocket import TSocket
from thrift.transport.TTransport import TBufferedTransport, TFramedTransport

KINDS = ["INTERNAL_ERROR", "SERVER_SHUTDOWN", "SERVER_TIMEOUT", "FAILED_REQUEST"]


def struct(*fields):
    """A class for a struct of storm.thrift, from its fields' ids, types, names and type arguments."""
    by_id = {field[0]: (*field, None) for field in fields}
    spec = tuple(by_id.get(index) for index in range(max(by_id) + 1))
    return type("Struct", (TBase,), {"thrift_spec": spec} | {field[2]: None for field in fields})


def text(index, name):
    return index, TType.STRING, name, "UTF8"


def nested(index, name, kind):
    return index, TType.STRUCT, name, [kind, kind.thrift_spec]


Arguments = struct(text(1, "functionName"), text(2, "funcArgs"))
Result = struct(
    text(0, "success"),
    nested(1, "e", struct(text(1, "msg"), (2, TType.I32, "type", None))),
    nested(2, "aze", struct(text(1, "msg"))),
)


def execute(protocol, method, sequence, function, args):
    arguments = Arguments()
    arguments.functionName, arguments.funcArgs = function, args
    protocol.writeMessageBegin(method, TMessageType.CALL, sequence)
    arguments.write(protocol)
    protocol.writeMessageEnd()
    protocol.trans.flush()
    name, kind, echoed = protocol.readMessageBegin()
    if kind == TMessageType.EXCEPTION:
        error = TApplicationException()
        error.read(protocol)
        return f"TApplicationException {error.type}: {error.message}"
    assert (name, kind, echoed) == (method, TMessageType.REPLY, sequence)
    result = Result()
    result.read(protocol)
    if result.e:
        return f"{KINDS[result.e.type]}: {result.e.msg}"
    return f"AuthorizationException: {result.aze.msg}" if result.aze else result.success


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--port", type=int)
    parser.add_argument("--method", default="execute")
    parser.add_argument("--old", action="store_true", help="leave out the protocol's version")
    parser.add_argument("--unframed", action="store_true")
    parser.add_argument("--tls", help="a PEM file of the authority")
    parser.add_argument("--identity", help="a PEM file of a certificate and its key")
    parser.add_argument("calls", nargs="+", help="FUNCTION=ARGS, or FUNCTION=@FILE")
    options = parser.parse_args()

    socket = TSocket("127.0.0.1", options.port)
    socket.open()
    if options.tls:
        context = ssl.create_default_context(cafile=options.tls)
        context.verify_flags &= ~ssl.VERIFY_X509_STRICT
        if options.identity:
            context.load_cert_chain(options.identity)
        socket.setHandle(context.wrap_socket(socket.handle, server_hostname="daemon.gale.invalid"))
    transport = TBufferedTransport(socket) if options.unframed else TFramedTransport(socket)
    protocol = TBinaryProtocol(transport, strictRead=True, strictWrite=not options.old)
    for sequence, call in enumerate(options.calls, 1):
        function, args = call.split("=", 1)
        args = Path(args[1:]).read_text() if args.startswith("@") else args
        print(execute(protocol, options.method, sequence, function, args))


main()
