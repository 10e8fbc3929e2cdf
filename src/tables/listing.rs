//! What a snapshot's manifests list, and the part of it that has been read.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use iceberg::metadata_columns::RESERVED_FIELD_ID_DELETE_FILE_PATH;
use iceberg::spec::{DataContentType, DataFile, ManifestFile, PartitionSpecRef};
use tokio::sync::OnceCell;

/// A live data or delete file.
#[derive(Clone)]
pub struct Entry {
    pub(super) file: Arc<DataFile>,
    pub spec: PartitionSpecRef,
    pub snapshot_id: i64,
    pub sequence_number: i64,
    pub file_sequence_number: i64,
}

impl Entry {
    /// What the manifest records of the file: its partition, size, row count and bounds.
    pub fn file(&self) -> &DataFile {
        &self.file
    }

    /// The file's full location, which is also how position deletes refer to it.
    pub fn path(&self) -> &str {
        self.file.file_path()
    }

    /// False for a delete file.
    pub fn is_data(&self) -> bool {
        self.file.content_type() == DataContentType::Data
    }

    /// The one data file that a position delete names, when its metadata says so.
    pub fn only_target(&self) -> Option<String> {
        let [lower, upper] = [self.file.lower_bounds(), self.file.upper_bounds()]
            .map(|bounds| bounds.get(&RESERVED_FIELD_ID_DELETE_FILE_PATH));
        self.file.referenced_data_file().or(lower.filter(|_| lower == upper).map(|path| path.to_human_string()))
    }
}

/// A manifest that has been read, with only its live entries. Its listing has all its counts.
#[derive(Clone)]
pub struct Opened {
    pub listing: ManifestFile,
    pub entries: Vec<Entry>,
}

/// The current snapshot's manifests, as far as they have been read. They never change, so none is fetched twice.
#[derive(Default)]
pub struct Listing {
    pub list: OnceCell<Vec<ManifestFile>>,
    opened: Mutex<HashMap<ManifestFile, Arc<OnceCell<Opened>>>>,
}

impl Listing {
    /// Where a manifest is kept once it has been read.
    pub fn slot(&self, manifest: &ManifestFile) -> Arc<OnceCell<Opened>> {
        self.opened.lock().unwrap_or_else(PoisonError::into_inner).entry(manifest.clone()).or_default().clone()
    }
}
