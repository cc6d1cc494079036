//! Turning a stored value into today's.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use serde::Deserialize;

use crate::model::{Text, Time};

pub trait Upgrade {
    type Today;

    fn upgrade(self) -> Self::Today;
}

/// Declares stored structs whose fields have the same names today. Those after a `+` have been added
/// since, and get their defaults.
macro_rules! frozen {
    ($($name:ident => $($today:ident)::+ { $($field:ident: $type:ty),* } $(+ $added:ident)*)*) => {$(
        #[derive(serde::Deserialize)]
        pub struct $name { $($field: $type),* }

        impl Upgrade for $name {
            type Today = $($today)::+;

            fn upgrade(self) -> Self::Today {
                $($today)::+ {
                    $($field: self.$field.upgrade().into(),)*
                    $($added: Default::default(),)*
                }
            }
        }
    )*};
}

/// Declares stored enums whose variants have the same names today.
macro_rules! frozen_enums {
    ($($name:ident => $today:ty { $($variant:ident $(($value:ident: $type:ty))?),* })*) => {$(
        #[derive(serde::Deserialize)]
        pub enum $name { $($variant $(($type))?),* }

        impl Upgrade for $name {
            type Today = $today;

            fn upgrade(self) -> $today {
                type Today = $today;
                match self { $(Self::$variant $(($value))? => Today::$variant $(($value.upgrade()))?),* }
            }
        }
    )*};
}

pub(super) use frozen;
pub(super) use frozen_enums;

/// Nanoseconds since 1970.
#[derive(Deserialize)]
pub struct Nanos(i64);

impl Upgrade for Nanos {
    type Today = Time;

    fn upgrade(self) -> Time {
        Time::from_nanos(self.0)
    }
}

macro_rules! unchanged {
    ($($type:ty),*) => {$(
        impl Upgrade for $type {
            type Today = Self;

            fn upgrade(self) -> Self {
                self
            }
        }
    )*};
}

unchanged!(
    bool,
    i32,
    u32,
    u64,
    usize,
    String,
    std::sync::Arc<str>,
    Text,
    Duration,
    serde_json::Value,
    BTreeSet<Text>
);

impl<T: Upgrade> Upgrade for Option<T> {
    type Today = Option<T::Today>;

    fn upgrade(self) -> Self::Today {
        self.map(T::upgrade)
    }
}

impl<T: Upgrade> Upgrade for Box<T> {
    type Today = Box<T::Today>;

    fn upgrade(self) -> Self::Today {
        Box::new((*self).upgrade())
    }
}

impl<T: Upgrade> Upgrade for Vec<T> {
    type Today = Vec<T::Today>;

    fn upgrade(self) -> Self::Today {
        self.into_iter().map(T::upgrade).collect()
    }
}

impl<T: Upgrade> Upgrade for BTreeMap<String, T> {
    type Today = BTreeMap<String, T::Today>;

    fn upgrade(self) -> Self::Today {
        self.into_iter()
            .map(|(key, value)| (key, value.upgrade()))
            .collect()
    }
}

impl<A: Upgrade, B: Upgrade> Upgrade for (A, B) {
    type Today = (A::Today, B::Today);

    fn upgrade(self) -> Self::Today {
        (self.0.upgrade(), self.1.upgrade())
    }
}
