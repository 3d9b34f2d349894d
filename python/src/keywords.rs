//! The keyword arguments of a call. `_options.py` has their types.

use std::marker::PhantomData;
use std::str::FromStr;

use arrowhouse::{OptionKind, Options};
use pyo3::conversion::FromPyObjectOwned;
use pyo3::exceptions::PyTypeError;
use pyo3::prelude::*;
use pyo3::types::{PyBool, PyDict};

use crate::error::{Result, usage};

/// The keywords that nothing has taken yet. `None` counts as absent.
pub struct Keywords<'py>(Bound<'py, PyDict>);

impl<'py> FromPyObject<'_, 'py> for Keywords<'py> {
    type Error = PyErr;

    fn extract(keywords: Borrowed<'_, 'py, PyAny>) -> PyResult<Self> {
        Ok(Self(keywords.cast::<PyDict>()?.copy()?))
    }
}

impl<'py> Keywords<'py> {
    pub fn take<T: FromPyObjectOwned<'py>>(&self, name: &str) -> Result<Option<T>> {
        let value = self.0.call_method1("pop", (name, self.0.py().None()))?;
        let wrong = |error: PyErr| PyTypeError::new_err(format!("{name}: {}", error.value(self.0.py())));
        Ok((!value.is_none()).then(|| value.extract().map_err(Into::into).map_err(wrong)).transpose()?)
    }

    /// The keywords that are options of one of the library's builders.
    pub fn options<B: Options>(&self) -> Result<Given<B>> {
        let mut given = Vec::new();
        for option in B::OPTIONS {
            let name = option.name;
            let values: Vec<String> = match option.kind {
                OptionKind::Flag | OptionKind::Choice => self.take::<bool>(name)?.iter().map(bool::to_string).collect(),
                OptionKind::Number | OptionKind::Size => self.take::<u64>(name)?.iter().map(u64::to_string).collect(),
                OptionKind::Text("PATH") => {
                    self.take::<Bound<'py, PyAny>>(name)?.iter().map(path).collect::<PyResult<_>>()?
                }
                OptionKind::Text(_) => self.take::<String>(name)?.into_iter().collect(),
                OptionKind::Columns => self.take::<Vec<String>>(name)?.unwrap_or_default(),
                OptionKind::ColumnTypes => {
                    given.extend(self.texts(name)?.into_iter().map(|(column, ty)| (format!("{name}.{column}"), ty)));
                    continue;
                }
            };
            given.extend(values.into_iter().map(|value| (name.to_owned(), value)));
        }
        Ok(Given(given, PhantomData))
    }

    /// A keyword such as `strings="view"`.
    pub fn parse<T: FromStr<Err = arrowhouse::Error>>(&self, name: &str) -> Result<Option<T>> {
        self.take::<String>(name)?
            .map(|text| text.parse().map_err(|error| usage(format!("{name}: {error}"))))
            .transpose()
    }

    /// Passes a keyword, if it is there, to a builder's method.
    pub fn apply<B, T: FromPyObjectOwned<'py>>(&self, builder: B, name: &str, method: fn(B, T) -> B) -> Result<B> {
        Ok(self.take(name)?.into_iter().fold(builder, method))
    }

    /// The entries of a keyword that is a mapping.
    pub fn entries(&self, name: &str) -> Result<Vec<(String, Bound<'py, PyAny>)>> {
        let Some(mapping) = self.take::<Bound<'py, PyAny>>(name)? else { return Ok(Vec::new()) };
        let entries = self.0.py().get_type::<PyDict>().call1((mapping,))?.call_method0("items")?;
        Ok(entries.try_iter()?.map(|entry| entry?.extract()).collect::<PyResult<_>>()?)
    }

    /// A mapping's values as text, such as the `settings`.
    pub fn texts(&self, name: &str) -> Result<Vec<(String, String)>> {
        self.entries(name)?.into_iter().map(|(name, value)| Ok((name, text(&value)?))).collect()
    }

    /// All that is left, as text.
    pub fn rest(self) -> Result<Vec<(String, String)>> {
        let given = self.0.iter().filter(|(_, value)| !value.is_none());
        given.map(|(name, value)| Ok((name.to_string(), text(&value)?))).collect()
    }

    pub fn refuse_rest(self, of: &str) -> Result<()> {
        match self.0.keys().iter().next() {
            Some(name) => Err(PyTypeError::new_err(format!("{of} takes no keyword argument '{name}'")).into()),
            None => Ok(()),
        }
    }
}

/// Options by name, for a builder that may not exist until a task has connected.
pub struct Given<B>(Vec<(String, String)>, PhantomData<fn() -> B>);

impl<B: Options> Given<B> {
    pub fn apply(&self, builder: B) -> Result<B> {
        self.0.iter().try_fold(builder, |builder, (name, value)| {
            builder.set(name, value).map_err(|error| usage(format!("{name}: {error}")))
        })
    }
}

fn path(value: &Bound<'_, PyAny>) -> PyResult<String> {
    value.py().import("os")?.call_method1("fspath", (value,))?.extract()
}

fn text(value: &Bound<'_, PyAny>) -> PyResult<String> {
    match value.cast::<PyBool>() {
        Ok(flag) => Ok(u8::from(flag.is_true()).to_string()),
        Err(_) => value.str()?.extract(),
    }
}
