//! Where files are: on this machine or in an object store.

mod profile;
mod s3;

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use object_store::ObjectStore;
use object_store::list::PaginatedListStore;
use object_store::local::LocalFileSystem;
use object_store::path::Path as Key;
use percent_encoding::percent_decode_str;

use crate::error::{bail, error};
use crate::{Error, Result};

/// A local path, or a URL such as `s3://bucket/key`. It converts from strings and paths.
///
/// A key is taken as it is typed, without percent-decoding. Credentials, the region and the endpoint come from the
/// usual environment variables or from `AWS_PROFILE`, unless [`with_store`](Self::with_store) gives a store. `gs://` needs the feature `gcs`,
/// and `az://` the feature `azure`.
#[derive(Clone)]
pub struct Location {
    text: PathBuf,
    store: Option<Arc<dyn ObjectStore>>,
}

impl<T: AsRef<Path>> From<T> for Location {
    fn from(text: T) -> Self {
        Self { text: text.as_ref().to_owned(), store: None }
    }
}

#[derive(Clone)]
pub(crate) enum Place {
    Local(PathBuf),
    Remote { bucket: Bucket, key: String },
}

impl Place {
    /// What lies at a relative path in this folder.
    pub(super) fn join(&self, below: &str) -> Self {
        match self {
            Self::Local(path) => Self::Local(path.join(below)),
            Self::Remote { bucket, key } => {
                let slash = if key.is_empty() || key.ends_with('/') { "" } else { "/" };
                Self::Remote { bucket: bucket.clone(), key: format!("{key}{slash}{below}") }
            }
        }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Local(path) => path.display().fmt(f),
            Self::Remote { bucket, key } => write!(f, "{}/{key}", bucket.url),
        }
    }
}

#[derive(Clone)]
pub(crate) struct Bucket {
    pub store: Arc<dyn ObjectStore>,
    /// As `scheme://name`.
    pub url: String,
    /// The same store, if it can list the keys that begin with any text, and not just a folder's.
    pub by_prefix: Option<Arc<dyn PaginatedListStore>>,
    pub part_rule: PartRule,
}

/// Which sizes a store takes for the parts of one upload, apart from the last.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum PartRule {
    AnySizes,
    OneSize,
    Unknown,
}

impl fmt::Debug for Bucket {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Bucket").field(&self.url).finish()
    }
}

impl Bucket {
    pub(crate) const LOCAL_URL: &str = "file://";

    pub(crate) fn new(store: Arc<dyn ObjectStore>, url: String) -> Self {
        Self { store, url, by_prefix: None, part_rule: PartRule::Unknown }
    }

    pub(crate) fn local() -> Self {
        Self::new(Arc::new(LocalFileSystem::new()), Self::LOCAL_URL.into())
    }

    fn of_cloud(store: impl ObjectStore + PaginatedListStore, url: String, part_rule: PartRule) -> Self {
        let store = Arc::new(store);
        Self { store: store.clone(), url, by_prefix: Some(store), part_rule }
    }

    pub(crate) fn is_local(&self) -> bool {
        self.url == Self::LOCAL_URL
    }
}

impl Location {
    /// Reaches the URL's bucket through a store of your own.
    pub fn with_store(mut self, store: Arc<dyn ObjectStore>) -> Self {
        self.store = Some(store);
        self
    }

    pub(crate) fn resolve(&self) -> Result<Place> {
        let Some((scheme, rest)) = self.url() else {
            if self.text.as_os_str().is_empty() || self.store.is_some() {
                bail!(Usage, "`{self}` is not a {}", if self.store.is_some() { "URL" } else { "path" });
            }
            return Ok(Place::Local(self.text.clone()));
        };
        let (scheme, (name, key)) = (scheme.to_ascii_lowercase(), rest.split_once('/').unwrap_or((rest, "")));
        if scheme == "file" {
            let path = percent_decode_str(rest.strip_prefix("localhost").unwrap_or(rest)).decode_utf8_lossy();
            return Ok(Place::Local(path.as_ref().into()));
        }
        if has_login(rest) {
            bail!(Usage, "{self}: a location holds no credentials or port; put them in the environment");
        }
        let url = format!("{scheme}://{name}");
        let bucket = match &self.store {
            Some(store) => Bucket::new(store.clone(), url),
            None => connect(&scheme, url).map_err(|error| error.context(self))?,
        };
        // The store's client would drop the slash, and reach another object.
        if key.starts_with('/') || key.contains("//") {
            bail!(Usage, "{self}: a key with a leading or doubled slash cannot be reached");
        }
        Ok(Place::Remote { bucket, key: key.to_owned() })
    }

    pub(super) fn text(&self) -> &Path {
        &self.text
    }

    fn url(&self) -> Option<(&str, &str)> {
        let parts = self.text.to_str()?.split_once("://");
        parts.filter(|(scheme, _)| scheme.bytes().all(|byte| byte.is_ascii_alphanumeric()))
    }
}

fn has_login(after_scheme: &str) -> bool {
    after_scheme.split('/').next().is_some_and(|authority| authority.contains(':'))
}

fn connect(scheme: &str, url: String) -> Result<Bucket> {
    Ok(match scheme {
        "s3" | "s3a" => s3::connect(url)?,
        #[cfg(feature = "gcs")]
        "gs" => {
            let store = object_store::gcp::GoogleCloudStorageBuilder::from_env().with_url(&url).build()?;
            Bucket::of_cloud(store, url, PartRule::AnySizes)
        }
        #[cfg(not(feature = "gcs"))]
        "gs" => bail!(Unsupported, "this build lacks the feature `gcs`"),
        #[cfg(feature = "azure")]
        "az" | "azure" | "abfs" | "abfss" => {
            let store = object_store::azure::MicrosoftAzureBuilder::from_env().with_url(&url).build()?;
            Bucket::of_cloud(store, url, PartRule::AnySizes)
        }
        #[cfg(not(feature = "azure"))]
        "az" | "azure" | "abfs" | "abfss" => bail!(Unsupported, "this build lacks the feature `azure`"),
        _ => bail!(Usage, "write a path, or a URL that begins with s3://, gs:// or az://"),
    })
}

pub(super) fn key(text: &str) -> Result<Key> {
    Key::parse(text).map_err(|cause| error!(Usage, "{cause}"))
}

/// A store's reply can quote the request with its token, so only the reply's code and message are kept.
impl From<object_store::Error> for Error {
    fn from(error: object_store::Error) -> Self {
        let text = error.to_string();
        let Some(start) = text.find("<?xml").or_else(|| text.find("<Error>")) else {
            let root = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source()).last();
            return match root.map(ToString::to_string).filter(|root| !text.contains(root)) {
                Some(root) => error!(Storage, "{text}: {root}"),
                None => error!(Storage, "{text}"),
            };
        };
        let element = |tag: &str| text.split_once(tag).and_then(|(_, rest)| rest.split('<').next()).unwrap_or_default();
        error!(Storage, "{}{} {}", &text[..start], element("<Code>"), element("<Message>"))
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.url() {
            Some((scheme, rest)) if has_login(rest) && rest.contains('@') => {
                write!(f, "{scheme}://***@{}", rest.rsplit('@').next().unwrap_or_default())
            }
            // A signed link has its secret in the query.
            Some((scheme, rest)) if scheme.to_ascii_lowercase().starts_with("http") => {
                write!(f, "{scheme}://{}", rest.split('?').next().unwrap_or_default())
            }
            _ => self.text.display().fmt(f),
        }
    }
}

impl fmt::Debug for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Location").field(&self.to_string()).finish()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_location_never_shows_a_secret() {
        for text in ["s3://key:se/cret@bucket/a.parquet", "https://host/a.parquet?signature=cret"] {
            let error = Location::from(text).resolve().err().unwrap().to_string();
            assert!(error.contains("a.parquet") && !error.contains("cret"), "{error}");
        }
    }

    #[test]
    fn a_reply_keeps_only_its_code_and_message() {
        let reply = "403: <?xml?><Error><Code>InvalidToken</Code><Message>Bad.</Message><Token>secret</Token></Error>";
        let error = Error::from(object_store::Error::Generic { store: "S3", source: reply.into() });
        assert_eq!(error.to_string(), "Generic S3 error: 403: InvalidToken Bad.");
    }
}
