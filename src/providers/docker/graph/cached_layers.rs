//! Which build cache records are the same data as which image layers.
//!
//! BuildKit's records hold the layers of the images that it has built, so neither frees anything
//! until both have gone. The engine only flags a record as shared, and does not say with what, so
//! they are paired by size and time. A wrong pair only skews an estimate.
//!
//! The containerd store's flag is wrong both ways. It flags the records of a build's earlier stages,
//! which no image has, and on a busy engine it may not flag those that an image has. But there an image
//! is dated, to the nanosecond, as the record of its top layer is, so that pair is tried first.

use crate::model::HashMap;
use crate::providers::docker::readings::{CacheRecord, Image, Layer};

/// For each record's id, the layer that it holds.
pub type CachedLayers<'a> = HashMap<&'a str, &'a Layer>;

fn fits(record: &CacheRecord, layer: &Layer, is_containerd: bool) -> bool {
    if !is_containerd {
        return record.shared_bytes == layer.unpacked;
    }
    // There a record's size is that of the layer's files and of its compressed copy.
    // Data that does not compress grows a little.
    let most_compressed = layer.unpacked + layer.unpacked / 32 + 4096;
    let is_as_large =
        (layer.unpacked + 1..=layer.unpacked + most_compressed).contains(&record.size());
    // The two are dated moments apart, and a layer in whole seconds, so a second may begin between them.
    is_as_large && seconds_apart(record, layer) <= 1
}

fn seconds_apart(record: &CacheRecord, layer: &Layer) -> u64 {
    let times = record.created.zip(layer.created);
    times.map_or(u64::MAX, |(record, layer)| {
        record.seconds().abs_diff(layer.seconds())
    })
}

pub fn pair<'a>(
    records: &'a [CacheRecord],
    images: &'a [Image],
    is_containerd: bool,
) -> CachedLayers<'a> {
    let by_id: HashMap<&str, &CacheRecord> = records
        .iter()
        .map(|record| (&record.id[..], record))
        .collect();
    let flagged = records.iter().filter(|record| record.shared_bytes > 0);
    let flagged: Vec<&CacheRecord> = flagged.collect();
    let dated = records.iter().filter(|_| is_containerd);
    let by_time: HashMap<i64, &CacheRecord> = dated
        .filter_map(|record| Some((record.created?.nanos(), record)))
        .collect();
    let mut layers = CachedLayers::default();
    let mut paired: HashMap<&str, &CacheRecord> = HashMap::default();
    for image in images {
        // From the top down, since a record's parent holds the layer below its own.
        let mut next = image
            .created
            .and_then(|time| by_time.get(&time.nanos()).copied());
        for (depth, layer) in image.layers.iter().enumerate().rev() {
            let is_free = |record: &&CacheRecord| !layers.contains_key(&record.id[..]);
            let may_be_shared = |record: &&CacheRecord| is_containerd || record.bytes == 0;
            let by_figures = || {
                let fitting = flagged
                    .iter()
                    .copied()
                    // A record that is built on another does not hold a bottom layer.
                    .filter(|record| depth > 0 || record.parents.is_empty())
                    .filter(|record| fits(record, layer, is_containerd));
                fitting
                    .filter(is_free)
                    .min_by_key(|record| seconds_apart(record, layer))
            };
            let known = paired.get(&layer.chain[..]).copied();
            let holder = known
                .or(next.filter(may_be_shared).filter(is_free))
                .or_else(by_figures);
            next = holder.and_then(|record| by_id.get(&record.parents.first()?[..]).copied());
            if let Some(record) = holder {
                paired.insert(&layer.chain, record);
                layers.insert(&record.id, layer);
            }
        }
    }
    layers
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::Time;

    #[test]
    fn a_record_fits_its_layer_although_a_second_began_between_them() {
        let layer = Layer {
            unpacked: 8_000_000,
            created: Some(Time::from_seconds(1_800_000_001, 0)),
            ..Layer::default()
        };
        let made_at = |seconds| CacheRecord {
            shared_bytes: 16_000_000,
            created: Some(Time::from_seconds(seconds, 999_000_000)),
            ..CacheRecord::default()
        };
        assert!(fits(&made_at(1_800_000_000), &layer, true));
        assert!(!fits(&made_at(1_799_999_990), &layer, true));
    }

    #[test]
    fn a_base_image_is_not_paired_with_a_step_of_about_its_size_and_age() {
        let created = Some(Time::from_seconds(1_800_000_000, 0));
        let base = [Image {
            layers: vec![Layer {
                unpacked: 1_994_752,
                created,
                ..Layer::default()
            }],
            ..Image::default()
        }];
        let is_paired = |parents: &[&str]| {
            let records = [CacheRecord {
                parents: parents.iter().map(|id| (*id).into()).collect(),
                shared_bytes: 2_115_765,
                created,
                ..CacheRecord::default()
            }];
            !pair(&records, &base, true).is_empty()
        };
        assert!(is_paired(&[]));
        assert!(!is_paired(&["base"]));
    }

    #[test]
    fn the_containerd_store_need_not_flag_a_record_that_an_image_shares() {
        let created = Some(Time::from_seconds(1_800_000_000, 0));
        let images = [Image {
            layers: vec![Layer {
                unpacked: 8_404_992,
                created,
                ..Layer::default()
            }],
            created,
            ..Image::default()
        }];
        let unflagged = [CacheRecord {
            id: "top".into(),
            bytes: 16_794_961,
            created,
            ..CacheRecord::default()
        }];
        assert!(pair(&unflagged, &images, true).contains_key("top"));
        assert!(pair(&unflagged, &images, false).is_empty());

        let [mut of_another_build] = unflagged;
        of_another_build.created = Some(Time::from_seconds(1_800_000_000, 1));
        assert!(pair(&[of_another_build], &images, true).is_empty());
    }
}
