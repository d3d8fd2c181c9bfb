//! `softlane man`: the man pages, from the command's own help.

use std::fs;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

use anyhow::Result;
use clap::Command;
use clap_mangen::Man;
use clap_mangen::roff::{Roff, bold, roman};

use crate::files::Output;
use crate::usage::wrong_call;
use crate::variables;

const AFTER_HELP: &str = "\
Examples:
  softlane man ~/.local/share/man/man1";

/// Write the man pages of this command and its subcommands
#[derive(clap::Args)]
#[command(after_help = AFTER_HELP)]
pub struct Args {
    /// Where to write them; it is made if need be
    folder: PathBuf,
}

pub fn main(args: &Args, command: Command) -> Result<ExitCode> {
    fs::create_dir_all(&args.folder)
        .map_err(|error| wrong_call!("cannot make {}: {error}", args.folder.display()))?;
    let mut root = command.disable_help_subcommand(true);
    root.build();
    for command in [&root].into_iter().chain(root.get_subcommands()) {
        let man = Man::new(command.clone()).source(concat!("Softlane ", env!("CARGO_PKG_VERSION")));
        let mut page = Vec::new();
        render(&man, command, &mut page)?;
        Output::new(&args.folder.join(man.get_filename()))?.write(&page)?;
    }
    Ok(ExitCode::SUCCESS)
}

fn render(man: &Man, command: &Command, out: &mut dyn Write) -> io::Result<()> {
    man.render_title(out)?;
    man.render_name_section(out)?;
    man.render_synopsis_section(out)?;
    man.render_description_section(out)?;
    man.render_options_section(out)?;
    let mut rest = Roff::new();
    if let Some(help) = command.get_after_help() {
        // Its tables and examples are laid out already.
        rest.control("SH", ["USAGE"]).control("nf", []);
        rest.text([roman(help.to_string())]).control("fi", []);
    }
    if command.has_subcommands() {
        man.render_subcommands_section(out)?;
        rest.control("SH", ["ENVIRONMENT"]);
        for variable in variables::all() {
            let text = format!("{}. Default: {}.", variable.values, variable.default);
            rest.control("TP", []).text([bold(variable.name)]).text([roman(plain(&text))]);
        }
    } else {
        rest.control("SH", ["SEE ALSO"]).text([bold("softlane"), roman("(1)")]);
    }
    rest.to_writer(out)
}

/// Markdown without its code marks and its links' targets.
fn plain(markdown: &str) -> String {
    let mut parts = markdown.split("](");
    let first = parts.next().into_iter();
    let after_targets = parts.map(|part| part.split_once(')').map_or(part, |(_, rest)| rest));
    first.chain(after_targets).collect::<String>().replace(['`', '['], "")
}
