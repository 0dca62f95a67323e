//! The progress of Storm's Trident in the state store: small documents, each with one owner at a time.

use std::collections::{BTreeMap, HashMap};

use anyhow::{Context as _, Result};
use gale_engine::Context;
use gale_engine::state::{StateStore, scope_part};
use gale_model::format::Versioned;
use serde::{Deserialize, Serialize};

const KEY: &str = "progress";

/// JSON text by path.
type Values = BTreeMap<String, String>;

#[derive(Default, Serialize, Deserialize)]
struct Document(Values);

impl Versioned for Document {
    const KIND: &'static str = "gale-java-trident";
    const VERSION: u32 = 1;
}

pub struct Progress {
    context: Context,
    store: Option<Box<dyn StateStore>>,
    fences: HashMap<String, u64>,
}

fn scope(name: &str) -> String {
    format!("java-trident-{}", scope_part(name.trim_start_matches('/')))
}

impl Progress {
    pub fn new(context: Context) -> Self {
        Self { context, store: None, fences: HashMap::new() }
    }

    fn store(&mut self) -> Result<&mut Box<dyn StateStore>> {
        if self.store.is_none() {
            self.store = self.context.open_state_store()?;
        }
        self.store.as_mut().context("Trident needs gale.state.store")
    }

    pub fn read(&mut self, name: &str) -> Result<Values> {
        let bytes = self.store()?.read(&scope(name), KEY)?;
        Ok(bytes.map(|bytes| Document::decode(&bytes)).transpose()?.unwrap_or_default().0)
    }

    pub fn take_over(&mut self, name: &str) -> Result<Values> {
        let fence = self.store()?.take_over(&scope(name))?;
        self.fences.insert(name.to_owned(), fence);
        self.read(name)
    }

    pub fn write(&mut self, name: &str, values: Values) -> Result<()> {
        let fence = *self.fences.get(name).context("progress is written before it is taken over")?;
        let written = self.store()?.write(&scope(name), fence, KEY, &Document(values).encode());
        written.with_context(|| format!("cannot store Trident's progress under {name}"))
    }
}
