//! Runs a case, and judges what it leaves.

use std::time::Duration;

use arrowhouse::local_server::LocalServer;

use super::case::{Case, Fault, Input, Meddling, Nodes};
use super::job::{Exit, Job, Running};
use super::model::{Mode, Row, Table};
use super::site::{RIVAL_SOURCE, SOURCE, Site};
use super::trap::{Place, Trap};
use super::{Checked, ensure};

/// Time enough for a rival that fails to wait to do harm.
const HEAD_START: Duration = Duration::from_secs(1);

/// The ways in which a run can be right.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    /// The job ended with fewer statements than in its rehearsal.
    FaultMissed,
    RightAtOnce,
    RightAfterRepeat,
    /// An append succeeded, and the server died before it had dropped the staging table.
    RightWithLeftover,
    RightBesideRival,
    /// The table has a view, or lacks the partitions that were to be replaced.
    Refused,
    /// The repeat of an append without a token found no trace of rows that can cancel.
    CannotTell,
    /// A plain copy met other rows: a rival's, or those that it had inserted directly before it failed.
    CopyRefused,
}

pub async fn run(servers: &mut [LocalServer], case: &Case) -> Checked<Verdict> {
    let job = Job::new(SOURCE, &case.input);
    let statements = rehearse(servers, case, &job).await.map_err(|error| format!("without a fault, {error}"))?;
    let place = case.place(statements);
    let mut trial = Trial { site: Site::create(servers, case, "trial")?, case, job };
    let verdict = trial.run(place).await;
    verdict.map_err(|error| format!("{error}\n{place:?} of {statements}\n{}", trial.site.log().unwrap_or_default()))
}

/// Returns how many statements the job has.
async fn rehearse(servers: &mut [LocalServer], case: &Case, job: &Job<'_>) -> Checked<usize> {
    let site = Site::create(servers, case, "rehearsal")?;
    let trap = Trap::set(site.port(), Place::NOWHERE).await;
    let exit = job.start(&site, trap.port).exit().await?;
    judge_single_run(&site, &exit)?;
    ensure!(trap.statements() > 0, "the relay saw no statement");
    Ok(trap.statements())
}

/// The rows after the case's job, or `None` if it has to be refused.
fn applied(case: &Case, old: &[Row], input: &Input) -> Option<Vec<Row>> {
    if case.has_view && !case.feeds_views() {
        return None;
    }
    // A copy takes the table as one piece if it goes directly or to shards.
    let is_one_piece = case.has_view || (case.mode == Mode::Fill && case.nodes != Nodes::One);
    let is_partitioned = case.table.is_partitioned && !is_one_piece;
    case.mode.apply(Table { is_partitioned, ..case.table }, old, &input.concat())
}

fn judge_single_run(site: &Site, exit: &Exit) -> Checked {
    let case = site.case;
    let old = case.table.engine.visible(&case.old.concat());
    let expected = applied(case, &old, &case.input);
    ensure!(exit.is_ok() == expected.is_some(), "the job ended with {exit:?}");
    if case.has_view && exit.is_ok() {
        site.expect_input_in_view()?;
    }
    site.expect(&expected.unwrap_or(old))
}

struct Trial<'a> {
    site: Site<'a>,
    case: &'a Case,
    job: Job<'a>,
}

impl Trial<'_> {
    async fn run(&mut self, place: Place) -> Checked<Verdict> {
        let trap = Trap::set(self.site.port(), place).await;
        let mut running = self.job.start(&self.site, trap.port);
        if !running.springs(&trap).await? {
            judge_single_run(&self.site, &running.exit().await?)?;
            return Ok(Verdict::FaultMissed);
        }
        let exit = match &self.case.fault {
            Fault::KillClient => {
                // A task would clean up after itself, which a killed process cannot.
                trap.close();
                drop(running);
                Err("killed".into())
            }
            Fault::KillServer => {
                let victim = self.case.seed as usize % self.site.servers.len();
                self.site.servers[victim].kill();
                trap.cut();
                self.site.restart(victim)?;
                running.exit().await?
            }
            Fault::LoseConnection => {
                trap.cut();
                running.exit().await?
            }
            Fault::SameJob => return self.race(running, &trap, None).await,
            Fault::OtherJob(input) => return self.race(running, &trap, Some(input)).await,
            Fault::OtherRows(rows) => return self.insert_meanwhile(running, &trap, rows).await,
            Fault::AddView => return self.add_view_meanwhile(running, &trap).await,
        };
        match exit {
            Ok(()) if self.case.fault == Fault::KillServer && !self.site.other_tables()?.is_empty() => {
                self.judge_success_without_clean_up().await
            }
            Ok(()) => judge_single_run(&self.site, &exit).map(|()| Verdict::RightAtOnce),
            Err(first) => self.repeat().await.map_err(|error| format!("{error}\nThe first run: {first}")),
        }
    }

    fn old_rows(&self) -> Vec<Row> {
        self.case.table.engine.visible(&self.case.old.concat())
    }

    /// No job can drop a table on a server that is down, so the next one has to.
    async fn judge_success_without_clean_up(&self) -> Checked<Verdict> {
        let Self { site, case, job } = self;
        let expected = applied(case, &self.old_rows(), &case.input).ok_or("the job was not refused")?;
        site.expect_rows(&expected)?;
        if case.mode == Mode::Append {
            return Ok(Verdict::RightWithLeftover);
        }
        judge_single_run(site, &job.run(site).await?).map(|()| Verdict::RightAtOnce)
    }

    async fn repeat(&self) -> Checked<Verdict> {
        let Self { site, case, job } = self;
        // A direct append has to be emptied after a failure.
        let was_direct_append = case.has_view && case.can_copy_directly() && case.mode == Mode::Append;
        let meddling = if was_direct_append { Some(Meddling::Truncate) } else { case.meddling };
        // Otherwise the repeat may meet a statement of the first run that is still going.
        if meddling.is_some() || case.has_view {
            site.settle()?;
        }
        meddling.into_iter().try_for_each(|meddling| site.meddle(meddling))?;
        let old = if meddling == Some(Meddling::Truncate) { Vec::new() } else { self.old_rows() };
        let before = site.rows()?;
        let mut exit = job.run(site).await?;
        let Some(expected) = applied(case, &old, &case.input) else {
            ensure!(exit.is_err(), "the repeat was not refused");
            return site.expect(&old).map(|()| Verdict::Refused);
        };
        let is_view_new = meddling == Some(Meddling::AddView) && !case.has_view;
        if is_view_new && exit.is_err() {
            ensure!(site.rows()? == before, "the repeat changed the table, and ended with {exit:?}");
            site.drop_view()?;
            exit = job.run(site).await?;
        } else if (is_view_new && site.rows()? != before)
            || (case.has_view && case.mode == Mode::AppendWithToken && exit.is_ok())
        {
            site.expect_input_in_view()?;
        }
        let Err(message) = exit else {
            return site.expect(&expected).map(|()| Verdict::RightAfterRepeat);
        };
        ensure!(site.rows()? == before, "the repeat changed the table, and failed: {message}");
        match case.mode {
            Mode::Append if case.table.engine.cancels_rows() && message.contains("cannot tell") => {
                Ok(Verdict::CannotTell)
            }
            Mode::Fill if case.has_view && message.contains("not the source's") => Ok(Verdict::CopyRefused),
            _ => Err(format!("the repeat failed: {message}")),
        }
    }

    /// Starts a second job, of another input or the same. The two must act as if one came after the other.
    async fn race(&self, running: Running, trap: &Trap, other_input: Option<&Input>) -> Checked<Verdict> {
        let Self { site, case, job } = self;
        let other_job = other_input.map(|input| Job::new(RIVAL_SOURCE, input));
        let mut rival = other_job.as_ref().unwrap_or(job).start(site, site.port());
        rival.ends_within(HEAD_START).await;
        trap.release();
        let exits = [running.exit().await?, rival.exit().await?];

        let inputs = [&case.input, other_input.unwrap_or(&case.input)];
        let mut outcomes = vec![self.in_turn(inputs, [0, 1]), self.in_turn(inputs, [1, 0])];
        if other_input.is_none() && case.mode.appends() && case.table.deduplicates {
            if case.mode == Mode::AppendWithToken {
                outcomes.clear();
            }
            let once = applied(case, &self.old_rows(), &case.input);
            outcomes.push(([once.is_some(); 2], once.unwrap_or_else(|| self.old_rows())));
        }
        let found = (exits.each_ref().map(Result::is_ok), site.rows()?);
        ensure!(outcomes.contains(&found), "{exits:?} left {:?}, which is none of {outcomes:?}", found.1);
        site.expect(&found.1)?;
        Ok(if found.0.contains(&true) { Verdict::RightBesideRival } else { Verdict::Refused })
    }

    /// Which of two jobs succeed in this order, and the rows that they leave.
    fn in_turn(&self, inputs: [&Input; 2], order: [usize; 2]) -> ([bool; 2], Vec<Row>) {
        let mut successes = [false; 2];
        let mut rows = self.old_rows();
        for job in order {
            if let Some(after) = applied(self.case, &rows, inputs[job]) {
                successes[job] = true;
                rows = after;
            }
        }
        (successes, rows)
    }

    async fn insert_meanwhile(&self, running: Running, trap: &Trap, inserted: &[Row]) -> Checked<Verdict> {
        let Self { site, case, .. } = self;
        site.insert("t", inserted)?;
        trap.release();
        let exit = running.exit().await?;
        let found = site.rows()?;
        let expected = applied(case, &self.old_rows(), &case.input);
        if case.mode == Mode::Fill && exit.is_err() {
            let is_kept = |row| found.contains(row);
            ensure!(inserted.iter().chain(&self.old_rows()).all(is_kept), "{exit:?} left {found:?}");
            return Ok(Verdict::CopyRefused);
        }
        ensure!(exit.is_ok() == expected.is_some(), "the job ended with {exit:?}");

        // A row that the job names stays only if it came late enough.
        let may_go = |row: &Row| exit.is_ok() && case.mode.removes(case.table, &case.input.concat(), *row);
        let mut expected = expected.unwrap_or_else(|| self.old_rows());
        expected.extend(inserted.iter().filter(|row| !may_go(row) || found.contains(row)));
        expected.sort();
        site.expect(&expected)?;
        Ok(if exit.is_ok() { Verdict::RightBesideRival } else { Verdict::Refused })
    }

    async fn add_view_meanwhile(&self, running: Running, trap: &Trap) -> Checked<Verdict> {
        let Self { site, case, job } = self;
        // No job can notice a view that comes between its last look and its next statement.
        let is_in_time = site.is_about_to_load()? && site.rows()? == self.old_rows();
        site.add_view()?;
        let is_in_time = is_in_time && site.is_about_to_load()?;
        trap.release();
        let exit = running.exit().await?;
        let expected = applied(case, &self.old_rows(), &case.input);
        let (Err(message), Some(expected)) = (&exit, expected) else {
            ensure!(!is_in_time || site.rows()? == self.old_rows(), "the job passed a view by");
            judge_single_run(site, &exit)?;
            return Ok(if exit.is_ok() { Verdict::RightAtOnce } else { Verdict::Refused });
        };
        if message.contains("itself has them all") {
            return site.expect(&expected).map(|()| Verdict::RightAtOnce);
        }
        site.drop_view()?;
        judge_single_run(site, &job.run(site).await?).map(|()| Verdict::RightAfterRepeat)
    }
}
