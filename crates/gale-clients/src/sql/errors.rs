//! What is to blame for each error of MySQL and PostgreSQL.

use anyhow::anyhow;
use gale_kit::FaultKind::{Outage, Record, Setup};
use gale_kit::{Fault, FaultKind};
use sqlx::Error;
use sqlx::mysql::MySqlDatabaseError;

/// Says what is to blame for an error of the database. An unknown one is an outage, which loses nothing.
pub fn classify(error: Error) -> Fault {
    let kind = match &error {
        Error::Database(error) => {
            let state = error.code().unwrap_or_default();
            let kind = match error.try_downcast_ref::<MySqlDatabaseError>() {
                Some(error) => of_mysql(error.number()).unwrap_or_else(|| of_state(&state)),
                None => of_state(&state),
            };
            return Fault::new(kind, anyhow!("{} (SQLSTATE {state})", error.message()));
        }
        Error::Encode(_) | Error::Decode(_) | Error::ColumnDecode { .. } => Record,
        Error::Configuration(_) | Error::Tls(_) => Setup,
        Error::Io(error) if error.to_string().contains("invalid peer certificate") => Setup,
        _ => Outage,
    };
    Fault::new(kind, anyhow!("{error}"))
}

/// The errors whose SQLSTATE says nothing, or misleads.
fn of_mysql(number: u16) -> Option<FaultKind> {
    Some(match number {
        // Too many connections or prepared statements.
        1203 | 1226 | 1461 => Outage,
        // A row or packet that is too large.
        1118 | 1153 | 1301 => Record,
        // Text in the wrong character set.
        1267 | 1270 | 1300 | 1366 | 3854 | 3988 => Record,
        // A failed check, a row outside all partitions, and a value that a function or index refuses.
        1369 | 1411 | 1525 | 1526 | 3751 | 3752 | 3819 | 3903..=3907 => Record,
        // A host that may not connect, and a column that needs a value or takes none.
        1130 | 1288 | 1364 | 1471 | 1906 | 3105 => Setup,
        _ => return None,
    })
}

fn of_state(state: &str) -> FaultKind {
    match state.get(..2).unwrap_or_default() {
        // Bad data, a constraint, a size limit, or an exception that a trigger raises.
        "01" | "21" | "22" | "23" | "27" | "2F" | "44" | "45" | "54" | "P0" => Record,
        "0A" | "28" | "3D" | "3F" | "42" => Setup,
        _ => Outage,
    }
}
