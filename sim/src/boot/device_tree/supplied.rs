//! Reads the user's own tree, and rewrites its `/chosen` node. All else stays byte for byte.

use super::Chosen;
use super::pmu_node::PmuNode;
use std::ops::Range;

const MAGIC: u32 = 0xd00d_feed;
const HEADER_BYTES: usize = 40;
const BEGIN_NODE: u32 = 1;
const END_NODE: u32 = 2;
const PROPERTY: u32 = 3;
const NOTHING: u32 = 4;
const END: u32 = 9;

#[derive(Debug, Default)]
pub struct SuppliedTree {
    pub bytes: Vec<u8>,
    /// The `bootargs` that it came with.
    pub arguments: Option<String>,
    pub pmu_nodes: Vec<PmuNode>,
    pub cpu_nodes: usize,
    /// The `reg` ranges of its memory nodes, and of the others.
    pub memory: Vec<Range<u64>>,
    pub devices: Vec<Range<u64>>,
}

#[derive(Default)]
struct OpenNode<'a> {
    name: &'a [u8],
    as_pmu: PmuNode,
    /// Whether its children's addresses are the cores' own.
    is_transparent: bool,
    /// Of each address and size in its children.
    address_bytes: usize,
    size_bytes: usize,
}

fn word(bytes: &[u8], offset: usize) -> Option<u32> {
    Some(u32::from_be_bytes(*bytes.get(offset..)?.first_chunk()?))
}

fn text(bytes: &[u8], offset: usize) -> Option<&[u8]> {
    let rest = bytes.get(offset..)?;
    Some(&rest[..rest.iter().take(256).position(|byte| *byte == 0)?])
}

fn number(cells: &[u8]) -> u64 {
    cells.iter().fold(0, |number, byte| number << 8 | u64::from(*byte))
}

/// None if `tree` is not a whole, valid tree.
pub fn amend(tree: &[u8], chosen: &Chosen) -> Option<SuppliedTree> {
    let field = |index: usize| word(tree, 4 * index).map(|value| value as usize);
    if word(tree, 0)? != MAGIC || field(5)? < 17 {
        return None;
    }
    let structure = tree.get(field(2)?..)?.get(..field(9)?)?;
    let mut strings = tree.get(field(3)?..)?.get(..field(8)?)?.to_vec();
    let reservations = tree.get(field(4)?..)?;
    let reservations = &reservations[..16 * (reservations.chunks_exact(16).position(|entry| entry == [0; 16])? + 1)];

    let properties = chosen.properties();
    let mut ours = Vec::new();
    for (name, value) in &properties {
        ours.extend([PROPERTY, value.len() as u32, strings.len() as u32].map(u32::to_be_bytes).as_flattened());
        ours.extend(value);
        ours.resize(ours.len().next_multiple_of(4), 0);
        strings.extend(name.bytes().chain([0]));
    }

    let (mut found, mut rewritten) = (SuppliedTree::default(), Vec::new());
    let (mut open, mut offset) = (Vec::<OpenNode>::new(), 0);
    loop {
        let (start, token) = (offset, word(structure, offset)?);
        let (mut keep, mut insert) = (true, Vec::new());
        offset += 4;
        match token {
            BEGIN_NODE => {
                let name = text(structure, offset)?;
                offset += (name.len() + 1).next_multiple_of(4);
                let is_transparent = open.is_empty();
                open.push(OpenNode { name, is_transparent, address_bytes: 8, size_bytes: 4, ..OpenNode::default() });
                if (open.len(), name) == (2, b"chosen") {
                    insert = std::mem::take(&mut ours);
                }
            }
            END_NODE => {
                let node = open.pop()?;
                found.cpu_nodes += usize::from(node.name.starts_with(b"cpu@"));
                found.pmu_nodes.extend(Some(node.as_pmu).filter(|pmu| pmu.is_meant(node.name)));
                if open.is_empty() && !ours.is_empty() {
                    rewritten.extend(
                        [&BEGIN_NODE.to_be_bytes()[..], b"chosen\0\0", &ours, &END_NODE.to_be_bytes()].concat(),
                    );
                }
            }
            PROPERTY => {
                let value = structure.get(offset + 8..)?.get(..word(structure, offset)? as usize)?;
                let name = text(&strings, word(structure, offset + 4)? as usize)?;
                offset += 8 + value.len().next_multiple_of(4);
                let (depth, (node, ancestors)) = (open.len(), open.split_last_mut()?);
                let bus = ancestors.last().filter(|parent| parent.is_transparent);
                node.as_pmu.note_property(name, value);
                match (depth, name) {
                    (2, _) if node.name == b"chosen" => {
                        if name == b"bootargs" {
                            found.arguments = Some(String::from_utf8_lossy(value).trim_end_matches('\0').into());
                        }
                        keep = properties.iter().all(|(ours, _)| ours.as_bytes() != name)
                    }
                    (_, b"#address-cells") => node.address_bytes = 4 * number(value).clamp(1, 2) as usize,
                    (_, b"#size-cells") => node.size_bytes = 4 * number(value).min(2) as usize,
                    (2.., b"ranges") => node.is_transparent = value.is_empty() && bus.is_some(),
                    (_, b"reg") if let Some(&OpenNode { address_bytes, size_bytes, .. }) = bus => {
                        let list = if depth == 2 && node.name.split(|byte| *byte == b'@').next() == Some(b"memory") {
                            &mut found.memory
                        } else {
                            &mut found.devices
                        };
                        let pairs =
                            value.chunks_exact(address_bytes + size_bytes).map(|pair| pair.split_at(address_bytes));
                        list.extend(pairs.map(|(base, size)| number(base)..number(base).saturating_add(number(size))));
                    }
                    _ => {}
                }
            }
            NOTHING | END => {}
            _ => return None,
        }
        rewritten.extend(if keep { structure.get(start..offset)? } else { &[] });
        rewritten.extend(insert);
        if token == END {
            break;
        }
    }

    let structure_at = HEADER_BYTES + reservations.len();
    let strings_at = structure_at + rewritten.len();
    let total = strings_at + strings.len();
    let header = [
        MAGIC as usize,
        total,
        structure_at,
        strings_at,
        HEADER_BYTES,
        17,
        16,
        field(7)?,
        strings.len(),
        rewritten.len(),
    ];
    found.bytes =
        [header.map(|value| (value as u32).to_be_bytes()).as_flattened(), reservations, &rewritten, &strings].concat();
    Some(found)
}
