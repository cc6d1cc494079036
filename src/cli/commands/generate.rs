//! `lapse schema`, `lapse completions` and `lapse man`.

use clap::CommandFactory;

use crate::cli::args::Cli;
use crate::cli::console::Console;
use crate::cli::{Ending, Exit};

pub fn schema(console: &Console) -> Ending {
    console.json(&lapse::view::schema());
    Ok(Exit::Done)
}

pub fn completions(console: &Console, shell: clap_complete::Shell) -> Ending {
    let mut script = Vec::new();
    clap_complete::generate(shell, &mut Cli::command(), "lapse", &mut script);
    console.write(|out| out.write_all(&script));
    Ok(Exit::Done)
}

/// One page, with a section for each command.
pub fn man(console: &Console) -> Ending {
    console.write(|out| {
        let top = clap_mangen::Man::new(Cli::command());
        top.render_title(out)?;
        top.render_name_section(out)?;
        top.render_synopsis_section(out)?;
        top.render_options_section(out)?;
        sections(out, &Cli::command(), "lapse")?;
        top.render_extra_section(out)
    });
    Ok(Exit::Done)
}

fn sections(
    out: &mut dyn std::io::Write,
    parent: &clap::Command,
    name: &str,
) -> std::io::Result<()> {
    for command in parent.get_subcommands() {
        let name = format!("{name} {}", command.get_name());
        let page = clap_mangen::Man::new(command.clone().bin_name(&name).disable_help_flag(true));
        let mut body = Vec::new();
        page.render_synopsis_section(&mut body)?;
        page.render_description_section(&mut body)?;
        page.render_options_section(&mut body)?;
        writeln!(out, ".SH \"{}\"", name.to_uppercase())?;
        for line in String::from_utf8_lossy(&body).lines() {
            writeln!(
                out,
                "{}",
                if line.starts_with(".SH") { ".PP" } else { line }
            )?;
        }
        sections(out, command, &name)?;
    }
    Ok(())
}
