//! What each interface answers.

use gale_tests::{Cluster, Signal, assert_says, binary, free_port, occupy};
use tonic::Code;

use super::{Daemon, serve, submit, wait_until_held, wait_until_served};

#[test]
fn apaches_python_client_gets_an_answer_and_each_error() {
    let (cluster, [mut daemon]) = serve(Cluster::plan(1, 1), &[]);
    submit(&cluster, "hasty", &["topology.message.timeout.secs=0.2"]);
    wait_until_served(&daemon, "hasty");
    cluster.write("large", "x".repeat(3 << 20));
    let calls = [
        ("f=héllo ✓", "héllo ✓!"),
        ("f=", "!"),
        ("f=fail", "FAILED_REQUEST: Request failed"),
        ("hasty=hold", "SERVER_TIMEOUT: Timed Out"),
        ("nope=x", "INTERNAL_ERROR: no topology serves the function `nope`"),
        ("f=@large", "INTERNAL_ERROR: the arguments have more than 1048576 bytes; see drpc.max_buffer_size"),
        ("f=huge", "INTERNAL_ERROR: the result has more than 16777216 bytes"),
        ("f=still here", "still here!"),
    ];
    let printed = daemon.thrift(&cluster, &calls.map(|(call, _)| call)).ok();
    assert_eq!(Vec::from_iter(printed.lines()), calls.map(|(_, outcome)| outcome));
    assert_eq!(daemon.thrift(&cluster, &["--old", "f=x"]).ok(), "x!\n");
    let unknown_method = daemon.thrift(&cluster, &["--method=fetchRequest", "f=x"]).ok();
    assert_says(unknown_method, &["TApplicationException 1"]);
    assert_says(daemon.thrift(&cluster, &["--unframed", "f=x"]).ok(), &["TFramedTransport"]);

    let mut waiting = cluster.spawn(daemon.thrift_command(&["f=hold-on"]));
    wait_until_held(&cluster, "hold-on");
    daemon.process.stop(Signal::TERM).ok();
    assert_eq!(waiting.finish().ok(), "SERVER_SHUTDOWN: Server Shutting Down\n");
}

#[tokio::test]
async fn http_grpc_and_the_command_get_an_answer_and_each_error() {
    let (cluster, [daemon]) =
        serve(Cluster::plan(1, 1), &["drpc.max_buffer_size=100", "drpc.request.timeout.secs=3"]);
    let unanswered = cluster.spawn(daemon.curl_command("http://localhost", "/drpc/f/ignore", &[]));
    let (fits, large, huge) = ("x".repeat(100), "x".repeat(101), "x".repeat(5000));
    let cases: [(_, &[_], &[_]); 13] = [
        ("/drpc/f/a%20b+%2F%C3%A9?query", &[], &["a b+/é! 200"]),
        ("/drpc/f", &[], &["! 200"]),
        ("/drpc/f", &["-d", "a=b&c"], &["a=b&c! 200"]),
        ("/drpc/f", &["-d", &fits, "-H", "Transfer-Encoding: chunked"], &["x! 200"]),
        ("/drpc/f/%3Cb%3E", &["-i"], &["text/plain", "nosniff", "<b>! 200"]),
        ("/drpc/f/fail", &[], &[r#"{"error":"FAILED_REQUEST","errorMessage":"Request failed"} 400"#]),
        ("/drpc/nope/x", &[], &["UNKNOWN_FUNCTION", " 404"]),
        ("/drpc/f", &["-d", &large], &["TOO_LARGE", " 413"]),
        ("/drpc/f", &["-d", &huge], &["TOO_LARGE", " 413"]),
        ("/drpc/f", &["-d", &huge, "-H", "Transfer-Encoding: chunked"], &["TOO_LARGE", " 413"]),
        ("/drpc/f/%FF", &[], &["UTF-8", " 400"]),
        ("/drpc/f/a/b", &[], &["%2F", " 404"]),
        ("/drpc/f", &["-X", "DELETE"], &[" 405"]),
    ];
    for (path, options, expected) in cases {
        assert_says(daemon.curl(&cluster, path, options), expected);
    }
    assert_says({ unanswered }.finish().ok(), &["SERVER_TIMEOUT", " 504"]);

    let client = daemon.client().await;
    assert_eq!(client.clone().call("x").await.unwrap(), "x!");
    for (args, code) in [("fail", Code::Unknown), (&large, Code::OutOfRange), (&huge, Code::OutOfRange)] {
        assert_eq!(client.clone().call(args).await.unwrap_err().code(), code);
    }

    assert_eq!(
        cluster.gale(["drpc-client", "f", "a", "f", "-1"]).ok(),
        "f \"a\" => \"a!\"\nf \"-1\" => \"-1!\"\n"
    );
    assert_eq!(cluster.gale(["drpc-client", "--raw", "-f", "f", "a", "b"]).ok(), "a!\nb!\n");
    cluster.gale(["drpc-client", "f"]).refused("pairs");
    cluster.gale(["drpc-client", "nope", "x"]).refused("no topology serves the function `nope`");
    drop(daemon);
    cluster.gale(["drpc-client", "f", "x"]).refused("cannot reach a DRPC server");
}

#[test]
fn the_example_runs_locally_and_in_gale_dev_even_if_the_ports_are_taken() {
    let cluster = Cluster::plan_dev(&["ui.port"]).with("supervisor.slots.ports", [free_port()]);
    let local = cluster.launch(binary("drpc-exclamation"), &["hello", "goodbye"]).finish();
    assert_eq!(local.ok(), "hello!\ngoodbye!\n");

    let port = free_port();
    let _taken = occupy(port);
    for key in ["drpc.port", "drpc.invocations.port", "drpc.http.port"] {
        cluster.configure(key, port.into());
    }
    cluster.gale(["drpc"]).refused("-c drpc.invocations.port=PORT");
    let process = cluster.spawn(cluster.command(["dev"]));
    process.wait_for_line("DRPC listens");
    process.wait_for_line("this nimbus leads");
    let log = process.stderr();
    let ports = log.split_once("DRPC listens: ").unwrap().1.split_whitespace();
    let ports = Vec::from_iter(ports.take(3).map(|port| port.split_once('=').unwrap().1.parse().unwrap()));
    let dev = Daemon { process, grpc: ports[0], thrift: ports[1], http: ports[2] };

    cluster.gale(["submit".as_ref(), binary("drpc-exclamation").as_os_str()]).ok();
    wait_until_served(&dev, "exclamation");
    assert_eq!(dev.curl(&cluster, "/drpc/exclamation/hello", &[]), "hello! 200");
    assert_eq!(dev.thrift(&cluster, &["exclamation=hello"]).ok(), "hello!\n");
}
