//! Runs the queries through a scheduler and two executors, and checks their answers.

use std::io::{BufRead, BufReader};
use std::process::{Child, Command, Stdio};

use arrowhouse::Client;
use arrowhouse::datafusion::ballista::{Secret, run_on_with};
use arrowhouse::datafusion::prelude::SessionContext;

use crate::{Result, queries, session, sorted_rows};

struct Process(Child);

impl Drop for Process {
    fn drop(&mut self) {
        let _ = self.0.kill();
        let _ = self.0.wait();
    }
}

fn start(arguments: &[&str]) -> Result<Process> {
    Ok(Process(Command::new(env!("CARGO_BIN_EXE_arrowhouse")).args(arguments).stdout(Stdio::piped()).spawn()?))
}

pub async fn check(url: &str, client: &Client, tables: &[&str], in_memory: &SessionContext) -> Result<()> {
    let folder = tempfile::tempdir()?;
    let secret = folder.path().join("secret");
    let secret_file = format!("--secret-file={}", secret.display());
    let mut scheduler = start(&["scheduler", "--port=0", "--executor-timeout=120", &secret_file])?;
    let mut address = String::new();
    BufReader::new(scheduler.0.stdout.take().ok_or("no stdout")?).read_line(&mut address)?;
    let work_dir = format!("--work-dir={}", folder.path().display());
    let executor = || start(&["executor", "--scheduler", &address, "--url", url, "--cores=1", &work_dir, &secret_file]);
    let _executors = [executor()?, executor()?];
    for pushdown in [true, false] {
        let ctx = session(client, tables, pushdown).await?;
        run_on_with(&ctx, &address, &Secret::at(&secret))?;
        for number in 1..=22 {
            let sql = queries::sql(number);
            let answer = async |ctx: &SessionContext| sorted_rows(&ctx.sql(&sql).await?.collect().await?);
            if answer(&ctx).await.map_err(|error| format!("query {number}: {error}"))? != answer(in_memory).await? {
                return Err(format!("query {number} differs from DataFusion's own answer").into());
            }
        }
        println!("All 22 answers are right with pushdown {}.", if pushdown { "on" } else { "off" });
    }
    Ok(())
}
