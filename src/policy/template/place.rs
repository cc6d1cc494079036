//! Templates for the paths that a condition or a list reads.

use super::{Piece, Template, Values, absolute};
use crate::model::{Doubt, Glob, Place, Text, Unknown, parent_of};
use crate::policy::path_pattern::split_fixed;
use crate::policy::{Invalid, PathMatcher, escape};

/// A path that may hold both placeholders and wildcards.
#[derive(Clone, Debug)]
pub struct PlaceTemplate {
    pub template: Template,
    base: Text,
    fixed: Text,
    pub has_wildcard: bool,
}

impl PlaceTemplate {
    pub fn new(template: Template, base: &Text) -> Result<Self, Invalid> {
        let has_wildcard = template.0.iter().any(
            |piece| matches!(piece, Piece::Written(text) if text.contains(['*', '?', '[', '{'])),
        );
        let mut place = Self {
            template,
            base: base.clone(),
            fixed: base.clone(),
            has_wildcard,
        };
        // With a `*` for each placeholder, the fixed folder ends at the first placeholder or
        // wildcard.
        let pattern = place
            .pattern(|_| Ok("*".into()))
            .map_err(|unknown| Invalid::new(unknown.to_string()))?;
        let glob = split_fixed(&pattern, base)?;
        PathMatcher::new(&glob.rest, true)?;
        place.fixed = glob.folder;
        Ok(place)
    }

    /// The template as a pattern, in which `fill` gives the text for each placeholder.
    fn pattern(&self, fill: impl Fn(&str) -> Result<String, Unknown>) -> Result<String, Unknown> {
        let spell = |piece: &Piece| match piece {
            Piece::Written(text) if self.has_wildcard => Ok(text.clone()),
            Piece::Written(text) | Piece::Variable(text) => Ok(escape(text)),
            Piece::Placeholder(name) => fill(name),
        };
        self.template.0.iter().map(spell).collect()
    }

    pub fn render(&self, values: &dyn Values) -> Result<Place, Unknown> {
        let literal = absolute(&self.base, &self.template.render_path(values)?);
        let glob = if self.has_wildcard {
            let fill = |name: &str| {
                let text = values.need(name)?.utf8().map(escape);
                text.ok_or_else(|| {
                    Doubt::Invalid.because(format_args!(
                        "its {{{name}}} is not UTF-8, so no pattern can hold it"
                    ))
                })
            };
            split_fixed(&self.pattern(fill)?, &self.base)
                .map_err(|why| Doubt::Invalid.because(why))?
        } else {
            Glob::new(literal.clone(), Text::default())
        };
        // A leading placeholder such as `{path}` may be absolute, and lead out of the policy's
        // folder.
        let outside_base = self.template.starts_with_placeholder()
            && parent_of(&literal).is_none_or(|up| !up.starts_with(&self.base));
        Ok(Place {
            fixed: if outside_base {
                "/".into()
            } else {
                self.fixed.clone()
            },
            glob,
        })
    }
}
