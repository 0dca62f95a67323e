//! The entries of `components`: lists, maps and text that several objects share through `ref`.

use anyhow::{Context, Result, bail, ensure};
use serde_json::{Map, Value};

use crate::Registry;
use crate::calls::Calls;
use crate::reader::read;
use crate::registry::Maker;

pub fn register(registry: &mut Registry) {
    registry
        .add::<()>("list", Maker::Helper(list))
        .alias("org.apache.storm.tuple.Fields")
        .alias("java.util.ArrayList");
    registry.add::<()>("map", Maker::Helper(map)).alias("java.util.HashMap").alias("java.util.Properties");
    registry.add::<()>("java.lang.String", Maker::Helper(text));
}

fn list(Calls { arguments, properties, methods, .. }: Calls) -> Result<Value> {
    ensure!(properties.is_empty(), "it takes its items as `constructorArgs`");
    let mut items = match &arguments[..] {
        [Value::Array(items)] => items.clone(),
        _ => arguments,
    };
    for (method, arguments) in methods {
        ensure!(method == "add" && arguments.len() == 1, "its one method is `add`, with one argument");
        items.extend(arguments);
    }
    Ok(items.into())
}

fn map(Calls { arguments, properties, methods, .. }: Calls) -> Result<Value> {
    let mut entries = match &arguments[..] {
        [] => Map::new(),
        [Value::Object(entries)] => entries.clone(),
        _ => bail!("its `constructorArgs` may only be one map"),
    };
    entries.extend(properties);
    for (method, arguments) in methods {
        ensure!(method == "put" || method == "setProperty", "its methods are `put` and `setProperty`");
        let (key, value) =
            read(&arguments.into()).with_context(|| format!("`{method}` takes a key and a value"))?;
        entries.insert(key, value);
    }
    Ok(entries.into())
}

fn text(Calls { arguments, properties, methods, .. }: Calls) -> Result<Value> {
    ensure!(properties.is_empty() && methods.is_empty(), "it takes its text as `constructorArgs`");
    let (text,): (String,) = read(&arguments.into()).context("`constructorArgs`")?;
    Ok(text.into())
}
