//! What follows from a policy's text.

use super::{Page, Style};
use crate::model::counted;
use crate::providers::Rulebook;
use crate::render::json::FORMAT_VERSION;
use crate::{Error, Lapse};

/// `lapse validate`. `shown` is what to call the policy.
pub fn validate(lapse: &Lapse, shown: &std::path::Path, style: Style) -> Result<Page, Error> {
    let policy = &lapse.rulebook()?.policy;
    let rules: Vec<_> = policy.rules.iter().map(|rule| &rule.address).collect();
    let mut page = Page {
        warnings: policy.warnings.iter().filter(|it| policy.gives(it)).cloned().collect(),
        json: style.is_json().then(|| serde_json::json!({ "format_version": FORMAT_VERSION, "valid": true, "rules": rules })),
        ..Page::default()
    };
    page.say(
        style,
        format_args!(
            "{} is valid: {}.",
            shown.display(),
            counted(rules.len(), "rule")
        ),
    );
    Ok(page)
}

/// `lapse schema`: the JSON Schema of a policy.
pub fn schema() -> serde_json::Value {
    Rulebook::schema()
}

/// `lapse rbac`: the least Kubernetes roles that the policy needs, and their bindings, as YAML. Each is called `name`.
/// `account` is the namespace and name of the ServiceAccount that gets them.
#[cfg(feature = "kubernetes")]
pub fn roles(lapse: &Lapse, name: &str, account: (&str, &str)) -> Result<Page, Error> {
    use crate::providers::kubernetes::{self, readings::ask};

    let session = lapse.session()?;
    let discover = || {
        let asked = session
            .observer()
            .ask(&mut Default::default(), ask::Discovery {});
        asked
            .map_err(|_| crate::model::Doubt::Unreadable.because("interrupted"))?
            .need()
    };
    let Rulebook {
        policy, settings, ..
    } = session.rulebook;
    let roles = kubernetes::roles(policy, &settings.kubernetes, (name, account), discover)
        .map_err(Error::io)?;
    let world = &session.world;
    let of_user = |user: &_| world.kubernetes.discovery_of(&world.local, user);
    let for_images = kubernetes::role_for_images(
        &settings.kubernetes,
        settings.users(),
        (name, account),
        of_user,
    );
    let mut documents = vec![roles.yaml, for_images.yaml];
    documents.retain(|it| !it.is_empty());
    let mut page = Page::of_text(documents.join("---\n"));
    if let Some(cause) = roles.unasked.or(for_images.unasked) {
        let words = format_args!(
            "These roles may lack custom kinds that could hold an object or an image, since the cluster was not asked: {cause}"
        );
        page.asides += &(crate::model::printable(words) + "\n");
    }
    if page.text.is_empty() {
        page.asides += "The policy needs no rights in a cluster.\n";
    }
    Ok(page)
}
