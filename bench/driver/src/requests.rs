//! DRPC under load: clients that each send their next request when the last is answered.
//!
//! Both engines get the same client, which speaks Storm's Thrift protocol and checks every answer.

use std::io::{BufReader, Read, Write};
use std::net::TcpStream;
use std::time::{Duration, Instant};

use anyhow::{Context, Result, ensure};
use bench_common::{Job, report};
use hdrhistogram::Histogram;

use crate::engines::Runner;
use crate::measure::{Metric, Outcome};
use crate::process::{PATIENCE, Process, wait_for};

const PORT: u16 = 3772;
const CLIENTS: usize = 16;
const CALL: [u8; 4] = [0x80, 1, 0, 1];
const REPLY: [u8; 4] = [0x80, 1, 0, 2];
const STRING: u8 = 11;

pub fn run(runner: &dyn Runner, job: &Job) -> Result<Outcome> {
    std::fs::create_dir_all(&job.reports)?;
    let (job_path, log) = (job.reports.join("job.json"), job.reports.join("client.log"));
    report::write(&job_path, job)?;
    let mut command = runner.drpc().context("this engine has no DRPC")?;
    let mut server = Process::spawn(&mut command, &job.reports.join("drpc.log"))?;
    server.wait_for_port(PORT)?;
    Process::spawn(&mut runner.submit(job, &job_path), &log)?.finish()?;
    wait_for("the first answer", PATIENCE, || Ok(Client::connect()?.call(&job.name(), "first").is_ok()))?;

    let [from, end] = [job.schedule.measure_from_us, job.schedule.end_us].map(Duration::from_micros);
    let (started, mut all) = (Instant::now(), Histogram::<u64>::new(3)?);
    std::thread::scope(|scope| {
        let clients = Vec::from_iter(
            (0..CLIENTS).map(|_| scope.spawn(|| keep_calling(&job.name(), started + from, started + end))),
        );
        clients
            .into_iter()
            .try_for_each(|client| anyhow::Ok(all.add(client.join().expect("a client does not panic")?)?))
    })?;
    Process::spawn(&mut runner.kill(job).context("the topology cannot be killed")?, &log)?.finish()?;
    let (rate, p99) =
        (all.len() as f64 / (end - from).as_secs_f64(), all.value_at_quantile(0.99) as f64 / 1e6);
    Ok(Outcome::from_iter([(Metric::Throughput, rate), (Metric::P99, p99)]))
}

/// Returns the microseconds that each call between the two moments took.
fn keep_calling(function: &str, from: Instant, end: Instant) -> Result<Histogram<u64>> {
    let (mut client, mut latencies) = (Client::connect()?, Histogram::new(3)?);
    for number in 0u64.. {
        let sent = Instant::now();
        if sent >= end {
            break;
        }
        client.call(function, &format!("request {number}"))?;
        if sent >= from {
            latencies.record(sent.elapsed().as_micros() as u64)?;
        }
    }
    Ok(latencies)
}

struct Client(BufReader<TcpStream>);

impl Client {
    fn connect() -> Result<Self> {
        let stream = TcpStream::connect(("127.0.0.1", PORT))?;
        stream.set_nodelay(true)?;
        stream.set_read_timeout(Some(PATIENCE))?;
        Ok(Self(BufReader::new(stream)))
    }

    fn call(&mut self, function: &str, args: &str) -> Result<()> {
        self.0.get_mut().write_all(&frame(CALL, &[(1, function), (2, args)]))?;
        let expected = frame(REPLY, &[(0, &format!("{args}!"))]);
        let mut answer = vec![0; expected.len()];
        self.0.read_exact(&mut answer)?;
        ensure!(answer == expected, "wrong answer: {}", answer.escape_ascii());
        Ok(())
    }
}

/// A framed message of `execute` in Thrift's binary protocol, whose fields are all text.
fn frame(kind: [u8; 4], fields: &[(u8, &str)]) -> Vec<u8> {
    let sized = |bytes: &[u8]| [&(bytes.len() as u32).to_be_bytes(), bytes].concat();
    let fields =
        fields.iter().flat_map(|&(id, text)| [&[STRING, 0, id][..], &sized(text.as_bytes())].concat());
    sized(&[&kind[..], &sized(b"execute"), &[0; 4], &Vec::from_iter(fields), &[0]].concat())
}
