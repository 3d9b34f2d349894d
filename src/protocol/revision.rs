//! The protocol's revisions: every gate, in one table.

/// A revision of the native protocol. Files use revision 0.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Revision(pub u64);

/// The first revision that has a feature.
#[derive(Clone, Copy, Debug)]
pub(crate) enum Gate {
    BlockInfo = 1,
    ServerTimezone = 54058,
    QuotaKey = 54060,
    TablesStatus = 54226,
    DisplayName = 54372,
    VersionPatch = 54401,
    WrittenRowsInProgress = 54420,
    SettingsAsStrings = 54429,
    InterserverSecret = 54441,
    OpenTelemetry = 54442,
    DistributedDepth = 54448,
    QueryStartTime = 54449,
    ParallelReplicas = 54453,
    SerializationKinds = 54454,
    /// Not a change on the wire: servers have had `insert_deduplication_token` since then.
    DeduplicationToken = 54455,
    /// Nor is this: by then, servers took frames of several methods in one insert.
    MixedFrames = 54457,
    Addendum = 54458,
    Parameters = 54459,
    ElapsedInProgress = 54460,
    PasswordRules = 54461,
    InterserverNonce = 54462,
    TotalBytesInProgress = 54463,
    TimezoneUpdate = 54464,
    #[cfg(feature = "ssh")]
    SshAuthentication = 54466,
    ReadOnlyInTableStatus = 54467,
    RowsBeforeAggregation = 54469,
    ChunkedFraming = 54470,
    ParallelReplicasVersion = 54471,
    ExternalRoles = 54472,
    ServerSettings = 54474,
    ScriptPosition = 54475,
    Jwt = 54476,
    QueryPlanVersion = 54477,
    ClusterFunctionVersion = 54479,
    CompressedLogs = 54481,
    ClientAgent = 54485,
    InternalFlag = 54486,
    CurrentRoles = 54488,
    StringOffsets = 54492,
}

impl Revision {
    #[cfg(feature = "store")]
    pub(crate) const FILE: Self = Self(0);
    /// The first with ClientInfo in the Query packet.
    pub(crate) const OLDEST: Self = Self(54032);
    pub(crate) const NEWEST: Self = Self(54493);

    pub(crate) fn has(self, gate: Gate) -> bool {
        self.0 >= gate as u64
    }
}
