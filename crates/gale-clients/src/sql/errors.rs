//! What is to blame for each error of MySQL and PostgreSQL.

use anyhow::anyhow;
use gale_kit::FaultKind::{Outage, Record, Setup};
use gale_kit::{Fault, FaultKind};
use sqlx::Error;
use sqlx::mysql::MySqlDatabaseError;
use sqlx::postgres::PgDatabaseError;

/// PostgreSQL's own failures have this state, and so have the values that some extensions refuse.
const INTERNAL_ERROR: &str = "XX000";

#[derive(Debug, thiserror::Error)]
#[error("{message} (SQLSTATE {state})")]
struct Refusal {
    message: String,
    state: String,
}

/// Whether only a second attempt can tell if a value is to blame.
pub(super) fn is_internal(fault: &Fault) -> bool {
    fault.error.downcast_ref::<Refusal>().is_some_and(|refusal| refusal.state == INTERNAL_ERROR)
}

/// Says what is to blame for an error of the database. An unknown one is an outage, which loses nothing.
pub fn classify(error: Error) -> Fault {
    let kind = match &error {
        Error::Database(error) => {
            let state = error.code().unwrap_or_default();
            let kind = match error.try_downcast_ref::<MySqlDatabaseError>() {
                Some(error) => of_mysql(error.number()).unwrap_or_else(|| of_state(&state)),
                None if error.try_downcast_ref().is_some_and(is_about_a_value) => Record,
                None => of_state(&state),
            };
            return Fault::new(kind, Refusal { message: error.message().into(), state: state.into_owned() });
        }
        Error::Encode(_) | Error::Decode(_) | Error::ColumnDecode { .. } => Record,
        Error::Configuration(_) | Error::Tls(_) => Setup,
        Error::Io(error) if error.to_string().contains("invalid peer certificate") => Setup,
        _ => Outage,
    };
    Fault::new(kind, anyhow!("{error}"))
}

/// PostgreSQL gives some refusals of one value the SQLSTATE of a wrong statement.
fn is_about_a_value(error: &PgDatabaseError) -> bool {
    match error.code() {
        // Row-level security or a trigger, and not a missing grant.
        "42501" => matches!(error.routine(), Some("ExecWithCheckOptions" | "exec_stmt_raise")),
        // Text that is no `tsquery`, say. A fault in the statement has a position in it.
        "42601" | "42602" => error.position().is_none(),
        state => state == INTERNAL_ERROR,
    }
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
