//! Why a unit did not compile.

use std::fmt;

/// The kind of a failure, as the `status` column names it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum Status {
    /// The input is valid, and uses something that the compiler lacks.
    Unsupported,
    /// The input breaks the rules of its language.
    Invalid,
    /// The input is past a stated limit.
    Limit,
    /// A bug in the compiler.
    Internal,
}

impl Status {
    pub fn name(self) -> &'static str {
        match self {
            Self::Unsupported => "unsupported",
            Self::Invalid => "invalid",
            Self::Limit => "limit",
            Self::Internal => "internal",
        }
    }
}

/// The failure of one unit. The message names the cause and, where there is one, the place.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Error {
    pub status: Status,
    pub message: String,
}

pub type Result<T, E = Error> = std::result::Result<T, E>;

impl Error {
    #[cold]
    pub fn unsupported(message: impl Into<String>) -> Self {
        Self { status: Status::Unsupported, message: message.into() }
    }

    #[cold]
    pub fn invalid(message: impl Into<String>) -> Self {
        Self { status: Status::Invalid, message: message.into() }
    }

    #[cold]
    pub fn limit(message: impl Into<String>) -> Self {
        Self { status: Status::Limit, message: message.into() }
    }

    #[cold]
    pub fn internal(message: impl Into<String>) -> Self {
        Self { status: Status::Internal, message: message.into() }
    }

    /// What a panic means for its unit: a bug, unless `work::spend` has stopped the unit.
    #[cold]
    pub fn from_panic(panic: &(dyn std::any::Any + Send)) -> Self {
        if let Some(error) = panic.downcast_ref::<Error>() {
            return error.clone();
        }
        let message = panic.downcast_ref::<String>().map(String::as_str).or(panic.downcast_ref::<&str>().copied());
        Self::internal(format!("the compiler panicked: {}", message.unwrap_or("no message")))
    }

    /// Puts `place` in front of the message.
    #[cold]
    pub fn at(self, place: impl fmt::Display) -> Self {
        Self { status: self.status, message: format!("{place}: {}", self.message) }
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// Fails as invalid, with the rule as the message, unless the condition holds.
#[inline]
pub fn require(condition: bool, rule: &str) -> Result<()> {
    if condition { Ok(()) } else { Err(Error::invalid(rule)) }
}
