use std::fs;
use std::io::Write;
use std::os::unix::fs::symlink;

use gale_proto::v1::{ReadLogRequest, SearchLogRequest};
use rustix::fs::{CWD, FileType, Mode, mknodat};
use tonic::Code;

use super::read::read;
use super::search::search;
use super::*;

fn folder() -> (tempfile::TempDir, LogFolder) {
    let root = tempfile::tempdir().unwrap();
    let folder = LogFolder { daemons: root.path().join("logs"), workers: root.path().join("logs/workers") };
    fs::create_dir_all(folder.workers.join("t-1-9/6700")).unwrap();
    (root, folder)
}

#[test]
fn only_plain_logs_within_the_folder_are_listed_or_opened() {
    let (root, folder) = folder();
    let (outside, slot) = (root.path().join("6700"), folder.workers.join("t-1-9/6700"));
    fs::create_dir(&outside).unwrap();
    for file in [outside.join("worker.log"), root.path().join("ui.log"), folder.daemons.join("auth.log")] {
        fs::write(file, "private").unwrap();
    }
    for file in [
        slot.join("worker.log"),
        slot.join("notes"),
        folder.daemons.join("nimbus-2.log.1"),
        folder.daemons.join("drpc.log"),
    ] {
        fs::write(file, "").unwrap();
    }
    symlink(outside.join("worker.log"), slot.join("worker.log.1")).unwrap();
    fs::hard_link(root.path().join("ui.log"), slot.join("worker.log.2")).unwrap();
    mknodat(CWD, slot.join("worker.log.3"), FileType::Fifo, Mode::RWXU, 0).unwrap();
    symlink(&outside, folder.workers.join("t-1-9/6701")).unwrap();
    symlink(root.path(), folder.workers.join("u-2-9")).unwrap();

    let listed = |topology| Vec::from_iter(folder.list(topology).into_iter().map(|file| file.name));
    assert_eq!(listed(""), ["drpc.log", "nimbus-2.log.1", "t-1-9/6700/worker.log"]);
    assert_eq!([listed("t").len(), listed("t-1-9").len(), listed("t-1").len()], [1, 1, 0]);
    let absolute = root.path().join("ui.log").display().to_string();
    let refused = "auth.log ../ui.log ../6700/worker.log t-1-9/6700/notes t-1-9/6700/worker.log.1 t-1-9/6700/worker.log.2 \
        t-1-9/6700/worker.log.3 t-1-9/6701/worker.log u-2-9/6700/worker.log /6700/worker.log t\0/6700/worker.log";
    for name in refused.split(' ').chain([&*absolute]) {
        assert_eq!(folder.open(name).unwrap_err().code(), Code::NotFound, "{name}");
    }
}

#[test]
fn a_follower_gets_each_character_once_across_rotations() {
    for seed in 0..20 {
        let ((_root, folder), mut random) = (folder(), fastrand::Rng::with_seed(seed));
        let mut log = DaemonLog::open(&folder.daemons, "ui").unwrap();
        log.log.file_bytes = 2000;
        let (mut written, mut seen, mut rotations) = (String::new(), String::new(), 0);
        let mut request =
            ReadLogRequest { file: "ui.log".into(), start: Some(0), as_text: true, ..Default::default() };
        for round in 0..10 {
            for line in 0..random.u32(1..if round == 0 { 2 } else { 30 }) {
                let line = format!("{round}.{line} {}\n", "é風".repeat(random.usize(..30)));
                log.write_all(line.as_bytes()).unwrap();
                written += &line;
            }
            loop {
                request.length = random.u64(..300);
                let chunk = read(&folder, &request).unwrap();
                (request.start, request.mark) = (Some(chunk.start + chunk.data.len() as u64), chunk.mark);
                seen += str::from_utf8(&chunk.data).unwrap();
                rotations += u32::from(chunk.rotated);
                if chunk.data.is_empty() {
                    break;
                }
            }
        }
        assert!(seen == written && rotations > 0, "seed {seed}");
        fs::write(folder.daemons.join("ui.log"), "anew\n").unwrap();
        assert!(read(&folder, &request).unwrap().gap);
    }
}

#[test]
fn a_tail_starts_with_a_line_and_no_read_is_huge() {
    let (_root, folder) = folder();
    fs::write(folder.daemons.join("ui.log"), "x".repeat(3 << 20) + "\nlast\n").unwrap();
    let tail = |start, length| {
        let request =
            ReadLogRequest { file: "ui.log".into(), start, length, as_text: true, ..Default::default() };
        read(&folder, &request).unwrap().data
    };
    assert_eq!([tail(None, 5), tail(None, 100), tail(Some(u64::MAX), 100)], ["last\n", "last\n", ""]);
    assert_eq!(tail(Some(0), u64::MAX).len() as u64, MAX_CHUNK_BYTES);
}

#[test]
fn a_search_finds_each_match_once_wherever_chunks_end() {
    let ((_root, folder), chunk) = (folder(), MAX_CHUNK_BYTES as usize);
    let mut text = ".".repeat(3 * chunk);
    for start in [0, chunk - 2, 2 * chunk + 1, 3 * chunk - 6] {
        text.replace_range(start..start + 6, "aaaaaa");
    }
    fs::write(folder.daemons.join("ui.log"), &text).unwrap();
    for limit in [1, 3, 100] {
        let (mut found, mut next) = (Vec::new(), Some(0));
        while let Some(start) = next {
            let request = SearchLogRequest { file: "ui.log".into(), text: "aaa".into(), start, limit };
            let page = search(&folder, &request).unwrap();
            found.extend(page.matches.iter().map(|found| found.offset as usize));
            next = page.next;
        }
        assert_eq!(found, Vec::from_iter(text.match_indices("aaa").map(|(index, _)| index)));
    }
}

#[test]
fn a_daemon_leaves_the_logs_of_storm_and_of_other_daemons_alone() {
    let (_root, folder) = folder();
    fs::write(folder.daemons.join("nimbus.log"), "Storm's").unwrap();
    let mut logs = [(); 2].map(|()| DaemonLog::open(&folder.daemons, "nimbus").unwrap());
    logs[0].log.file_bytes = 1;
    (0..9).for_each(|line| logs[0].write_all(&[b'0' + line]).unwrap());
    let mut all = Vec::from_iter(
        folder.list("").into_iter().map(|file| fs::read_to_string(folder.daemons.join(file.name)).unwrap()),
    );
    all.sort();
    assert_eq!(all, ["", "5", "6", "7", "8", "Storm's"]);
}
