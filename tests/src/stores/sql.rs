//! MariaDB and PostgreSQL.

use std::os::unix::process::CommandExt;
use std::path::{Path, PathBuf};
use std::process::Command;

use super::Server;
use super::server::lines_of;
use crate::{Signal, free_port};

const NOBODY: u32 = 65534;

/// Which SQL server.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Dialect {
    /// MariaDB, which speaks MySQL's protocol.
    MySql,
    /// PostgreSQL.
    Postgres,
}

/// A server with an empty database, and a user who may do anything.
pub struct Database {
    /// The process.
    pub server: Server,
    /// Its kind.
    pub dialect: Dialect,
}

impl Database {
    /// The password of the user `gale`.
    pub const PASSWORD: &str = "hunter2-sql";

    /// Makes a new database and starts its server.
    pub fn start(dialect: Dialect) -> Self {
        let (folder, port) = (tempfile::tempdir().unwrap(), free_port());
        let (command, crash) = match dialect {
            Dialect::MySql => (mariadb(folder.path(), port), Signal::KILL),
            // SIGQUIT ends PostgreSQL's child processes too, without a checkpoint.
            Dialect::Postgres => (postgres(folder.path(), port), Signal::QUIT),
        };
        let server = Server::launch(folder, port, command, client(dialect, port, "SELECT 1"), crash);
        Self { server, dialect }
    }

    /// Starts a PgBouncer that lends its one connection to this server for a transaction at a time.
    pub fn pgbouncer(&self) -> Self {
        let (folder, port, dialect) = (tempfile::tempdir().unwrap(), free_port(), self.dialect);
        let settings = format!(
            "[databases]\npostgres = host=127.0.0.1 port={}\n[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\n\
             unix_socket_dir =\nauth_type = scram-sha-256\nauth_file = users\npool_mode = transaction\ndefault_pool_size = 1\n",
            self.server.port
        );
        std::fs::write(folder.path().join("settings"), settings).unwrap();
        std::fs::write(folder.path().join("users"), format!("\"gale\" \"{}\"\n", Self::PASSWORD)).unwrap();
        let mut command = Command::new(concat!(
            env!("CARGO_MANIFEST_DIR"),
            "/../target/tools/pgbouncer/usr/sbin/pgbouncer"
        ));
        command.arg("settings").args(rustix::process::geteuid().is_root().then_some("--user=nobody"));
        std::fs::set_permissions(&folder, std::os::unix::fs::PermissionsExt::from_mode(0o755)).unwrap();
        let server = Server::launch(folder, port, command, client(dialect, port, "SELECT 1"), Signal::KILL);
        Self { server, dialect }
    }

    /// Its URL, with the password.
    pub fn url(&self) -> String {
        let (scheme, name) = match self.dialect {
            Dialect::MySql => ("mysql", "gale"),
            Dialect::Postgres => ("postgres", "postgres"),
        };
        format!("{scheme}://gale:{}@127.0.0.1:{}/{name}", Self::PASSWORD, self.server.port)
    }

    /// Runs statements, and returns the rows with `|` between their values, and `NULL` for null.
    #[track_caller]
    pub fn run(&self, sql: &str) -> Vec<String> {
        lines_of(&mut self.client(sql)).iter().map(|row| row.replace('\t', "|")).collect()
    }

    /// The client program, ready to run these statements.
    pub fn client(&self, sql: &str) -> Command {
        client(self.dialect, self.server.port, sql)
    }
}

fn client(dialect: Dialect, port: u16, sql: &str) -> Command {
    let mut client;
    match dialect {
        Dialect::MySql => {
            client = Command::new("mariadb");
            client.args(["--no-defaults", "--default-character-set=utf8mb4"]);
            client.args(["-BNr", "-ugale", "-Dgale", "-e", sql]);
            client.arg(format!("-P{port}")).env("MYSQL_PWD", Database::PASSWORD);
        }
        Dialect::Postgres => {
            client = Command::new(postgres_program("psql"));
            client.args(["-XAtq", "-Pnull=NULL", "-Ugale", "-dpostgres", "-c", sql]);
            client.arg(format!("-p{port}")).env("PGPASSWORD", Database::PASSWORD);
        }
    }
    client.arg("-h127.0.0.1");
    client
}

fn mariadb(folder: &Path, port: u16) -> Command {
    let (data, setup, password) = (folder.join("data"), folder.join("setup.sql"), Database::PASSWORD);
    let mut settings = vec!["--no-defaults".to_owned(), format!("--datadir={}", data.display())];
    settings.push(format!("--tmpdir={}", folder.display()));
    settings.extend(["--innodb-log-file-size=16M", "--innodb-flush-log-at-trx-commit=2"].map(String::from));
    settings.extend(rustix::process::geteuid().is_root().then(|| "--user=root".to_owned()));
    lines_of(
        Command::new("mariadb-install-db").args(&settings).args(["--skip-test-db", "--skip-name-resolve"]),
    );
    let statements = format!(
        "CREATE DATABASE IF NOT EXISTS gale CHARACTER SET utf8mb4;\n\
         GRANT ALL ON *.* TO gale@'127.0.0.1' IDENTIFIED BY '{password}';\n"
    );
    std::fs::write(&setup, statements).unwrap();
    let mut command = Command::new("/usr/sbin/mariadbd");
    command.args(settings).args(["--bind-address=127.0.0.1", "--skip-name-resolve", "--socket=socket"]);
    command.arg(format!("--port={port}")).arg(format!("--init-file={}", setup.display()));
    command
}

fn postgres(folder: &Path, port: u16) -> Command {
    // PostgreSQL refuses to run as root.
    let user = rustix::process::geteuid().is_root().then_some(NOBODY);
    std::os::unix::fs::chown(folder, user, user).unwrap();
    let program = |name| {
        let mut command = Command::new(postgres_program(name));
        if let Some(user) = user {
            command.uid(user).gid(user);
        }
        command.current_dir(folder).arg("-Ddata");
        command
    };
    std::fs::write(folder.join("password"), Database::PASSWORD).unwrap();
    let choices = ["-Ugale", "--pwfile=password", "-Ascram-sha-256", "-EUTF8", "--no-locale", "--no-sync"];
    lines_of(program("initdb").args(choices));
    let mut command = program("postgres");
    command.args(["-F", "-h127.0.0.1", "--unix_socket_directories=", "--timezone=UTC", &format!("-p{port}")]);
    command
}

/// Debian keeps these off the `PATH`, in a folder for each version.
fn postgres_program(name: &str) -> PathBuf {
    let versions = std::fs::read_dir("/usr/lib/postgresql").expect("PostgreSQL is installed").flatten();
    let folders = versions.map(|version| version.path().join("bin"));
    folders.filter(|bin| bin.join("initdb").exists()).max().expect("its server is installed").join(name)
}
