//! Files that another writer encodes on this machine, and that are then published as an export's are.

use std::path::PathBuf;

use super::drafts::Drafts;
use super::folder::Folder;
use super::hidden::Workspace;
use crate::Result;
use crate::store::location::Place;
use crate::store::storage;

pub(crate) struct ForeignFiles {
    folder: Folder,
    /// Where each is written, and where it belongs.
    files: Vec<(PathBuf, Place)>,
    /// Holds the files for a store until they are uploaded.
    spool: Option<Workspace>,
    drafts: Drafts,
}

impl ForeignFiles {
    pub(crate) async fn begin(folder: Folder) -> Result<Self> {
        folder.survey().await?;
        let drafts = Drafts::new(&folder.root, &folder.names)?;
        Ok(Self { folder, files: Vec::new(), spool: None, drafts })
    }

    /// Where to write the one file of a partition. `extension` begins with its dot.
    pub(crate) fn add(&mut self, partition: &str, extension: &str) -> Result<PathBuf> {
        let workspace = match (&mut self.drafts.workspace, &mut self.spool) {
            (Some(workspace), _) | (_, Some(workspace)) => workspace,
            (None, spool) => spool.insert(Workspace::open(&std::env::temp_dir(), &self.folder.names).map_err(storage)?),
        };
        let draft = std::path::absolute(workspace.new_draft()).map_err(storage)?;
        self.files.push((draft.clone(), self.folder.series(partition, extension).file(1)));
        Ok(draft)
    }

    pub(crate) async fn publish(mut self) -> Result<()> {
        let publishing = async {
            for (draft, place) in &self.files {
                self.drafts.adopt(draft, place).await.map_err(|error| error.context(place))?;
            }
            self.folder.publish(&mut self.drafts).await
        };
        let outcome = publishing.await;
        self.drafts.end(outcome).await.map(drop)
    }
}
