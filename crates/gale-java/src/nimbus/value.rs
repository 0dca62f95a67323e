//! Any Thrift value, for the few calls whose speed does not matter.

use gale_model::thrift::kind::*;
use gale_model::thrift::{Reader, Writer};

const MAX_DEPTH: usize = 32;

#[derive(Clone, Debug, PartialEq)]
pub enum Thrift {
    Bool(bool),
    I32(i32),
    I64(i64),
    Double(f64),
    Bytes(Vec<u8>),
    Struct(Vec<(u16, Thrift)>),
    /// A set is encoded alike.
    List(Vec<Thrift>),
    Map(Vec<(Thrift, Thrift)>),
}

impl Thrift {
    /// The struct that is all of these bytes.
    pub fn decode(bytes: &[u8]) -> Option<Self> {
        let mut reader = Reader(bytes);
        Self::read(&mut reader, STRUCT, 0).filter(|_| reader.0.is_empty())
    }

    fn read(reader: &mut Reader, kind: u8, depth: usize) -> Option<Self> {
        let inner = |reader: &mut Reader, kind| Self::read(reader, kind, depth + 1);
        let count = |reader: &mut Reader| Some(0..u32::from_be_bytes(reader.array()?));
        Some(match kind {
            _ if depth > MAX_DEPTH => return None,
            BOOL => Self::Bool(reader.byte()? != 0),
            I32 => Self::I32(i32::from_be_bytes(reader.array()?)),
            I64 => Self::I64(i64::from_be_bytes(reader.array()?)),
            DOUBLE => Self::Double(f64::from_be_bytes(reader.array()?)),
            STRING => Self::Bytes(reader.bytes()?.to_vec()),
            STRUCT => {
                let mut fields = Vec::new();
                reader
                    .fields(|reader, (kind, id)| inner(reader, kind).map(|value| fields.push((id, value))))?;
                Self::Struct(fields)
            }
            LIST | SET => {
                let kind = reader.byte()?;
                Self::List(count(reader)?.map(|_| inner(reader, kind)).collect::<Option<_>>()?)
            }
            MAP => {
                let [key, value] = reader.array()?;
                let entries = count(reader)?.map(|_| Some((inner(reader, key)?, inner(reader, value)?)));
                Self::Map(entries.collect::<Option<_>>()?)
            }
            _ => return None,
        })
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut out = Writer::default();
        self.write(&mut out);
        out.0
    }

    fn write(&self, out: &mut Writer) {
        // The type of the items does not matter where there are none.
        let kind_of = |first: Option<&Self>| first.map_or(STRUCT, Self::kind);
        match self {
            Self::Bool(flag) => _ = out.raw(&[u8::from(*flag)]),
            Self::I32(number) => _ = out.raw(&number.to_be_bytes()),
            Self::I64(number) => _ = out.raw(&number.to_be_bytes()),
            Self::Double(number) => _ = out.raw(&number.to_be_bytes()),
            Self::Bytes(bytes) => _ = out.bytes(bytes),
            Self::Struct(fields) => {
                fields
                    .iter()
                    .for_each(|(id, value)| value.write(out.raw(&[value.kind()]).raw(&id.to_be_bytes())));
                out.stop();
            }
            Self::List(items) => {
                out.raw(&[kind_of(items.first())]).raw(&(items.len() as u32).to_be_bytes());
                items.iter().for_each(|item| item.write(out));
            }
            Self::Map(entries) => {
                let (key, value) = entries.first().map(|(key, value)| (key, value)).unzip();
                out.raw(&[kind_of(key), kind_of(value)]).raw(&(entries.len() as u32).to_be_bytes());
                entries.iter().flat_map(|(key, value)| [key, value]).for_each(|part| part.write(out));
            }
        }
    }

    fn kind(&self) -> u8 {
        match self {
            Self::Bool(_) => BOOL,
            Self::I32(_) => I32,
            Self::I64(_) => I64,
            Self::Double(_) => DOUBLE,
            Self::Bytes(_) => STRING,
            Self::Struct(_) => STRUCT,
            Self::List(_) => LIST,
            Self::Map(_) => MAP,
        }
    }

    /// A struct whose fields have the ids 1, 2, 3 and so on.
    pub fn numbered(fields: impl IntoIterator<Item = Self>) -> Self {
        Self::Struct((1..).zip(fields).collect())
    }

    pub fn string(text: &str) -> Self {
        Self::Bytes(text.into())
    }

    /// An `i32`, or the highest if the number is above that.
    pub fn int(number: impl TryInto<i32>) -> Self {
        Self::I32(number.try_into().unwrap_or(i32::MAX))
    }

    pub fn fields(&self) -> &[(u16, Self)] {
        if let Self::Struct(fields) = self { fields } else { &[] }
    }

    pub fn field(&self, id: u16) -> Option<&Self> {
        self.fields().iter().find(|(known, _)| *known == id).map(|(_, value)| value)
    }

    pub fn bytes(&self) -> Option<&[u8]> {
        if let Self::Bytes(bytes) = self { Some(bytes) } else { None }
    }

    pub fn text(&self) -> Option<&str> {
        str::from_utf8(self.bytes()?).ok()
    }

    /// An `i32` that is not negative.
    pub fn count(&self) -> Option<u32> {
        if let Self::I32(number) = self { (*number).try_into().ok() } else { None }
    }

    pub fn texts(&self) -> Option<Vec<String>> {
        let Self::List(items) = self else { return None };
        items.iter().map(|item| item.text().map(str::to_owned)).collect()
    }

    /// The entries of a field that is a map, if it is there.
    pub fn entries(&self, id: u16) -> &[(Self, Self)] {
        if let Some(Self::Map(entries)) = self.field(id) { entries } else { &[] }
    }
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;

    fn any(random: &mut Rng, choice: u8, depth: usize) -> Thrift {
        let [first, second] = [(); 2].map(|()| random.u8(..if depth < 3 { 8 } else { 5 }));
        let (count, number) = (0..random.u16(..4), random.i32(..));
        let mut inner = |choice| any(random, choice, depth + 1);
        match choice {
            0 => Thrift::Bool(number < 0),
            1 => Thrift::I32(number),
            2 => Thrift::I64(i64::from(number) << 20),
            3 => Thrift::Double(number.into()),
            4 => Thrift::Bytes(vec![0; count.len()]),
            5 => Thrift::List(count.map(|_| inner(first)).collect()),
            6 => Thrift::Map(count.map(|_| (inner(first), inner(second))).collect()),
            _ => Thrift::Struct(count.map(|id| (id * 200, inner(first))).collect()),
        }
    }

    #[test]
    fn a_struct_is_read_back_whole_or_not_at_all() {
        for seed in 0..300 {
            let value = any(&mut Rng::with_seed(seed), 7, 0);
            let bytes = value.encode();
            assert_eq!(Thrift::decode(&bytes), Some(value), "seed {seed}");
            assert!((0..bytes.len()).all(|end| Thrift::decode(&bytes[..end]).is_none()), "seed {seed}");
        }
    }
}
