//! The tables that a plan is written from.

use crate::plan::ceilings::Evictions;
use crate::plan::contents::Contents;
use crate::plan::input::Input;
use crate::plan::judgement::Judgement;
use crate::plan::leases::Leased;
use crate::plan::obstacles::Obstacles;
use crate::plan::sizes::Sizes;
use crate::plan::traced::TracedDecisions;

#[derive(Clone, Copy)]
pub struct Tables<'a> {
    pub input: Input<'a>,
    pub judgement: &'a Judgement<'a>,
    pub leased: &'a Leased,
    pub obstacles: &'a Obstacles,
    pub conditions: &'a crate::plan::conditions::Conditions,
    pub sizes: &'a Sizes,
    pub evictions: &'a Evictions,
    pub contents: &'a Contents,
    pub traced: &'a TracedDecisions,
}
