//! Sends increments and pushes so that sending them again changes nothing.
//!
//! They go in scripts, each of which notes its number and its errors under a marker key. A script that finds its own
//! number there only repeats those errors.

use std::sync::LazyLock;

use foldhash::HashMap;
use gale_kit::{Fault, FaultKind};
use redis::cluster_routing::Slot;
use redis::{Arg, Cmd, FromRedisValue, RedisResult, Value as Reply, cmd};

use super::RedisConnection;

const SCRIPT: &str = include_str!("once.lua");
/// Redis serves no other client while it runs a script.
const MAX_COMMANDS: usize = 1000;
/// The position of a script's first key among the words of `EVAL`.
const FIRST_KEY: usize = 3;
const SLOTS: usize = 16_384;

/// For each slot of a Cluster, a hash tag that puts a marker there.
static TAGS: LazyLock<HashMap<Slot, u32>> = LazyLock::new(|| {
    let (mut tags, mut tag) = (HashMap::default(), 0);
    while tags.len() < SLOTS {
        tags.entry(Slot::for_key(tag.to_string())).or_insert(tag);
        tag += 1;
    }
    tags
});

/// The marker keys of one task.
pub struct Markers {
    prefix: String,
    /// Tells this instance of the task from earlier ones, whose numbers were their own.
    writer: u64,
    is_cluster: bool,
}

impl Markers {
    pub fn new(task_name: &str, is_cluster: bool) -> Self {
        Self { prefix: format!("gale-batch:{task_name}"), writer: fastrand::u64(..), is_cluster }
    }

    /// Runs commands of one name and length, and gives an empty reply or the error of each. After a fault, call it
    /// again with the same number and commands. Each later call needs a higher number.
    pub async fn run(
        &self,
        connection: &mut RedisConnection,
        number: u64,
        commands: &[Cmd],
    ) -> Result<Vec<RedisResult<Reply>>, Fault> {
        let (scripts, groups) = self.scripts(number, commands);
        let (mut replies, mut refused) = (vec![Ok(Reply::Nil); commands.len()], Vec::new());
        for (reply, group) in connection.run(scripts, FIRST_KEY).await.into_iter().zip(groups) {
            let errors = reply.and_then(|reply| Ok(Vec::<Vec<Reply>>::from_redis_value(reply)?));
            match errors.map_err(|error| connection.fault(&error)) {
                Ok(errors) => {
                    for (position, error) in errors.iter().filter_map(|entry| read_error(entry)) {
                        replies[group[position]] = error;
                    }
                }
                Err(fault) if fault.kind == FaultKind::Outage || fault.to_string().starts_with("NOAUTH") => {
                    return Err(fault);
                }
                Err(_) => refused.extend(group),
            }
        }
        // A user may lack the right to scripts, to the marker, or to one of the keys. Such a script has not run.
        let plain = refused.iter().map(|&index| commands[index].clone()).collect();
        for (index, reply) in refused.into_iter().zip(connection.run(plain, 1).await) {
            replies[index] = reply;
        }
        Ok(replies)
    }

    /// The scripts, and for each the indexes of its commands.
    fn scripts(&self, number: u64, commands: &[Cmd]) -> (Vec<Cmd>, Vec<Vec<usize>>) {
        let mut by_tag = HashMap::<Option<u32>, Vec<usize>>::default();
        for (index, command) in commands.iter().enumerate() {
            let key = words(command).nth(1).filter(|_| self.is_cluster);
            by_tag.entry(key.map(|key| TAGS[&Slot::for_key(key)])).or_default().push(index);
        }
        let groups = by_tag.iter().flat_map(|(tag, indexes)| {
            let tag = tag.map(|tag| format!(":{{{tag}}}")).unwrap_or_default();
            let parts = indexes.chunks(MAX_COMMANDS).enumerate();
            parts.map(move |(part, group)| (format!("{}:{part}{tag}", self.prefix), group))
        });
        let with_script = |(marker, group): (String, &[usize])| {
            let own = || group.iter().map(|&index| words(&commands[index]));
            let (mut script, first) = (cmd("EVAL"), &commands[group[0]]);
            script.arg(SCRIPT).arg(group.len() + 1);
            own().for_each(|mut words| _ = script.arg(words.nth(1)));
            script
                .arg(marker)
                .arg(self.writer)
                .arg(number)
                .arg(words(first).next())
                .arg(words(first).count() - 2);
            own().flat_map(|words| words.skip(2)).for_each(|word| _ = script.arg(word));
            (script, group.to_vec())
        };
        groups.map(with_script).unzip()
    }
}

fn words(command: &Cmd) -> impl Iterator<Item = &[u8]> {
    command.args_iter().filter_map(|word| if let Arg::Simple(word) = word { Some(word) } else { None })
}

/// A command's position in its script, and its error as Redis would have sent it.
fn read_error(entry: &[Reply]) -> Option<(usize, RedisResult<Reply>)> {
    let [Reply::Int(position), Reply::BulkString(text)] = entry else { return None };
    let error = redis::parse_redis_value(&[b"-", &text[..], b"\r\n"].concat());
    Some((*position as usize, error.and_then(Reply::extract_error)))
}
