//! Hadoop's umask, which each client must apply itself.

use std::path::PathBuf;
use std::{env, fs};

use anyhow::{Context as _, Result};
use gale_kit::unless_missing;
use roxmltree::{Document, Node, ParsingOptions};

const KEY: &str = "fs.permissions.umask-mode";
const DEFAULT: u32 = 0o022;

/// Reads it from the files in which the client finds its other settings.
pub fn read(conf_dir: Option<&str>) -> Result<u32> {
    let folder = (conf_dir.map(PathBuf::from))
        .or_else(|| env::var_os("HADOOP_CONF_DIR").map(PathBuf::from))
        .or_else(|| env::var_os("HADOOP_HOME").map(|home| PathBuf::from(home).join("etc/hadoop")));
    for path in
        folder.iter().flat_map(|folder| ["hdfs-site.xml", "core-site.xml"].map(|name| folder.join(name)))
    {
        let Some(text) = unless_missing(fs::read_to_string(&path))? else { continue };
        if let Some(umask) =
            find(&text).with_context(|| format!("cannot read {KEY} in {}", path.display()))?
        {
            return Ok(umask);
        }
    }
    Ok(DEFAULT)
}

fn find(xml: &str) -> Result<Option<u32>> {
    fn text_of<'a>(property: Node<'a, '_>, tag: &str) -> Option<&'a str> {
        property.children().find(|child| child.has_tag_name(tag))?.text().map(str::trim)
    }
    let document =
        Document::parse_with_options(xml, ParsingOptions { allow_dtd: true, ..Default::default() })?;
    let property = document.descendants().rfind(|node| text_of(*node, "name") == Some(KEY));
    let value = property.and_then(|property| text_of(property, "value"));
    value.map(|value| parse(value).context("it must be like `027` or `u=rwx,g=rx,o=`")).transpose()
}

/// The symbolic form says what is allowed, and the octal one what is not.
fn parse(value: &str) -> Option<u32> {
    if let Ok(octal) = u32::from_str_radix(value, 8) {
        return (octal <= 0o777).then_some(octal);
    }
    let bits = |letters: &str, known: &str, values: &[u32]| {
        letters.chars().try_fold(0, |bits, letter| Some(bits | values[known.find(letter)?]))
    };
    value.split(',').map(str::trim).try_fold(0o777, |umask, clause| {
        let (who, rights) = clause.split_once(['=', '+', '-'])?;
        let who = if who.is_empty() { 0o111 } else { bits(who, "ugoa", &[0o100, 0o010, 0o001, 0o111])? };
        let rights = who * bits(rights, "rwx", &[4, 2, 1])?;
        Some(if clause.contains('-') { umask | rights } else { umask & !rights })
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn both_of_hadoops_forms_are_read() {
        let umask =
            |value| find(&format!("<c><property><name> {KEY}</name><value>{value}</value></property></c>"));
        for (value, expected) in
            [("027", 0o027), ("2", 0o002), (" u=rwx,g=rx,o= ", 0o027), ("a+rx,u+w", 0o022)]
        {
            assert_eq!(umask(value).unwrap(), Some(expected), "{value}");
        }
        assert!(umask("089").is_err() && find("<configuration/>").unwrap().is_none());
    }
}
