//! Finds the host's JVM and Gale's jars, and starts the one JVM that a process can have.

use std::path::{Path, PathBuf};
use std::{env, fs};

use anyhow::{Context, Result, anyhow, ensure};
use jni::{Env, InitArgsBuilder, JavaVM};

/// Storm's client library needs this.
const OLDEST_JAVA: u32 = 17;
const LIBRARY_VARIABLE: &str = "GALE_JAVA_LIB";
const OWN_JAR: &str = "gale.jar";

/// Fails, saying what to install, unless this host can run jars.
pub fn check_installed() -> Result<()> {
    libjvm().and(own_jars()).map(drop)
}

/// Starts the JVM, with these entries on the class path after Gale's and Storm's. `folder/*` stands for a folder's jars.
pub fn start(class_path: &[PathBuf], options: &[String]) -> Result<JavaVM> {
    let mut entries = own_jars()?;
    for entry in class_path {
        entries.extend(if entry.ends_with("*") {
            jars_in(&entry.with_file_name(""))
        } else {
            vec![entry.clone()]
        });
    }
    let entries = env::join_paths(entries).context("a jar's path holds a `:`, which a class path cannot")?;
    let own = [
        format!("-Djava.class.path={}", entries.display()),
        "-Dlog4j2.configurationFile=classpath:gale-log4j2.xml".to_owned(),
        // Settings from an old cluster often name flags that later JVMs have dropped.
        "-XX:+IgnoreUnrecognizedVMOptions".to_owned(),
    ];
    let arguments =
        own.iter().chain(options).fold(InitArgsBuilder::new(), |all, option| all.option(option.clone()));
    let library = libjvm()?;
    let vm = JavaVM::with_libjvm(arguments.build()?, || Ok(&library))
        .with_context(|| format!("cannot start {}; check its options", library.display()))?;
    with_env(crate::natives::register)
        .with_context(|| format!("{OWN_JAR} is not of this version of Gale"))?;
    Ok(vm)
}

/// Calls into the JVM. An exception becomes an error with its stack trace.
pub fn with_env<T>(call: impl FnOnce(&mut Env) -> jni::errors::Result<T>) -> Result<T> {
    JavaVM::singleton()?.attach_current_thread(call).map_err(|error| match error {
        jni::errors::Error::CaughtJavaException { name, msg, stack, .. } => anyhow!("{name}: {msg}\n{stack}"),
        other => other.into(),
    })
}

fn libjvm() -> Result<PathBuf> {
    let on_path = || {
        let java =
            env::split_paths(&env::var_os("PATH")?).map(|it| it.join("java")).find(|it| it.is_file())?;
        Some(java.canonicalize().ok()?.parent()?.parent()?.to_owned())
    };
    let advice = format!("install Java {OLDEST_JAVA} or later, or set JAVA_HOME to it");
    let home = env::var_os("JAVA_HOME").filter(|home| !home.is_empty()).map(PathBuf::from).or_else(on_path);
    let home = home.with_context(|| format!("a jar needs a JVM, and this host has none; {advice}"))?;
    let release = fs::read_to_string(home.join("release")).unwrap_or_default();
    if let Some(version) = major_version(&release) {
        ensure!(version >= OLDEST_JAVA, "{} is Java {version}, which is too old; {advice}", home.display());
    }
    let library = home.join("lib/server/libjvm.so");
    ensure!(library.is_file(), "{} has no lib/server/libjvm.so; {advice}", home.display());
    Ok(library)
}

/// Reads a JDK's `release` file. Up to Java 8, versions began with `1.`.
fn major_version(release: &str) -> Option<u32> {
    let version = release.lines().find_map(|line| line.strip_prefix("JAVA_VERSION=\""))?;
    version.trim_start_matches("1.").split(['.', '"', '-']).next()?.parse().ok()
}

/// Gale's jar comes first, since it has classes that take the place of Storm's.
fn own_jars() -> Result<Vec<PathBuf>> {
    // A build has them in target/java, and an archive or a package in share/gale/java.
    let bin = env::current_exe()?.with_file_name("");
    let named = env::var_os(LIBRARY_VARIABLE).map(|folder| vec![PathBuf::from(folder)]);
    let folders = named.unwrap_or_else(|| vec![bin.join("../share/gale/java"), bin.join("../java")]);
    let folder = folders.iter().find(|folder| folder.join(OWN_JAR).is_file()).with_context(|| {
        let expected = folders[0].display();
        format!("Gale's Java library is not in {expected}; in Gale's source, run: scripts/java-runtime.sh {expected}")
    })?;
    let mut jars = jars_in(&folder.canonicalize()?);
    jars.sort_by_key(|jar| !jar.ends_with(OWN_JAR));
    Ok(jars)
}

/// As for the launcher, a folder that is missing has none.
fn jars_in(folder: &Path) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).into_iter().flatten().flatten().map(|entry| entry.path());
    let mut jars = Vec::from_iter(paths.filter(|path| path.extension().is_some_and(|it| it == "jar")));
    jars.sort();
    jars
}

#[cfg(test)]
mod tests {
    #[test]
    fn versions_of_both_schemes_are_read() {
        for (version, major) in [("1.8.0_402", 8), ("11.0.2", 11), ("17", 17), ("26-ea", 26)] {
            assert_eq!(super::major_version(&format!("A=\"1\"\nJAVA_VERSION=\"{version}\"\n")), Some(major));
        }
    }
}
