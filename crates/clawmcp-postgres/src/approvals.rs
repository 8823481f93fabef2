//! An approval is a row, and counts while its process is connected. To answer is to fill in the
//! row, and to withdraw is to delete it.

use std::sync::atomic::{AtomicBool, Ordering};

use clawmcp_config::{Stored, versioned};
use clawmcp_oversight::approvals::{Answer, Approval};
use clawmcp_oversight::store::{Approvals, Pending};

use crate::Error;
use crate::database::{Database, parameters};
use crate::mirror::{RECONNECT_PAUSE, answer_of};

const RAISE: &str = "
    with left_over as (delete from clawmcp.approvals where expires_at < now() - interval '1 day')
    insert into clawmcp.approvals values ($1, $2::bigint, $3, $4::timestamptz)";
const WAITING: &str = "
    select to_json(content)::text from clawmcp.approvals
    where allows is null and process in (select id from clawmcp.processes)";
const ANSWER: &str = "
    update clawmcp.approvals set allows = $2::boolean, place = $3 where id = $1 and allows is null
    returning pg_notify('clawmcp_' || process, '')::text";
const WITHDRAW: &str = "
    delete from clawmcp.approvals where (id, process) = ($1, $2::bigint)
    returning json_build_array(allows, place)::text";

type Outcome<T> = Result<T, clawmcp_oversight::Error>;

struct PendingRow {
    database: Database,
    id: String,
    is_deleted: AtomicBool,
}

impl Approvals for Database {
    fn raise(&self, approval: &Approval) -> Outcome<Box<dyn Pending>> {
        // Without a mirror, this process does not count as connected.
        drop(self.seen()?);
        let Approval { id, expires_at, .. } = approval;
        let content = versioned(approval, false).map_err(|it| Error::Unstorable(it.to_string()))?;
        // Made first, since a statement whose answer is lost may still have taken effect.
        let pending =
            PendingRow { database: self.clone(), id: id.clone(), is_deleted: false.into() };
        self.ask(RAISE, parameters![id, self.process, content, expires_at])?;
        Ok(Box::new(pending))
    }

    fn waiting(&self) -> Outcome<Vec<Approval>> {
        let current = |text: &String| match Stored::of(text) {
            Stored::Current(approval) => Some(approval),
            _ => None,
        };
        Ok(self.decode(&self.ask(WAITING, Vec::new())?)?.iter().filter_map(current).collect())
    }

    fn answer(&self, id: &str, Answer { allows, place }: Answer) -> Outcome<bool> {
        Ok(!self.ask(ANSWER, parameters![id, allows, place.as_str()])?.is_empty())
    }
}

impl Pending for PendingRow {
    fn answer(&self) -> Option<Answer> {
        self.database.seen().ok()?.answers.get(&self.id).copied()
    }

    fn withdraw(&self) -> Outcome<Option<Answer>> {
        let rows = self.database.ask(WITHDRAW, parameters![self.id, self.database.process])?;
        self.is_deleted.store(true, Ordering::Relaxed);
        let row: Option<(Option<bool>, Option<String>)> = self.database.decode(&rows)?.pop();
        Ok(row.and_then(|(allows, place)| answer_of(allows?, &place?)))
    }
}

impl Drop for PendingRow {
    fn drop(&mut self) {
        let (database, id) = (self.database.clone(), std::mem::take(&mut self.id));
        if !*self.is_deleted.get_mut() {
            self.database.runtime.spawn(async move {
                while database.query(WITHDRAW, parameters![id, database.process]).await.is_err() {
                    tokio::time::sleep(RECONNECT_PAUSE).await;
                }
            });
        }
    }
}
