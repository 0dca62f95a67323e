//! The repository's Markdown files.

use std::fs;
use std::path::{Path, PathBuf};

use pulldown_cmark::{CodeBlockKind, Event, Options, Parser, Tag, TagEnd};

pub const REPOSITORY: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/..");

pub struct Page {
    /// From the repository's root.
    pub name: String,
    text: String,
}

/// A fenced block of code.
pub struct Block {
    /// What follows the fence, such as `rust,no_run`.
    pub kind: String,
    pub code: String,
}

impl Page {
    pub fn read(name: &str) -> Self {
        Self { name: name.to_owned(), text: fs::read_to_string(Path::new(REPOSITORY).join(name)).unwrap() }
    }

    /// The pages in a folder of the repository, at any depth.
    pub fn all_in(folder: &str) -> Vec<Self> {
        let mut pages = Vec::new();
        for entry in fs::read_dir(Path::new(REPOSITORY).join(folder)).unwrap().map(Result::unwrap) {
            let own = entry.file_name().into_string().unwrap();
            let name = Path::new(folder).join(&own).display().to_string();
            if own.ends_with(".md") {
                pages.push(Self::read(&name));
            } else if entry.file_type().unwrap().is_dir()
                && ![".git", "node_modules", "target"].contains(&&*own)
            {
                pages.extend(Self::all_in(&name));
            }
        }
        pages
    }

    pub fn path(&self) -> PathBuf {
        Path::new(REPOSITORY).join(&self.name)
    }

    pub fn blocks(&self) -> Vec<Block> {
        let fenced = |tag: &Tag| match tag {
            Tag::CodeBlock(CodeBlockKind::Fenced(kind)) => Some(kind.to_string()),
            _ => None,
        };
        self.texts_within(fenced).into_iter().map(|(kind, code)| Block { kind, code }).collect()
    }

    /// The code of the blocks of one kind.
    pub fn code(&self, kind: &str) -> Vec<String> {
        self.blocks().into_iter().filter(|block| block.kind == kind).map(|block| block.code).collect()
    }

    /// What its links and pictures point to.
    pub fn targets(&self) -> Vec<String> {
        let target = |event| match event {
            Event::Start(Tag::Link { dest_url, .. } | Tag::Image { dest_url, .. }) => {
                Some(dest_url.to_string())
            }
            _ => None,
        };
        self.events().filter_map(target).collect()
    }

    pub fn anchors(&self) -> Vec<String> {
        let headings = self.texts_within(|tag| matches!(tag, Tag::Heading { .. }).then_some(()));
        headings.iter().map(|((), heading)| anchor(heading)).collect()
    }

    /// The text of each heading or block of code that `choose` takes.
    fn texts_within<T>(&self, choose: impl Fn(&Tag) -> Option<T>) -> Vec<(T, String)> {
        let (mut found, mut open) = (Vec::new(), None::<(T, String)>);
        for event in self.events() {
            match (event, &mut open) {
                (Event::Start(tag), None) => open = choose(&tag).map(|chosen| (chosen, String::new())),
                (Event::Text(more) | Event::Code(more), Some((_, text))) => text.push_str(&more),
                (Event::End(TagEnd::Heading(_) | TagEnd::CodeBlock), _) => found.extend(open.take()),
                _ => {}
            }
        }
        found
    }

    fn events(&self) -> Parser<'_> {
        Parser::new_ext(&self.text, Options::ENABLE_TABLES)
    }
}

/// The anchor that the usual viewers give a heading.
pub fn anchor(heading: &str) -> String {
    heading
        .to_lowercase()
        .replace(|it: char| !it.is_alphanumeric() && !" -_".contains(it), "")
        .replace(' ', "-")
}
