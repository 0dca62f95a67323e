//! Flux sets an object up through its constructor, properties and methods. Here they all become options.

use std::collections::HashMap;

use anyhow::{Context, Result, bail, ensure};
use gale_model::config::Config;
use gale_model::validate::listed;
use serde_json::{Map, Value};

use crate::definition::Object;
use crate::reader::{folded, read};
use crate::registry::Class;

/// A limit on what refs expand to, since each can double what an earlier one holds.
const MAX_EXPANDED_MIB: usize = 16;
const MAX_DEPTH: usize = 64;

/// An object's setup, with each `ref` replaced by what it names.
pub struct Calls {
    pub arguments: Vec<Value>,
    /// `options`, then `properties`.
    pub properties: Vec<(String, Value)>,
    pub methods: Vec<(String, Vec<Value>)>,
    /// Why it may not be submitted, though a topology that has it may go on running.
    pub refusal_if_new: Option<&'static str>,
}

/// The entries of `components` that have been made so far.
#[derive(Default)]
pub struct Helpers {
    /// Each with its size.
    by_id: HashMap<String, (Value, usize)>,
    expanded_bytes: usize,
}

impl Helpers {
    pub fn add(&mut self, id: &str, value: Value) -> Result<()> {
        ensure!(depth(&value) <= MAX_DEPTH, "it is nested more than {MAX_DEPTH} deep");
        let bytes = value.to_string().len();
        self.by_id.insert(id.to_owned(), (value, bytes));
        Ok(())
    }

    pub fn calls(&mut self, object: &Object) -> Result<Calls> {
        if let Some(factory) = &object.factory {
            bail!("it has no factory `{factory}`; give `constructorArgs` or `options`");
        }
        let mut properties = Vec::new();
        for (name, value) in &object.options {
            properties.push((name.clone(), self.resolve(value)?));
        }
        for property in &object.properties {
            let value = match (&property.value, &property.reference) {
                (Some(value), None) => value.clone(),
                (None, Some(id)) => self.get(id)?,
                _ => bail!("property `{}` needs either a `value` or a `ref`", property.name),
            };
            properties.push((property.name.clone(), value));
        }
        let methods = object.config_methods.iter();
        let methods = methods.map(|method| Ok((method.name.clone(), self.resolve_all(&method.args)?)));
        let methods = methods.collect::<Result<_>>()?;
        Ok(Calls {
            arguments: self.resolve_all(&object.constructor_args)?,
            properties,
            methods,
            refusal_if_new: None,
        })
    }

    fn resolve_all(&mut self, arguments: &[Value]) -> Result<Vec<Value>> {
        arguments.iter().map(|argument| self.resolve(argument)).collect()
    }

    fn resolve(&mut self, value: &Value) -> Result<Value> {
        let only = value.as_object().filter(|map| map.len() == 1).and_then(|map| map.iter().next());
        match only.map(|(key, ids)| (key.as_str(), ids)) {
            Some(("ref", id)) => self.get(&read::<String>(id).context("`ref`")?),
            Some(("reflist", ids)) => {
                read::<Vec<String>>(ids).context("`reflist`")?.iter().map(|id| self.get(id)).collect()
            }
            _ => Ok(value.clone()),
        }
    }

    fn get(&mut self, id: &str) -> Result<Value> {
        let (value, bytes) = self.by_id.get(id).with_context(|| {
            format!(
                "`ref: {id}` names no earlier entry of `components` (known: {})",
                listed(self.by_id.keys())
            )
        })?;
        self.expanded_bytes += bytes;
        ensure!(self.expanded_bytes <= MAX_EXPANDED_MIB << 20, "refs stand for over {MAX_EXPANDED_MIB} MiB");
        Ok(value.clone())
    }
}

fn depth(value: &Value) -> usize {
    let inner =
        value.as_array().into_iter().flatten().chain(value.as_object().into_iter().flat_map(Map::values));
    1 + inner.map(depth).max().unwrap_or(0)
}

impl Calls {
    /// Takes out the calls of `addComponentConfig`, and lays them over `config`.
    pub fn take_config(&mut self, mut config: Config) -> Result<Config> {
        for (_, arguments) in self.methods.extract_if(.., |(name, _)| name == "addComponentConfig") {
            let (key, value): (String, Value) =
                read(&arguments.into()).context("`addComponentConfig` takes a key and a value")?;
            config.set(key, value);
        }
        Ok(config)
    }

    /// The options of `class`, checked. As in Java, a later call replaces what an earlier one set.
    pub fn into_options(self, class: &Class) -> Result<Value> {
        ensure!(
            self.arguments.len() <= class.arguments.len(),
            "it is given {} `constructorArgs`, but takes {}",
            self.arguments.len(),
            if class.arguments.is_empty() { "none".to_owned() } else { class.arguments.join(", then ") }
        );
        let mut options = HashMap::new();
        for (name, value) in class.arguments.iter().cloned().zip(self.arguments).chain(self.properties) {
            *slot(&mut options, class, &name) = value;
        }
        for (method, mut arguments) in self.methods {
            let slot = slot(&mut options, class, property_of(&method));
            match (arguments.pop(), &arguments[..]) {
                (None, _) => *slot = true.into(),
                (Some(value), []) => *slot = value,
                (Some(value), [key]) if slot.is_null() || slot.is_object() => {
                    slot[read::<String>(key)
                        .with_context(|| format!("the first argument of `{method}`"))?] = value;
                }
                _ => bail!("method `{method}` takes a value, or else a key and a value"),
            }
        }
        let options = Value::Object(options.into_values().collect());
        class.checks.iter().try_for_each(|check| check(&options))?;
        Ok(options)
    }
}

/// `setTopic` and `withTopic` set `Topic`.
fn property_of(method: &str) -> &str {
    let rest = method.strip_prefix("set").or_else(|| method.strip_prefix("with"));
    rest.filter(|rest| rest.starts_with(char::is_uppercase)).unwrap_or(method)
}

/// The value of the option that a property or argument sets. `options` are by their folded names.
fn slot<'a>(options: &'a mut HashMap<String, (String, Value)>, class: &Class, name: &str) -> &'a mut Value {
    let renamed = class.properties.iter().find(|(property, _)| folded(property) == folded(name));
    let name = renamed.map_or(name, |(_, option)| option);
    &mut options.entry(folded(name)).or_insert_with(|| (name.to_owned(), Value::Null)).1
}
