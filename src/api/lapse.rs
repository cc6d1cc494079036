//! A policy that is bound to a host, and how one is made.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use jiff::tz::TimeZone;

use crate::engine::session::Session;
use crate::engine::{review, setup::Setup};
use crate::formats::{SavedPlan, Snapshot};
use crate::plan::Purpose;
use crate::providers::{Inventory, Rulebook};
use crate::{Cancel, Error, Event, Plan, Policy, Report, Review, Selection, Sweep, Target};

/// A checked policy, bound to this host. Each call looks at the host anew, so one value serves a daemon
/// for as long as it runs. Several threads may share it.
pub struct Lapse {
    pub(crate) setup: Setup,
    /// `None` if it reads snapshots, each of which has its own values for the policy's variables.
    pub(crate) rulebook: Option<Arc<Rulebook>>,
    /// Of the leases that last as long as this process, once there is one.
    pub(super) own_end: Mutex<Option<crate::leases::End>>,
    /// What the releases so far have read of the leases.
    pub(super) leases: Mutex<Option<crate::leases::Follower>>,
    /// The killed runs whose history [`Self::gone`] has seen to.
    pub(super) recovered_runs: Mutex<Vec<String>>,
}

/// Makes a [`Lapse`].
#[derive(Clone)]
#[must_use]
pub struct Builder(pub(crate) Setup);

impl Builder {
    /// Where the history, the ledger and the lock are kept. The default is the command's, which follows from
    /// [`Self::env`].
    pub fn state(mut self, folder: impl Into<PathBuf>) -> Self {
        self.0.state = Some(folder.into());
        self
    }

    /// All the environment that lapse has: for `${env.NAME}`, for the policy's commands, and for finding
    /// engines and clusters. By default it has none. Pass [`std::env::vars_os`] to act as the command does.
    /// A second call adds to the first.
    pub fn env(
        mut self,
        variables: impl IntoIterator<Item = (impl Into<OsString>, impl Into<OsString>)>,
    ) -> Self {
        let earlier = self
            .0
            .env
            .iter()
            .map(|(name, value)| (name.clone(), value.clone()));
        let given = variables
            .into_iter()
            .map(|(name, value)| (name.into(), value.into()));
        self.0.env = Arc::new(earlier.chain(given).collect());
        self.0.is_env_given = true;
        self
    }

    /// The zone in which days begin for `keep_daily`, and for dates that name none. The default is that of
    /// `/etc/localtime`.
    pub fn zone(mut self, zone: TimeZone) -> Self {
        self.0.zone = zone;
        self
    }

    /// The switch that stops this instance's calls.
    pub fn cancel(mut self, cancel: Cancel) -> Self {
        self.0.cancel = cancel;
        self
    }

    /// Looks at these files of [`Lapse::snapshot`], or folders of them, in place of this host. Such an
    /// instance plans and explains, and does nothing else.
    pub fn snapshots(mut self, paths: impl IntoIterator<Item = PathBuf>) -> Self {
        self.0.snapshots.extend(paths);
        self
    }

    /// Adds a provider's kinds to the policy language. See [`provider`](crate::provider).
    pub fn provider(mut self, provider: impl crate::provider::Provider + Clone) -> Self {
        self.0
            .providers
            .push(Arc::new(move || Box::new(provider.clone())));
        self
    }

    /// Checks the policy. It reads nothing else, and runs nothing.
    pub fn build(self) -> Result<Lapse, Error> {
        let setup = self.0;
        crate::providers::Settings::with(&setup.providers)
            .check_words()
            .map_err(Error::usage)?;
        let rulebook = setup
            .snapshots
            .is_empty()
            .then(|| setup.parse(&setup.surroundings()))
            .transpose()?;
        Ok(Lapse {
            rulebook: rulebook.map(Arc::new),
            setup,
            own_end: Mutex::default(),
            leases: Mutex::default(),
            recovered_runs: Mutex::default(),
        })
    }
}

impl Lapse {
    /// The start of each use of the library.
    pub fn builder(policy: Policy) -> Builder {
        Builder(Setup::new(policy))
    }

    /// Looks at the host and decides. It takes no lock and changes nothing.
    pub fn plan(&self, selection: &Selection) -> Result<Plan, Error> {
        self.review(selection, &Review::default())
    }

    /// As [`Self::plan`], at another time or beside another policy.
    pub fn review(&self, selection: &Selection, review: &Review) -> Result<Plan, Error> {
        review::review(self, selection, review)
    }

    /// Deletes what `plan` shows, as far as a fresh plan still does. A plan may be of any age. It waits for
    /// another apply as long as the plan's [`Selection::lock_timeout`] says.
    pub fn apply(&self, plan: &Plan, on_event: impl FnMut(Event)) -> Result<Report, Error> {
        let session = self.session()?;
        let (shown, state) = (
            SavedPlan::new(&session.host()?, plan),
            session.world.local.state.clone(),
        );
        let sweep = Sweep::begin(session, &plan.selection, Some(shown))?;
        if !plan.selection.dry_run {
            // Only the earlier plan has asked about everything. A state that cannot be written is warned of already.
            let _ = state.note_tallies(plan.own());
        }
        let mut report = sweep.run(on_event)?;
        report.0.take_reasons_from(plan);
        Ok(report)
    }

    /// Plans and deletes, as `lapse apply --yes` does. That takes one look less than [`Self::apply`], and
    /// plans again if a disk is still short of its target.
    pub fn sweep(
        &self,
        selection: &Selection,
        on_event: impl FnMut(Event),
    ) -> Result<Report, Error> {
        self.begin(selection)?.run(on_event)
    }

    /// Deletes the things of one rule that have these names, whatever their age. It waits a minute for
    /// another apply. See [`Target::Destroy`] for more ways to select.
    pub fn destroy(
        &self,
        rule: &str,
        names: impl IntoIterator<Item = impl Into<OsString>>,
        on_event: impl FnMut(Event),
    ) -> Result<Report, Error> {
        let selection = Selection {
            target: Target::Destroy(names.into_iter().map(Into::into).collect()),
            only: vec![rule.into()],
            lock_timeout: crate::engine::session::LOCK_WAIT,
            ..Selection::all()
        };
        self.sweep(&selection, on_event)
    }

    /// Takes the lock and plans, for a caller that shows the plan before it deletes.
    pub fn begin(&self, selection: &Selection) -> Result<Sweep<'_>, Error> {
        Sweep::begin(self.session()?, selection, None)
    }

    /// Writes a plan to a file, for [`Selection::saved_plan`].
    pub fn save(&self, plan: &Plan, path: impl AsRef<Path>) -> Result<(), Error> {
        if !matches!(plan.selection.target, Target::Due) {
            return Err(Error::usage("only a plan of what is due can be saved"));
        }
        let host = match plan.hypothetical {
            None => self.session()?.host()?,
            Some(_) => Default::default(),
        };
        SavedPlan::save(&host, plan, &self.output(path.as_ref())?)
    }

    /// Writes all that the policy needs to know of this host to a file, for [`Builder::snapshots`]. Returns
    /// the plan that follows from it.
    pub fn snapshot(&self, path: impl AsRef<Path>) -> Result<Plan, Error> {
        let output = self.output(path.as_ref())?;
        let session = self.session()?;
        let mut readings = Inventory::default();
        let everything = crate::plan::Selection {
            purpose: Purpose::Survey,
            ..Default::default()
        };
        let plan = session
            .plan(session.observer(), &mut readings, &everything)?
            .plan;
        let host = session.host_in(&mut readings)?.name;
        let policy = &session.rulebook.policy;
        readings.redact(policy);
        Snapshot::new(
            host,
            plan.at,
            &self.setup.zone,
            policy,
            self.setup.surroundings(),
            readings,
        )
        .save(&output)?;
        Ok(Plan {
            review: crate::render::Review::of(plan),
            hypothetical: Some("--snapshot"),
            ..Plan::default()
        })
    }

    pub(crate) fn rulebook(&self) -> Result<&Rulebook, Error> {
        self.rulebook
            .as_deref()
            .ok_or_else(|| Error::usage("this call needs a host, and has only snapshots"))
    }

    /// For a call that has to be quick. It does not guard against a mount that hangs, as a session does.
    pub(crate) fn state(&self) -> Result<Arc<crate::state::State>, Error> {
        Ok(self.setup.state_of(self.rulebook()?)?.into())
    }

    pub(crate) fn session(&self) -> Result<Session<'_>, Error> {
        Session::open(&self.setup, self.rulebook()?)
    }

    pub(crate) fn output(&self, path: &Path) -> Result<crate::formats::OutputFile, Error> {
        let system = self.setup.system(self.rulebook.as_deref());
        crate::formats::OutputFile::new(system, path, &self.setup.policy.sources.path)
    }
}
