//! The tables that the limits read.

use crate::plan::ceilings::Evictions;
use crate::plan::conditions::Conditions;
use crate::plan::input::Input;
use crate::plan::judgement::Judgement;
use crate::plan::obstacles::Obstacles;
use crate::plan::sizes::Sizes;

#[derive(Clone, Copy)]
pub struct Facts<'a> {
    pub input: Input<'a>,
    pub judgement: &'a Judgement<'a>,
    pub conditions: &'a Conditions,
    pub obstacles: &'a Obstacles,
    pub sizes: &'a Sizes,
    pub evictions: &'a Evictions,
}
