use std::collections::BTreeMap;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use serde::{Deserialize, Serialize};

use super::*;

fn encoded(values: impl Values) -> OwnedRow {
    values.to_row(&mut Vec::new()).unwrap().into()
}

fn hash(key: impl Serialize) -> u64 {
    encoded((key,)).as_row().key_hash(&[0])
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
enum Tree {
    Leaf,
    Signed(i64),
    Pair(u64, f64),
    Record { text: String, bytes: Vec<u8>, flag: Option<bool> },
    List(Vec<Tree>),
    Map(BTreeMap<i16, Tree>),
}

fn trees() -> impl Strategy<Value = Tree> {
    let leaf = prop_oneof![
        Just(Tree::Leaf),
        any::<i64>().prop_map(Tree::Signed),
        (any::<u64>(), -1e300..1e300).prop_map(|(whole, float)| Tree::Pair(whole, float)),
        (".{0,150}", prop::collection::vec(any::<u8>(), 0..200), any::<Option<bool>>())
            .prop_map(|(text, bytes, flag)| Tree::Record { text, bytes, flag }),
    ];
    leaf.prop_recursive(4, 32, 4, |inner| {
        prop_oneof![
            prop::collection::vec(inner.clone(), 0..4).prop_map(Tree::List),
            prop::collection::btree_map(any::<i16>(), inner, 0..4).prop_map(Tree::Map),
        ]
    })
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

    #[test]
    fn serde_types_come_back_equal(first in trees(), second in trees()) {
        let owned = encoded((&first, &second));
        let row = Row::parse(owned.as_row().as_bytes(), 2).unwrap();
        prop_assert_eq!(row.get(1).unwrap().read::<Tree>().unwrap(), second);
        prop_assert_eq!(row.get(0).unwrap().read::<Tree>().unwrap(), first);
        prop_assert_eq!(encoded(row.collect::<Vec<_>>()), owned);
    }

    #[test]
    fn damaged_rows_are_refused_or_still_whole(tree in trees(), at: prop::sample::Index, byte: u8) {
        let mut bytes = encoded((tree,)).as_row().as_bytes().to_vec();
        let at = at.index(bytes.len());
        prop_assert!(Row::parse(&bytes[..at], 1).is_err());
        bytes[at] = byte;
        if let Ok(row) = Row::parse(&bytes, 1) {
            prop_assert!(Row::parse(encoded(row.collect::<Vec<_>>()).as_row().as_bytes(), 1).is_ok());
            prop_assert_eq!(row.count(), 1);
        }
    }
}

#[test]
fn byte_slices_are_bytes_and_text_reads_as_bytes() {
    let owned = encoded((&b"\xFFa"[..], vec![1u8, 2], "text"));
    let row = owned.as_row();
    assert_eq!(row.get(0), Some(Value::Bytes(b"\xFFa")));
    assert_eq!(row.get(1).unwrap().read::<Vec<u8>>(), Ok(vec![1, 2]));
    assert_eq!(row.get(2).unwrap().read::<&[u8]>(), Ok(&b"text"[..]));
    assert!(row.get(0).unwrap().read::<&str>().is_err());
}

#[test]
fn a_number_that_does_not_fit_is_an_error() {
    let error = encoded((300,)).as_row().get(0).unwrap().read::<u8>().unwrap_err();
    assert_eq!(error.to_string(), "invalid value: integer `300`, expected u8");
    assert!((u128::MAX,).to_row(&mut Vec::new()).is_err());
}

#[test]
fn size_and_nesting_are_limited() {
    let nested = |depth| (0..depth).fold(serde_json::json!(0), |inner, _| serde_json::json!([inner]));
    assert!(Row::parse(encoded((nested(MAX_DEPTH),)).as_row().as_bytes(), 1).is_ok());
    let refusal = |values: &dyn Values| values.to_row(&mut Vec::new()).unwrap_err().to_string();
    assert_eq!(refusal(&(nested(MAX_DEPTH + 1),)), "values may nest at most 64 deep");
    assert_eq!(refusal(&(vec![0u8; MAX_ROW_BYTES],)), "a tuple may take at most 64 MiB");
}

#[test]
fn equal_keys_hash_alike_however_they_were_written() {
    #[derive(Serialize)]
    struct Backwards {
        b: u8,
        a: u8,
    }
    assert_eq!([hash(7u8), hash(7i128), hash(7u64), hash(7.0f32)], [hash(7i64); 4]);
    assert_eq!(hash(-0.0), hash(0));
    assert_eq!(hash(f64::NAN), hash(-f64::NAN));
    assert_eq!(hash(Backwards { b: 2, a: 1 }), hash(BTreeMap::from([("a", 1), ("b", 2)])));
    assert_ne!(hash([1, 2]), hash([2, 1]));
}

#[test]
fn key_groups_never_change() {
    let groups =
        [hash("gale"), hash(42), hash(0.5), hash(()), hash((true, "a")), hash(BTreeMap::from([(1, 2)]))];
    assert_eq!(groups.map(key_group), [12349, 6697, 18080, 20251, 30429, 6451]);
}

#[test]
fn a_lone_blob_is_written_and_hashed_like_its_row() {
    fn check(values: impl Values, is_lone: bool) {
        let (owned, blob) = (encoded(&values), values.as_lone_blob());
        assert_eq!(blob.is_some(), is_lone);
        let Some(blob) = blob else { return };
        let mut written = vec![0; blob.size()];
        blob.copy_to(&mut written);
        assert_eq!(written, owned.as_row().as_bytes());
        assert_eq!(blob.key_hash(&[0]), hash::any_key_hash(owned.as_row(), &[0]));
    }
    for length in 0..200 {
        let text: String = ('a'..='z').cycle().take(length).collect();
        check((text.as_str(),), true);
        check((&text,), true);
        check((text.as_bytes(),), true);
        check((text.as_str(), 1), false);
        check((text.into_bytes(),), true);
    }
}
