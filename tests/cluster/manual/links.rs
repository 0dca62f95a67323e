//! Links between pages, and to the repository's other files.

use super::page::Page;

#[test]
fn every_link_leads_to_a_file_and_a_heading() {
    let (pages, mut dead) = (Page::all_in(""), Vec::new());
    for page in &pages {
        for target in page.targets().into_iter().filter(|target| !target.contains("://")) {
            let (file, anchor) = target.split_once('#').unwrap_or((&target, ""));
            let path = if file.is_empty() { page.path() } else { page.path().with_file_name("").join(file) };
            let is_alive = path.canonicalize().is_ok_and(|path| {
                let is_there = |other: &&Page| other.path().canonicalize().unwrap() == path;
                anchor.is_empty()
                    || pages.iter().find(is_there).is_some_and(|it| it.anchors().contains(&anchor.into()))
            });
            dead.extend((!is_alive).then(|| format!("{}: {target}", page.name)));
        }
    }
    assert!(dead.is_empty(), "dead links: {dead:#?}");
}

#[test]
fn every_page_can_be_reached_from_the_readme() {
    let (mut unreached, mut reached) = (Page::all_in("docs"), vec![Page::read("README.md")]);
    while let Some(page) = reached.pop() {
        for target in page.targets() {
            let path =
                page.path().with_file_name("").join(target.split('#').next().unwrap()).canonicalize().ok();
            reached.extend(unreached.extract_if(.., |other| other.path().canonicalize().ok() == path));
        }
    }
    assert_eq!(Vec::from_iter(unreached.iter().map(|page| &*page.name)), [""; 0]);
}
