//! Makes docs/commands.md and docs/settings.md. `make reference` rewrites them.

use std::fs;

use clap::{Arg, Command};
use gale_model::config::Config;
use gale_model::keys::{self, SECTIONS};
use gale_model::settings::{ComponentSettings, TopologySettings};
use serde_json::Value;

use super::page::{REPOSITORY, anchor};

fn assert_current(name: &str, text: &str) {
    let (path, text) =
        (format!("{REPOSITORY}/docs/{name}"), format!("<!-- `make reference` writes this page. -->\n{text}"));
    if std::env::var_os("GALE_WRITE_REFERENCE").is_some() {
        fs::write(&path, &text).unwrap();
    }
    assert!(fs::read_to_string(path).unwrap() == text, "docs/{name} is stale; run `make reference`");
}

/// It is nothing without rows.
fn table<const N: usize>(head: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> String {
    let line =
        |cells: [String; N]| format!("| {} |\n", cells.map(|cell| cell.replace('|', "\\|")).join(" | "));
    match String::from_iter(rows.into_iter().map(line)) {
        rows if rows.is_empty() => rows,
        rows => format!("\n{}{}|\n{rows}", line(head.map(String::from)), "|---".repeat(N)),
    }
}

fn listed(words: impl IntoIterator<Item: std::fmt::Display>) -> String {
    Vec::from_iter(words.into_iter().map(|word| format!("`{word}`"))).join(", ")
}

/// Help is plain text but for its backticks.
fn markdown(help: Option<&clap::builder::StyledStr>) -> String {
    let help = help.map(ToString::to_string).unwrap_or_default();
    let escaped = |(index, part): (usize, &str)| match index % 2 {
        0 => part.replace('<', "\\<").replace('$', "\\$").replace('*', "\\*"),
        _ => part.to_owned(),
    };
    Vec::from_iter(help.split('`').enumerate().map(escaped)).join("`")
}

fn is_setting(argument: &Arg) -> bool {
    argument.get_help_heading() == Some("Settings")
}

fn row(argument: &Arg) -> [String; 2] {
    let mut about = markdown(argument.get_help());
    if argument.get_action().takes_values() {
        let defaults = listed(argument.get_default_values().iter().map(|value| value.display()));
        let choices = listed(argument.get_possible_values().iter().map(|value| value.get_name()));
        for (label, values) in [("one of", choices), ("default", defaults)] {
            about.extend((!values.is_empty()).then(|| format!(" [{label}: {values}]")));
        }
    }
    let short = argument.get_short().filter(|_| argument.get_long().is_some());
    [listed(short.map(|letter| format!("-{letter}")).into_iter().chain([argument.to_string()])), about]
}

fn verbs(command: &Command) -> impl Iterator<Item = &Command> {
    command.get_subcommands().filter(|verb| verb.get_name() != "help" && !verb.is_hide_set())
}

fn section(verb: &Command, depth: usize) -> String {
    let (name, usage) = (verb.get_bin_name().unwrap(), verb.clone().render_usage().to_string());
    let mut text = format!("\n{} {name}\n\n{}.", "#".repeat(depth), markdown(verb.get_about()));
    let aliases = listed(verb.get_visible_aliases());
    text.extend((!aliases.is_empty()).then(|| format!(" It is also called {aliases}.")));
    text += &format!("\n\n```text\n{}\n```\n", usage.trim_start_matches("Usage: "));
    let is_own = |it: &&Arg| {
        !it.is_hide_set() && !is_setting(it) && !["help", "version"].contains(&it.get_id().as_str())
    };
    text += &table(["Argument", "Meaning"], verb.get_arguments().filter(is_own).map(row));
    text.extend(verbs(verb).map(|inner| section(inner, depth + 1)));
    text
}

#[test]
#[cfg_attr(not(feature = "all"), ignore = "make test-all")]
fn the_page_of_commands_is_current() {
    let mut gale = gale_cli::command();
    gale.build();
    let link = |verb: &Command| format!("[`{}`](#{})", verb.get_name(), anchor(verb.get_bin_name().unwrap()));
    let text = format!(
        "# Commands\n\nThis is what `gale VERB --help` prints. [The gale command](cli.md) explains how the verbs behave.\n\
         {}\nEvery verb takes these, before or after its name:\n{}{}",
        table(["Verb", "Does"], verbs(&gale).map(|verb| [link(verb), markdown(verb.get_about())])),
        table(["Argument", "Meaning"], gale.get_arguments().filter(|it| is_setting(it)).map(row)),
        String::from_iter(verbs(&gale).map(|verb| section(verb, 2))),
    );
    assert_current("commands.md", &text);
}

#[test]
fn the_page_of_settings_is_current() {
    let mut text = "# Settings\n\nThese are all the keys that Gale acts on. [storm.yaml](storm-yaml.md) says which file is read, \
                    and how settings are layered.\n"
        .to_owned();
    for (title, settings) in SECTIONS {
        let default = |json| if json == "null" { "unset".to_owned() } else { listed([json]) };
        let rows =
            settings.iter().map(|it| [listed([it.key]), default(it.default), it.about.trim().to_owned()]);
        text += &format!("\n## {title}\n{}", table(["Key", "Default", "Meaning"], rows));
    }
    let translated = keys::translations().map(|(old, new)| [listed([old]), listed([new])]);
    let ignored =
        keys::IGNORED.iter().map(|(why, keys)| [why.replace('*', "\\*"), listed(keys.split_whitespace())]);
    text += &format!(
        "\n## Translated keys\n{}\n## Refused keys\n\n\
         A daemon does not start while one of these turns on [Storm's access control](storm-yaml.md#access-control). \
         A `*` stands for any text.\n\n{}\n\n\
         ## Ignored keys\n\nStorm's other keys have no effect. The first row that matches gives the reason.\n{}",
        table(["Key", "Is read as"], translated),
        listed(keys::ACCESS_CONTROL.split_whitespace()),
        table(["Reason", "Keys"], ignored),
    );
    assert_current("settings.md", &text);
}

#[test]
fn the_stated_defaults_are_those_of_the_shipped_file_and_of_the_code() {
    let settings = SECTIONS.iter().flat_map(|(_, settings)| *settings);
    let stated =
        Config::from_iter(settings.map(|it| (it.key, serde_json::from_str::<Value>(it.default).unwrap())));
    for (key, shipped) in gale_cluster::storm_yaml::defaults().iter() {
        assert_eq!(stated.raw(key).unwrap_or(&Value::Null), shipped, "{key}");
    }
    assert_eq!(TopologySettings::read(&stated).unwrap(), TopologySettings::read(&Config::new()).unwrap());
    assert_eq!(ComponentSettings::read(&stated).unwrap(), ComponentSettings::read(&Config::new()).unwrap());
}
