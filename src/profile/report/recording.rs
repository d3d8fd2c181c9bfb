//! The log of one process, as tables.

use std::io;
use std::path::{Path, PathBuf};

use rustc_hash::FxHashMap;

use crate::profile::entries::{Account, Entry, Id, Item, Sample, Transfer};
use crate::profile::log::{self, Contents};

/// Bounds the walk through a damaged list of labels.
const MAX_LABEL_DEPTH: usize = 32;

pub struct Recording {
    pub contents: Contents,
    pub process: (u32, String),
    pub threads: Vec<(i32, String)>,
    pub waiting: f64,
    pub accounts: FxHashMap<Account, f64>,
    pub items: FxHashMap<Id, Counted>,
    pub kernels: FxHashMap<Id, Kernel>,
    /// Each with the time when it was given.
    names: FxHashMap<Id, (u64, String)>,
    /// Each with its parent.
    labels: FxHashMap<Id, (Id, String)>,
}

#[derive(Clone, Copy)]
pub struct Counted {
    pub item: Item,
    pub size: [u32; 2],
    pub runs: u64,
    pub wall_time: f64,
}

#[derive(Default)]
pub struct Kernel {
    pub spirv: Vec<u8>,
    pub samples: Vec<Sample>,
    pub gathers: Vec<u32>,
    pub scatters: Vec<u32>,
}

impl Recording {
    /// Those in a folder, oldest first, and one at a time since they may be large.
    pub fn all_in(folder: &Path) -> io::Result<impl Iterator<Item = io::Result<Self>>> {
        let paths = std::fs::read_dir(folder)?.map(|entry| Ok(entry?.path()));
        let mut paths: Vec<PathBuf> = paths.collect::<io::Result<_>>()?;
        paths.retain(|path| {
            path.extension().is_some_and(|it| it == log::EXTENSION) && path.is_file()
        });
        paths.sort();
        Ok(paths.into_iter().map(|path| {
            let with_path = |error| io::Error::other(format!("{}: {error}", path.display()));
            Contents::read(&path).map(Self::new).map_err(with_path)
        }))
    }

    fn new(contents: Contents) -> Self {
        let (mut process, mut threads, mut waiting) = (Default::default(), Vec::new(), 0.0);
        let (mut accounts, mut items, mut labels) =
            <(FxHashMap<_, _>, FxHashMap<_, _>, FxHashMap<_, _>)>::default();
        let mut names = FxHashMap::<Id, (u64, String)>::default();
        let mut kernels = FxHashMap::<Id, Kernel>::default();
        for (entry, [first, second]) in contents.records() {
            match entry {
                Entry::Process { id, name } => process = (id, name.into()),
                Entry::Thread { id, name } => {
                    threads.push((id, name.into()));
                    waiting += milliseconds(first);
                }
                Entry::Name { id, time, text } => {
                    let name = names.entry(id).or_default();
                    if time >= name.0 {
                        *name = (time, text.into());
                    }
                }
                Entry::Label { id, parent, text } => _ = labels.insert(id, (parent, text.into())),
                Entry::Item { id, item, size } => {
                    let wall_time = milliseconds(second);
                    items.insert(id, Counted { item, size, runs: first, wall_time });
                }
                Entry::Account(account) if first > 0 => {
                    *accounts.entry(account).or_default() += milliseconds(first);
                }
                Entry::Module { kernel, spirv } => {
                    kernels.entry(kernel).or_default().spirv = spirv.into();
                }
                Entry::Sample { kernel, sample } => {
                    kernels.entry(kernel).or_default().samples.push(sample);
                }
                Entry::SlowAccesses { kernel, gathers, scatters } => {
                    let kernel = kernels.entry(kernel).or_default();
                    kernel.gathers.extend(gathers);
                    kernel.scatters.extend(scatters);
                }
                Entry::Account(_) | Entry::Slice(_) | Entry::Loop { .. } => {}
            }
        }
        Self { contents, process, threads, waiting, accounts, items, kernels, names, labels }
    }

    /// Shares the time of the runs in which a pass's draws were not told apart among those draws, as
    /// its other runs have it.
    pub fn spread_repeats(&mut self) {
        let is_run = |account: &Account| account.part.runs_shader() || account.kernel == Id::NONE;
        // By pass: the time of both kinds of run.
        let mut times = FxHashMap::<Id, [f64; 2]>::default();
        for (account, time) in self.accounts.iter().filter(|(account, _)| is_run(account)) {
            if let Some((pass, is_repeat)) = pass_of(&self.items, account.item) {
                times.entry(pass).or_default()[usize::from(is_repeat)] += time;
            }
        }
        self.accounts.retain(|account, time| {
            let pass = pass_of(&self.items, account.item).filter(|_| is_run(account));
            let Some((pass, is_repeat)) = pass else { return true };
            let [detailed, repeated] = times[&pass];
            if detailed > 0.0 {
                *time *= 1.0 + repeated / detailed;
            }
            !is_repeat || detailed == 0.0
        });

        let mut growth = FxHashMap::default();
        for Counted { item, runs, .. } in self.items.values() {
            if let Item::Repeat { pass } = item
                && let Some(detailed) = self.items.get(pass)
            {
                growth.insert(*pass, *runs as f64 / detailed.runs.max(1) as f64);
            }
        }
        for Counted { item, runs, .. } in self.items.values_mut() {
            if let Item::Draw { pass, .. } = item {
                *runs = (*runs as f64 * (1.0 + growth.get(pass).unwrap_or(&0.0))).round() as u64;
            }
        }
    }

    /// The name of a pipeline or a kernel.
    pub fn name(&self, id: Id) -> Option<&str> {
        self.names.get(&id).map(|(_, name)| &name[..])
    }

    /// What a command is called. An id that is no command's may be a pipeline's.
    pub fn subject(&self, id: Id) -> Subject {
        let pipeline = |id| self.name(id).map(String::from);
        let Some(&Counted { item, size, .. }) = self.items.get(&id) else {
            return Subject { pipeline: pipeline(id), ..Subject::default() };
        };
        let of_pass = |pass| match self.items.get(&pass).map(|it| it.item) {
            Some(Item::Pass { label, number, size, .. }) => Subject {
                kind: Some(Kind::Pass),
                name: format!("pass {number}"),
                label: self.label(label),
                pipeline: None,
                size: size.into(),
            },
            _ => Subject::default(),
        };
        let (kind, name, label, used, size) = match item {
            Item::Pass { .. } => return of_pass(id),
            Item::Repeat { pass } => return of_pass(pass),
            Item::Dispatch { label, pipeline, workgroups } => {
                (Kind::Dispatch, "dispatch".into(), label, pipeline, workgroups.into())
            }
            Item::Trace { label, pipeline, size } => {
                (Kind::Dispatch, "trace".into(), label, pipeline, size.into())
            }
            Item::Draw { label, pipeline, pass, number } => {
                let name = format!("draw {number} of {}", of_pass(pass).name);
                (Kind::Draw, name, label, pipeline, size.into())
            }
            Item::Transfer { label, kind } => {
                let name = match kind {
                    Transfer::Copy => "buffer copy",
                    Transfer::Fill => "buffer fill",
                    Transfer::Update => "buffer update",
                    Transfer::Image => "image transfer",
                    Transfer::Build => "structure build",
                    Transfer::StructureCopy => "structure copy",
                };
                (Kind::Transfer, name.into(), label, Id::NONE, Vec::new())
            }
        };
        Subject { kind: Some(kind), name, label: self.label(label), pipeline: pipeline(used), size }
    }

    /// With those around it.
    fn label(&self, id: Id) -> Option<String> {
        let outwards = std::iter::successors(self.labels.get(&id), |it| self.labels.get(&it.0));
        let mut texts: Vec<_> = outwards.take(MAX_LABEL_DEPTH).map(|it| &it.1[..]).collect();
        texts.reverse();
        (!texts.is_empty()).then(|| texts.join(" > "))
    }
}

/// All that tells one row of a report from another.
#[derive(Clone, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Subject {
    pub kind: Option<Kind>,
    pub name: String,
    pub label: Option<String>,
    pub pipeline: Option<String>,
    pub size: Vec<u32>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kind {
    Label,
    Pipeline,
    Dispatch,
    Pass,
    Draw,
    Transfer,
}

/// The pass that an item is or is in, and whether the item is its repeats.
pub fn pass_of(items: &FxHashMap<Id, Counted>, id: Id) -> Option<(Id, bool)> {
    match items.get(&id)?.item {
        Item::Pass { .. } => Some((id, false)),
        Item::Draw { pass, .. } => Some((pass, false)),
        Item::Repeat { pass } => Some((pass, true)),
        Item::Dispatch { .. } | Item::Trace { .. } | Item::Transfer { .. } => None,
    }
}

fn milliseconds(nanoseconds: u64) -> f64 {
    nanoseconds as f64 / 1e6
}
