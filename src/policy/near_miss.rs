//! Values that are not what a policy asks for, and yet may well mean the same.

fn as_flag(text: &str) -> Option<bool> {
    match text.to_lowercase().as_str() {
        "true" | "t" | "yes" | "y" | "on" | "1" | "1.0" => Some(true),
        "false" | "f" | "no" | "n" | "off" | "0" | "0.0" | "" => Some(false),
        _ => None,
    }
}

fn as_number(text: &str) -> Option<f64> {
    text.parse().ok().filter(|number: &f64| number.is_finite())
}

/// Whether `value`, which is none of `wanted`, could be one of them in another letter case or of another
/// type: `True`, `1` or `["true"]` for `"true"`. `is_text` is false for a number, a flag or a structure.
pub fn is_near_miss(value: &str, is_text: bool, wanted: &[&str]) -> bool {
    let value = value.trim().trim_matches(['"', '\'']);
    let means_it = |wanted: &&str| {
        let are_flags = as_flag(wanted).is_some() && !wanted.is_empty() && !value.is_empty();
        value.to_lowercase() == wanted.to_lowercase()
            || (are_flags && as_flag(value) == as_flag(wanted))
            || as_number(value).is_some_and(|number| as_number(wanted) == Some(number))
    };
    let can_be_compared = |wanted: &&str| match *wanted {
        "true" | "false" => as_flag(value).is_some(),
        _ if is_text => true,
        _ if as_flag(value).is_some() && as_flag(wanted).is_some() => true,
        _ => as_number(value).is_some() && as_number(wanted).is_some(),
    };
    wanted.iter().any(means_it) || !wanted.iter().any(can_be_compared)
}

#[cfg(test)]
mod tests {
    use super::is_near_miss;

    #[test]
    fn another_case_or_type_is_near_and_another_value_is_not() {
        for (value, is_text, wanted, is_near) in [
            ("True", true, "true", true),
            ("1", false, "true", true),
            ("yes", true, "true", true),
            ("forever", true, "true", true),
            ("[true]", false, "true", true),
            ("false", false, "true", false),
            ("0", false, "true", false),
            ("", true, "true", false),
            ("RUNNING", true, "running", true),
            ("3", false, "running", true),
            ("3", true, "running", false),
            ("done", true, "running", false),
            ("2.0", false, "2", true),
            ("3", false, "2", false),
        ] {
            assert_eq!(
                is_near_miss(value, is_text, &[wanted]),
                is_near,
                "{value} for {wanted}"
            );
        }
    }
}
