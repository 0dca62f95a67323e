//! A graph of 200 components, by keyboard, while the page refreshes.

use gale_tests::{Cluster, wait_until};
use serde_json::json;

use super::driver::{Browser, DOWN, ENTER, TAB};
use super::submit;

const IS_IN_VIEW: &str = "const [node, view] = [arguments[0], '.viewport'].map((selector) =>
        document.querySelector(selector)?.getBoundingClientRect());
    return !!node && node.left >= view.left && node.right <= view.right && node.top >= view.top
        && node.bottom <= view.bottom";

/// Gives the seeds of the random graphs in which nodes overlap or leave the sheet, or an edge runs backwards.
const BAD_LAYOUTS: &str = "return import('./graph/layout.js').then(({ layOut, NODE }) =>
    Array.from({ length: 40 }, (_, index) => index + 1).filter((seed) => {
        let state = seed;
        const below = (limit) => (state = (state * 48271) % 2147483647) % limit;
        const sources = new Map(Array.from({ length: 5 * seed }, (_, id) =>
            [`${id}`, [...new Set(Array.from({ length: id && below(4) }, () => `${below(id)}`))]]).reverse());
        const { nodes, edges, width, height } = layOut(sources);
        const all = [...nodes.values()];
        const overlap = (a, b) => a !== b && Math.abs(a.x - b.x) < NODE.width && Math.abs(a.y - b.y) < NODE.height;
        const isInside = ({ x, y }) => x >= 0 && y >= 0 && x + NODE.width <= width && y + NODE.height <= height;
        return all.length !== sources.size || edges.length !== [...sources.values()].flat().length
            || all.some((a) => !isInside(a) || all.some((b) => overlap(a, b)))
            || edges.some(({ from, to }) => nodes.get(from).x >= nodes.get(to).x);
    }))";

#[test]
fn a_large_graph_can_be_searched_and_a_refresh_keeps_focus_scroll_and_selection() {
    let cluster = Cluster::start(&[1]);
    submit(&cluster, "storefront", &["--components", "200"]);
    let browser = Browser::open(&cluster, "/#/topology?name=storefront");
    assert_eq!(browser.run(BAD_LAYOUTS, json!([])), json!([]));
    browser.see(".node.slow", "geocode");
    assert_eq!(browser.texts(".node").len(), 200);

    browser.fill("[aria-label='Find a component']", "rule-187");
    browser.see(".node.found", "rule-187");
    assert_eq!(browser.run(IS_IN_VIEW, json!([".node.found"])), true);

    let state = "const { scrollLeft, scrollTop } = document.querySelector('.viewport');
        return [document.activeElement.ariaLabel, scrollLeft, scrollTop, scrollY, String(getSelection())]";
    browser.press(TAB);
    let select = "getSelection().selectAllChildren(document.querySelector('.facts span')); scrollTo(0, 90)";
    browser.run(select, json!([]));
    let before = browser.run(state, json!([]));
    assert!(before[0] == "Zoom out" && before[4].as_str().unwrap().starts_with("up "), "{before}");
    for _ in 0..2 {
        let figures = browser.texts(".tiles");
        wait_until("a refresh", || browser.texts(".tiles") != figures);
    }
    assert_eq!(browser.run(state, json!([])), before);

    browser.press(TAB);
    browser.press(ENTER);
    wait_until("all of the graph to be in view", || {
        let nodes = [".node.found", ".node.slow", ".node.spout"];
        nodes.iter().all(|node| browser.run(IS_IN_VIEW, json!([node])) == true)
    });
    [TAB, TAB, TAB, ENTER].into_iter().for_each(|key| browser.press(key));
    browser.see("h1", "orders");
    browser.assert_no_script_errors();
}

/// Gives the ids of the nodes whose text is cut off or spills out, or which overlap another.
const CRAMPED: &str = "const nodes = [...document.querySelectorAll('.node')];
    const overlap = (a, b) => a.left < b.right && b.left < a.right && a.top < b.bottom && b.top < a.bottom;
    return nodes.filter((node) => {
        const box = node.getBoundingClientRect();
        const isOutside = (part) => part.scrollWidth > part.clientWidth + 1 || part.getBoundingClientRect().bottom > box.bottom;
        return [...node.querySelectorAll('strong, .line')].some(isOutside)
            || nodes.some((other) => other !== node && overlap(box, other.getBoundingClientRect()));
    }).map((node) => node.dataset.id)";

#[test]
fn long_names_can_be_told_apart_in_large_text_from_afar_and_on_a_phone() {
    let cluster = Cluster::start(&[1]);
    let prefix = "enrich-customer-orders-with-regional-pricing-";
    submit(&cluster, "storefront", &["--components", "60", "--prefix", prefix]);
    let ui = gale_tests::web::Web::ui(&cluster, &[]);
    let browser = Browser::open_with(
        &cluster,
        ui,
        "/#/topology?name=storefront",
        &["--blink-settings=minimumFontSize=20"],
    );
    browser.see(".node .shares", "busy");
    wait_until("each node to fit its text", || browser.run(CRAMPED, json!([])) == json!([]));

    browser.click("main button", "Fit");
    browser.see(".distant", "");
    let shown = "return [...new Set([...document.querySelectorAll('.node strong')]
        .map((name) => getComputedStyle(name, '::after').content))].filter((label) => label.length < 16).length";
    assert_eq!(browser.run(shown, json!([])), 60);

    browser.fill("[aria-label='Find a component']", &format!("rule-4{DOWN}"));
    browser.see(".node.found", "rule-41");
    browser.press(ENTER);
    browser.see("h1", "rule-41");

    browser.narrow();
    browser.click(".trail a", "storefront");
    browser.see("[data-table=bolt]", "rule-");
    let beside = "const table = document.querySelector('[data-table=bolt]');
        table.parentElement.scrollLeft = 400;
        const { left, right } = table.querySelector('tbody th').getBoundingClientRect();
        return left >= 0 && right < innerWidth * 0.6 && document.documentElement.scrollWidth <= innerWidth";
    assert_eq!(browser.run(beside, json!([])), true);
    browser.assert_no_script_errors();
}
