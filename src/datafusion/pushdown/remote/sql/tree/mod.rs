//! ClickHouse's SQL as a tree. An operand that a form needs twice is one node, and is printed once.

mod build;
mod gather;
mod print;
mod query;
mod rewrite;
mod size;

use std::borrow::Cow;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::Arc;

pub(crate) use self::build::{Comparison, call, cast, choose, reinterpret, reinterpret_as, to};
pub(crate) use self::print::{Layout, Servers};
pub(crate) use self::query::{FromItem, Order, Query, Relation, Window};
pub(crate) use self::size::SizeLimit;

/// An expression. Clones are cheap.
#[derive(Clone, Debug)]
pub(crate) struct Sql(Arc<MeasuredNode>);

#[derive(Debug)]
struct MeasuredNode {
    node: Node,
    hash: u64,
    /// Its nodes, with a shared one counted each time that it is used, as the server expands it.
    weight: usize,
    is_constant: bool,
    has_null: bool,
    has_typed_constant: bool,
    is_volatile: bool,
    has_variable: bool,
}

#[derive(Debug, PartialEq, Eq, Hash)]
pub(crate) enum Node {
    /// A stored column, after its table's alias.
    Column(String, String),
    /// A name that we gave.
    Name(String),
    /// A condition that is text already, as the client's key ranges are.
    Printed(String),
    Null,
    Bool(bool),
    Integer(i128),
    /// The bits of a finite Float64.
    Float(u64),
    Text(Vec<u8>),
    Call(Cow<'static, str>, Vec<Sql>),
    Binary(&'static str, [Sql; 2]),
    /// AND or OR.
    Chain(&'static str, Vec<Sql>),
    Not(Sql),
    /// `IS NULL`, or else `IS NOT NULL`.
    IsNull(Sql, bool),
    Array(Vec<Sql>),
    /// In parentheses: a tuple, or the members of an `IN`.
    List(Vec<Sql>),
    Subquery(Box<Query>),
    /// A call that can give another value each time.
    Volatile(Sql),
    /// Its variables, and then its body.
    Lambda(Vec<Sql>),
    /// That of a lambda, by its number.
    Variable(usize),
    /// A call over a window.
    Over(Sql, Box<Window>),
}

impl Node {
    /// Without those of a subquery, which has its own scope.
    fn children(&self) -> &[Sql] {
        match self {
            Self::Call(_, children)
            | Self::Chain(_, children)
            | Self::Array(children)
            | Self::List(children)
            | Self::Lambda(children) => children,
            Self::Binary(_, children) => children,
            Self::Not(child) | Self::IsNull(child, _) | Self::Volatile(child) => std::slice::from_ref(child),
            _ => &[],
        }
    }
}

impl From<Node> for Sql {
    fn from(node: Node) -> Self {
        let mut hasher = DefaultHasher::new();
        node.hash(&mut hasher);
        let own_weight =
            if matches!(node, Node::Subquery(_) | Node::Over(..)) { print::LEAST_SHARED_WEIGHT } else { 1 };
        let weight = node.children().iter().fold(own_weight, |sum, child| sum.saturating_add(child.weight()));
        let is_name = matches!(node, Node::Column(..) | Node::Name(_) | Node::Printed(_) | Node::Over(..));
        let is_volatile = matches!(node, Node::Volatile(_)) || node.children().iter().any(Self::is_volatile);
        let has_variable = matches!(node, Node::Variable(_)) || node.children().iter().any(|it| it.0.has_variable);
        let is_constant = !is_name && !has_variable && !is_volatile && node.children().iter().all(Self::is_constant);
        let has_null = node == Node::Null || node.children().iter().any(|child| child.0.has_null);
        let has_typed_constant = (is_constant && matches!(node, Node::Call(..) | Node::Subquery(_)))
            || node.children().iter().any(|child| child.0.has_typed_constant);
        let hash = hasher.finish();
        Self(Arc::new(MeasuredNode {
            node,
            hash,
            weight,
            is_constant,
            has_null,
            has_typed_constant,
            is_volatile,
            has_variable,
        }))
    }
}

impl Sql {
    pub(crate) fn node(&self) -> &Node {
        &self.0.node
    }

    pub(crate) fn weight(&self) -> usize {
        self.0.weight
    }

    /// Whether it names no column.
    pub(crate) fn is_constant(&self) -> bool {
        self.0.is_constant
    }

    /// Whether it is a constant such as `toDate32(0)`, whose bare literal has another type.
    pub(crate) fn is_typed_constant(&self) -> bool {
        self.0.has_typed_constant && self.is_constant()
    }

    pub(crate) fn is_volatile(&self) -> bool {
        self.0.is_volatile
    }

    /// Whether a NULL is written anywhere in it.
    pub(crate) fn has_null(&self) -> bool {
        self.0.has_null
    }

    /// Whether it computes with a column and a constant such as `toDate32(0)`, whose bare literal has another type.
    fn mixes_in_typed_constant(&self) -> bool {
        self.0.has_typed_constant && !self.is_constant()
    }

    /// Whether it is a table's own column, which indexes and projections know.
    pub(crate) fn is_stored(&self) -> bool {
        matches!(self.node(), Node::Column(..))
    }

    pub(crate) fn is_column(&self) -> bool {
        matches!(self.node(), Node::Column(..) | Node::Name(_))
    }

    /// `None` without any term.
    pub(crate) fn all_of(mut terms: Vec<Self>) -> Option<Self> {
        if terms.len() > 1 { Some(Node::Chain("AND", terms).into()) } else { terms.pop() }
    }

    /// The terms of an AND, or else itself.
    pub(crate) fn into_terms(self) -> Vec<Self> {
        if let Node::Chain("AND", terms) = self.node() { terms.clone() } else { vec![self] }
    }

    /// Its arguments, if it is a call of `function`.
    pub(crate) fn arguments_of(&self, function: &str) -> Option<&[Self]> {
        match self.node() {
            Node::Call(name, arguments) if name == function => Some(arguments),
            _ => None,
        }
    }
}

impl PartialEq for Sql {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.0, &other.0) || (self.0.hash == other.0.hash && self.0.node == other.0.node)
    }
}

impl Eq for Sql {}

impl Hash for Sql {
    fn hash<H: Hasher>(&self, state: &mut H) {
        state.write_u64(self.0.hash);
    }
}
