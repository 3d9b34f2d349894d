//! What each release of the server can do, in one table. [`revision`](super::revision) has the same for the protocol.

/// A release of ClickHouse, by its year and month.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Release(pub u64, pub u64);

/// Something that not every release has, or gets right.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(not(feature = "datafusion"), expect(dead_code, reason = "most gate pushdown"))]
pub(crate) enum Feature {
    /// Parameters that have the name of a setting.
    AnyParameterName,
    AsyncInsertByDefault,
    /// `ATTACH PARTITION ALL FROM`.
    AttachingAllPartitions,
    /// The setting `use_query_condition_cache`.
    ConditionCache,
    /// That cache, without revived rows under `FINAL` or missing ones after a sampled read.
    SoundConditionCache,
    GroupConcat,
    /// The setting `max_skip_unavailable_shards_ratio`.
    LimitOnSkippedShards,
    /// A deduplication token that tells the blocks of an insert apart in its views too.
    TokensInViews,
    /// `SKIP REGEXP` of a JSON type that matches a part of a path.
    PartialSkipPatterns,
    /// The setting `send_profile_events`.
    SparingProfileEvents,
    /// DateTime64 for the years 0000 to 9999.
    WideDateTime64,
    /// Date32 for the years 0000 to 9999.
    WideDate32,
    /// Very large and very small floats are read exactly from text.
    ExactFloatText,

    BFloat16Type,
    /// Geometry. Before, the name stood for String.
    GeometryType,
    /// JSON as more than an experiment, and inside Nullable.
    JsonType,
    /// LineString and MultiLineString.
    LineTypes,
    MultiPointType,
    NullableTuple,
    /// Int512, UInt512 and Decimal512.
    Numbers512,
    QBitType,
    /// Time and Time64. Before, `Time` stood for Int64.
    TimeTypes,

    /// Filters other than a comparison of a column with a literal.
    Expressions,
    /// More than a table's projection, filters and limit.
    Plans,
    /// Outer, semi and anti joins on equalities and a further condition.
    MixedJoins,
    /// The same without any equality.
    GeneralJoins,
    /// Aggregates that give an array or a tuple, under `aggregate_functions_null_for_empty`.
    ArraysForEmptyGroups,
    /// The row of an empty grouping set, in a query that uses no aggregate.
    BareGrandTotals,
    /// `AS alias (column, …)`.
    ColumnAliases,
    /// An equality in the `WHERE` of a join that computes with one of its keys.
    ComputedKeysFromFilters,
    /// Constants that reach a shard with their zones and types, and expressions that it names as the first server does.
    ConstantsOnShards,
    /// A count under `LIKE` on the sorting key that applies more than the pattern's prefix.
    CountsByPattern,
    /// A count of rows that is not taken from a projection's count of a Nullable column.
    CountsInProjections,
    /// The primary index of a sorting key with `DESC`.
    DescendingKeys,
    /// `arrayElementOrNull`.
    ElementOrNull,
    /// A join's further condition under the merge algorithms.
    FilteredMergeJoins,
    /// An outer query's filter that is copied faithfully into the query for the shards.
    FiltersAboveShards,
    /// A join whose side is merged from the sorted rows of shards.
    JoinsOfSortedShards,
    /// Keys that are computed in the same zone under any `session_timezone`.
    KeysInTheirOwnZone,
    /// Bounds that are not applied to a key which converts an integer to a narrower one, or turns its order.
    KeysThatWrap,
    /// The fields and sizes of any column, when it is read beside one that an old part lacks and a default fills.
    PartsBesideDefaults,
    /// The null flags and sizes of a column, in the parts from before it was altered or added.
    PartsOfAlteredColumns,
    /// Patterns with a backslash, and negated ones, in indexes.
    PatternsInIndexes,
    /// The setting `defer_partition_pruning_after_final`.
    PruningAfterFinal,
    /// The setting `use_skip_indexes_if_final_exact_mode`.
    SkippingUnderFinal,
    /// A `GLOBAL` subquery whose column is sparse in some parts and not in others.
    SparseColumnsForShards,
    /// Projections that follow added columns and lightweight deletes.
    SoundProjections,
    /// ALIAS columns that arrive in the type that they declare.
    TypedAliases,
    /// Indexes that keep the granules with a NaN which passes the filter.
    NanInIndexes,
    /// A sort and its `LIMIT` that stay above an `arrayJoin` whose values they do not use.
    LimitsAboveArrayJoin,
    /// A join that matches NULL with NULL, on LowCardinality keys.
    NullInCodedKeys,
    /// `min` and `max` that skip the NULL of a sorting key when they are taken from its index.
    NullInKeyBounds,
    /// `IN` with a NULL on its left and a subquery on its right, under `transform_null_in`.
    NullInSets,
    /// `hasAny` and `hasAll` that tell NULL from a default value.
    NullInSubsets,
    /// The sign of a remainder by a constant power of two.
    SignedRemainders,
    /// Constants that keep their types on the left of an `IN` list in a scalar subquery. Also the
    /// constant `true` and the members of such a list, on the way to a shard.
    TypedConstantsBeforeIn,
    /// `replaceAll` with an empty pattern.
    EmptyPatterns,
    /// `reverseUTF8` for characters of four bytes.
    ReverseOfAnyText,
    /// `trimBoth` with the characters to trim.
    TrimCharacters,
    /// `upperUTF8` and `lowerUTF8` by today's Unicode tables.
    UnicodeCase,
}

impl Feature {
    /// The first release that is known to have it. One between two tested releases counts as the older.
    pub(crate) fn since(self) -> Release {
        match self {
            Self::GroupConcat | Self::LineTypes | Self::Expressions | Self::Plans => Release(24, 8),
            Self::MixedJoins | Self::NullInCodedKeys | Self::PartsBesideDefaults | Self::TypedConstantsBeforeIn => {
                Release(25, 8)
            }
            Self::TokensInViews => Release(24, 8),
            Self::LimitOnSkippedShards | Self::SoundConditionCache => Release(26, 11),
            Self::BFloat16Type | Self::JsonType | Self::ConditionCache => Release(25, 3),
            Self::AttachingAllPartitions | Self::SparseColumnsForShards => Release(25, 8),
            Self::AnyParameterName | Self::ExactFloatText => Release(26, 11),
            Self::TimeTypes => Release(25, 6),
            Self::ColumnAliases | Self::ElementOrNull | Self::EmptyPatterns | Self::TrimCharacters => Release(25, 8),
            Self::QBitType => Release(25, 10),
            Self::SparingProfileEvents | Self::GeometryType => Release(25, 11),
            Self::Numbers512 => Release(26, 12),
            Self::NullableTuple | Self::PartialSkipPatterns => Release(26, 1),
            Self::AsyncInsertByDefault => Release(26, 2),
            Self::WideDateTime64 | Self::NullInSets | Self::NanInIndexes | Self::SignedRemainders => Release(26, 7),
            Self::ReverseOfAnyText | Self::UnicodeCase => Release(26, 7),
            Self::WideDate32 | Self::MultiPointType => Release(26, 9),
            Self::CountsByPattern | Self::CountsInProjections | Self::SkippingUnderFinal => Release(25, 8),
            Self::NullInKeyBounds | Self::KeysThatWrap | Self::DescendingKeys | Self::FilteredMergeJoins => {
                Release(26, 11)
            }
            Self::LimitsAboveArrayJoin | Self::ComputedKeysFromFilters => Release(26, 11),
            Self::ConstantsOnShards | Self::FiltersAboveShards | Self::JoinsOfSortedShards => Release(26, 11),
            Self::KeysInTheirOwnZone | Self::PartsOfAlteredColumns | Self::PatternsInIndexes => Release(26, 11),
            Self::PruningAfterFinal | Self::SoundProjections | Self::TypedAliases => Release(26, 11),
            Self::GeneralJoins | Self::ArraysForEmptyGroups | Self::BareGrandTotals | Self::NullInSubsets => {
                Release(26, 11)
            }
        }
    }
}

impl Release {
    /// From a version such as `24.8` or `24.8.4.1`.
    pub(crate) fn parse(version: &str) -> Option<Self> {
        let mut numbers = version.split('.').map(|number| number.trim().parse().ok());
        Some(Self(numbers.next()??, numbers.next()??))
    }

    pub(crate) fn has(self, feature: Feature) -> bool {
        self >= feature.since()
    }

    pub(crate) fn caches_conditions_wrongly(self) -> bool {
        self.has(Feature::ConditionCache) && !self.has(Feature::SoundConditionCache)
    }
}

impl std::fmt::Display for Release {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}.{}", self.0, self.1)
    }
}
