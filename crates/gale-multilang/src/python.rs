//! The Python environment that a package's `requirements.txt` and wheels describe.
//!
//! The cache has a folder for each environment, named after all that went into it. Whoever uses one holds a
//! shared lock on `<name>.use`, and whoever builds it holds `<name>.build`. Those files are never removed, so
//! a name always has the same locks.

use std::collections::BTreeMap;
use std::ffi::{OsStr, OsString};
use std::fs::{self, DirBuilder, File};
use std::io::{self, BufRead, BufReader};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::time::{Duration, SystemTime};

use anyhow::{Context, Result, ensure};
use gale_model::launch::CACHE_VARIABLE;
use parking_lot::Mutex;
use sha2::{Digest, Sha256};

use crate::child::Group;

const REQUIREMENTS: &str = "requirements.txt";
const WHEELS: &str = "wheels";
/// The layout's version is in the name of its folder.
const FOLDER: &str = "python-1";
const READY: &str = "ready";
const KEPT_UNUSED: Duration = Duration::from_secs(7 * 24 * 3600);
const QUOTED_BYTES: usize = 2000;

/// By resources and PATH, the environments that this process uses, each with its lock.
static IN_USE: Mutex<BTreeMap<(PathBuf, OsString), (PathBuf, File)>> = Mutex::new(BTreeMap::new());

/// The environment for these resources, if they ask for one. It is built with the `python3` on `path`.
pub fn environment(resources: &Path, path: &OsStr) -> Result<Option<PathBuf>> {
    if !resources.join(REQUIREMENTS).is_file() {
        return Ok(None);
    }
    if !resources.join(WHEELS).is_dir() {
        tracing::warn!("resources/{REQUIREMENTS} is not installed, since there is no resources/{WHEELS}/");
        return Ok(None);
    }
    let (mut in_use, key) = (IN_USE.lock(), (resources.to_owned(), path.to_owned()));
    if !in_use.contains_key(&key) {
        let acquired = acquire(resources, path).context("cannot set up resources/requirements.txt")?;
        in_use.insert(key.clone(), acquired);
    }
    Ok(Some(in_use[&key].0.clone()))
}

fn acquire(resources: &Path, path: &OsStr) -> Result<(PathBuf, File)> {
    let python = || {
        let mut command = Command::new("python3");
        command.env("PATH", path).arg("-I");
        command
    };
    let identity = run(python().args(["-c", "import sys; print(sys.base_prefix, sys.version)"]))?;
    let cache = cache()?;
    let folder = cache.join(name(resources, &identity)?);
    let use_lock = lock_file(&folder, "use")?;
    use_lock.lock_shared()?;
    use_lock.set_modified(SystemTime::now())?;
    let build_lock = lock_file(&folder, "build")?;
    build_lock.lock()?;
    if !folder.join(READY).exists() {
        tracing::info!("building a Python environment in {}", folder.display());
        build(python(), &folder, resources).inspect_err(|_| _ = fs::remove_dir_all(&folder))?;
    }
    // Closing the file may not unlock it, since another thread's child can hold a copy of the descriptor.
    build_lock.unlock()?;
    for other in fs::read_dir(&cache)?.flatten().map(|entry| entry.path()).filter(|path| path.is_dir()) {
        if let Err(error) = remove_if_unused(&other) {
            tracing::warn!("cannot remove {}: {error:#}", other.display());
        }
    }
    Ok((folder, use_lock))
}

fn cache() -> Result<PathBuf> {
    let variable = |name| std::env::var_os(name).filter(|value| !value.is_empty()).map(PathBuf::from);
    let users = || variable("XDG_CACHE_HOME").or_else(|| Some(std::env::home_dir()?.join(".cache")));
    let root = variable(CACHE_VARIABLE).or_else(|| Some(users()?.join("gale")));
    let cache = std::path::absolute(root.with_context(|| format!("set {CACHE_VARIABLE}"))?.join(FOLDER))?;
    let made = DirBuilder::new().recursive(true).mode(0o700).create(&cache);
    made.with_context(|| format!("cannot create {} (see {CACHE_VARIABLE})", cache.display()))?;
    Ok(cache)
}

fn lock_file(folder: &Path, purpose: &str) -> Result<File> {
    let path = folder.with_extension(purpose);
    let file = File::options().create(true).append(true).open(&path);
    file.with_context(|| format!("cannot open {}", path.display()))
}

/// A digest of the interpreter, the requirements and the wheels.
fn name(resources: &Path, python: &str) -> Result<String> {
    let mut files = requirement_files(resources);
    for entry in fs::read_dir(resources.join(WHEELS))? {
        files.extend(Some(entry?.path()).filter(|path| path.is_file()));
    }
    files.sort();
    let mut digest = Sha256::new_with_prefix(python);
    for path in files {
        let file = File::open(&path).with_context(|| format!("cannot read {}", path.display()))?;
        let (name, bytes) = (path.file_name().unwrap_or_default().display(), file.metadata()?.len());
        digest.update(format!("\0{name}\0{bytes}\0"));
        let mut reader = BufReader::new(file);
        while let chunk @ [_, ..] = reader.fill_buf()? {
            let length = chunk.len();
            digest.update(chunk);
            reader.consume(length);
        }
    }
    Ok(hex::encode(&digest.finalize()[..16]))
}

/// `requirements.txt` and the files that it includes. What is wrong with them is for pip to say.
fn requirement_files(resources: &Path) -> Vec<PathBuf> {
    let (mut found, mut unread) = (Vec::new(), vec![resources.join(REQUIREMENTS)]);
    while let Some(file) = unread.pop() {
        let Some(file) = file.canonicalize().ok().filter(|file| !found.contains(file)) else { continue };
        for line in String::from_utf8_lossy(&fs::read(&file).unwrap_or_default()).lines() {
            let line = line.trim_start_matches(['\u{feff}', ' ', '\t']);
            let options = ["--requirement", "--constraint", "-r", "-c"];
            let rest = options.into_iter().find_map(|option| line.strip_prefix(option));
            let included = rest.and_then(|rest| rest.trim_start_matches('=').split_whitespace().next());
            unread.extend(included.map(|included| file.with_file_name(included)));
        }
        found.push(file);
    }
    found
}

/// An environment holds its own path, so it is built in place and marked when it is whole.
fn build(mut python: Command, folder: &Path, resources: &Path) -> Result<()> {
    run(python.args(["-m", "venv", "--clear"]).arg(folder))?;
    let mut pip = Command::new(folder.join("bin/python"));
    pip.current_dir(resources).env("PIP_CONFIG_FILE", "/dev/null");
    pip.args(["-I", "-m", "pip", "--isolated", "--disable-pip-version-check", "install"]);
    pip.args(["--quiet", "--no-input", "--no-cache-dir", "--no-index", "--only-binary=:all:"]);
    run(pip.args(["--find-links", WHEELS, "--requirement", REQUIREMENTS]))?;
    rustix::fs::syncfs(File::open(folder)?)?;
    Ok(fs::write(folder.join(READY), "")?)
}

/// Returns what the command printed.
fn run(command: &mut Command) -> Result<String> {
    let (group, (mut reader, writer)) = (Group::new()?, io::pipe()?);
    command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
    let mut child = group.spawn(command).context("cannot run `python3`")?;
    // The output ends only once the command's own copies of the pipe are gone.
    command.stdout(Stdio::null()).stderr(Stdio::null());
    let mut output = Vec::new();
    io::copy(&mut reader, &mut output)?;
    let output = String::from_utf8_lossy(&output[output.len().saturating_sub(QUOTED_BYTES)..]);
    ensure!(child.wait()?.success(), "{}", output.trim());
    Ok(output.into_owned())
}

fn remove_if_unused(folder: &Path) -> Result<()> {
    let use_lock = lock_file(folder, "use")?;
    if use_lock.try_lock().is_err() {
        // A worker may run for longer than an unused environment is kept.
        return Ok(use_lock.set_modified(SystemTime::now())?);
    }
    if use_lock.metadata()?.modified()?.elapsed().is_ok_and(|idle| idle > KEPT_UNUSED) {
        // A removal that is cut short must not leave something that looks whole.
        _ = fs::remove_file(folder.join(READY));
        fs::remove_dir_all(folder)?;
    }
    Ok(())
}
