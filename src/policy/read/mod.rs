//! Reading the top level of a policy's files.

mod conditions;
mod records;
mod rule;
mod scope;
mod table;
mod values;

use std::cell::RefCell;
use std::collections::BTreeMap;

use toml::de::DeTable;

use self::table::{Field, Reader, known};
use super::diagnostic::{At, Mistake};
use super::units::parse_size;
use super::vars::Variables;
use super::{DockerSettings, Guard, Mistakes, Policy, RuleKind, Source, Surroundings, keys};

pub fn parse(files: &[Source], surroundings: &Surroundings) -> Result<Policy, Mistakes> {
    let (mut documents, mut mistakes) = (Vec::new(), Vec::new());
    for (file, source) in files.iter().enumerate() {
        match DeTable::parse(&source.text) {
            Ok(document) => documents.push(document.into_inner()),
            Err(error) => {
                let span = error.span().unwrap_or(0..0);
                let help = odd_space(&source.text, span.start).unwrap_or_else(|| error.message().into());
                mistakes.push(Mistake { at: At { file, span }, message: format!("this is not valid TOML; {help}") })
            }
        }
    }
    if !mistakes.is_empty() {
        return Err(Mistakes::new(files, mistakes));
    }

    let declared = documents.iter().filter_map(|document| document.get("vars")?.get_ref().as_table()).flatten();
    let declared =
        declared.filter_map(|(name, value)| Some((name.get_ref().to_string(), value.get_ref().as_str()?.into())));
    let variables = RefCell::new(Variables::new(surroundings, declared.collect()));
    let reader = Reader { surroundings, variables, mistakes: RefCell::default() };
    let top = documents.iter().enumerate().flat_map(|(file, document)| Field::each_of(&reader, file, document));
    let policy = read(&reader, top.collect());
    let mistakes = reader.mistakes.take();
    policy.filter(|_| mistakes.is_empty()).ok_or_else(|| Mistakes::new(files, mistakes))
}

/// Text copied from a web page may hold spaces that TOML does not count as such, and that nobody can see.
fn odd_space(text: &str, at: usize) -> Option<String> {
    let start = text[..text.floor_char_boundary(at)].rfind('\n').map_or(0, |newline| newline + 1);
    let odd = text[start..].lines().next()?.chars().find(|c| c.is_whitespace() && !c.is_ascii())?;
    Some(format!("replace the special space (U+{:04X}) in this line with a plain one", u32::from(odd)))
}

fn read<'a>(reader: &'a Reader<'a>, top: Vec<Field<'a>>) -> Option<Policy> {
    check_version(reader, &top)?;
    let top = known(top, keys::TOP);
    let all = |key: &'static str| top.iter().copied().filter(move |field| field.key == key);
    let single = |key| unique(all(key), |_| format!("`{key}`")).pop();
    let named = |key| unique(all(key).flat_map(|field| field.entries()), |name| format!("`{key}.{name}`"));

    let vars = named("vars");
    for var in vars.iter().filter(|var| !var.value.get_ref().is_str()) {
        var.spelled();
    }
    let name = single("name");
    let lists = named("lists").into_iter().map(|field| (field.key, conditions::list(field))).collect();
    let mut fields: Vec<_> = RuleKind::ALL
        .into_iter()
        .flat_map(|kind| named(kind.word()).into_iter().map(move |field| (kind, field)))
        .collect();
    fields.sort_by_key(|(_, field)| (field.file, field.key_span));
    let mut rules = Vec::new();
    for (kind, field) in fields {
        let Some(rule) = rule::read(kind, field, &lists) else { continue };
        if rule.uses_ledger() && name.is_none() {
            field.misplaced("a rule on the ledger needs the policy to have a `name`, so that its entries survive a move; add name = \"…\" below `version`");
        }
        rules.push(rule);
    }
    let (name, docker) = (name.and_then(|field| field.text()), single("docker").and_then(docker));
    let guard = single("guard").and_then(guard).unwrap_or_default();
    let variables = reader.variables.borrow().used.clone();
    let used = variables.keys().filter_map(|name| name.strip_prefix("var."));
    let variable_names = vars.iter().map(|var| var.key).chain(used).map(Into::into).collect();
    Some(Policy { name, folder: reader.surroundings.folder.clone(), docker, guard, rules, variables, variable_names })
}

/// `None` for a newer policy, whose other keys are not this version's to judge.
fn check_version(reader: &Reader, top: &[Field]) -> Option<()> {
    let versions: Vec<_> = top.iter().filter(|field| field.key == "version").collect();
    if versions.is_empty() {
        let message = "the policy has no `version`; start it with version = 1".into();
        reader.mistakes.borrow_mut().push(Mistake { at: At { file: 0, span: 0..0 }, message });
    }
    for field in versions {
        match field.value.get_ref().as_integer().and_then(|number| number.as_str().parse::<u128>().ok()) {
            Some(1) => {}
            Some(newer @ 2..) => {
                return field.wrong(format!("version {newer} needs a newer lapse; this one reads version 1"));
            }
            _ => drop(field.wrong::<()>("this is not a version of the policy language; write version = 1")),
        }
    }
    Some(())
}

/// Notes and drops each field whose key an earlier file has used.
fn unique<'a>(fields: impl Iterator<Item = Field<'a>>, describe: impl Fn(&str) -> String) -> Vec<Field<'a>> {
    let mut seen = BTreeMap::new();
    let is_first = |field: &Field<'a>| {
        let first = seen.insert(field.key, ()).is_none();
        if !first {
            field.misplaced(format!(
                "{} is defined twice in this policy's files; rename or remove one",
                describe(field.key)
            ));
        }
        first
    };
    fields.filter(is_first).collect()
}

fn docker(field: Field) -> Option<DockerSettings> {
    let table = field.table(keys::DOCKER)?;
    let address = |text: &str| match text.split_once("://") {
        Some(("unix" | "tcp" | "ssh" | "http" | "https", rest)) if !rest.is_empty() => Ok(text.to_owned()),
        _ => {
            Err(format!("`{text}` is not an engine's address; write unix:///path, tcp://host:port or ssh://user@host"))
        }
    };
    Some(DockerSettings {
        host: table.get("host").and_then(|field| field.parsed(address)),
        timeout: table.timeout(DockerSettings::default().timeout),
    })
}

fn guard(field: Field) -> Option<Guard> {
    let table = field.table(keys::GUARD)?;
    Some(Guard {
        protect_paths: table.each("protect", |field| field.keep_patterns()).into_iter().flatten().collect(),
        protect_names: table.each("protect", |field| field.image_pattern()),
        max_deletes: table.get("max_deletes").and_then(|field| field.count()),
        max_bytes: table.get("max_bytes").and_then(|field| field.parsed(parse_size)),
        local_pids: table.flag("local_pids"),
    })
}
