package consensus

import (
	"log/slog"
	"time"

	"github.com/hashicorp/raft"

	"github.com/weir/weir/overlay/internal/liblog"
)

const (
	// MaxCommand bounds a command, so that maxAppendEntries of them fit in one call.
	MaxCommand       = 2 << 20
	maxAppendEntries = 32
	// maxSnapshot bounds a snapshot, which also travels in one call.
	maxSnapshot = 64 << 20
	// rememberedIDs is how many entries back a repeated proposal is recognised.
	rememberedIDs = 8192

	// electionTimeout is the silence after which a follower looks for another leader. It is long
	// enough for a starved machine; founding and handing over do not wait for it.
	electionTimeout = 1500 * time.Millisecond
	// idleAppend is the least time between appends when nothing is proposed.
	idleAppend = 750 * time.Millisecond
	// nonvoterPause slows the heartbeats on which no lease depends.
	nonvoterPause = 600 * time.Millisecond
	// Each host beyond smallCluster adds restPerHost to the time for which a non-voter is left alone while there is no news.
	// Past longestRest a connection's keep-alives would only take the place of the heartbeats.
	smallCluster, restPerHost, longestRest = 8, 50 * time.Millisecond, 4 * time.Second
	// messageTimeout, and a second more for each slowestRate bytes, is how long a raft message may take.
	messageTimeout = 4 * time.Second
	slowestRate    = 16 << 10

	// quorumWait is how long a request looks for a leader. It covers an election and a split vote.
	quorumWait = 8 * time.Second
	// starvedWait takes its place while most voters are up: in a crowd or on a starved machine a request takes long.
	starvedWait = 2 * time.Minute
	// stepTimeout is how long the leader waits for one entry or hand-over before it is tried again.
	stepTimeout = 2 * time.Second
	// leaveWait bounds the attempt to give up one's vote.
	leaveWait = 20 * time.Second
	// pingTimeout is how long a host has to show that it is there.
	pingTimeout = time.Second
	retryPause  = 25 * time.Millisecond
	resendPause = 200 * time.Millisecond

	// A follower is silent once it has taken no append for silentAfter, and loses its vote to
	// another after replaceAfter. It may be given a vote when at most maxLag entries behind.
	silentAfter  = 3 * time.Second
	replaceAfter = 10 * time.Second
	maxLag       = 16
	// reviewInterval is how often the leader reconsiders the voters.
	reviewInterval = time.Second

	snapshotEvery   = 2048 // entries
	trailingEntries = 512
	snapshotCheck   = 2 * time.Second
)

// rest is how long the leader of so many hosts leaves a non-voter alone.
func rest(hosts int) time.Duration {
	return min(longestRest, time.Duration(max(0, hosts-smallCluster))*restPerHost)
}

func raftConfig(id string, log *slog.Logger) *raft.Config {
	config := raft.DefaultConfig()
	config.LocalID = raft.ServerID(id)
	config.Logger = liblog.Raft(log)
	config.HeartbeatTimeout = electionTimeout
	config.ElectionTimeout = electionTimeout
	config.LeaderLeaseTimeout = electionTimeout
	config.CommitTimeout = idleAppend
	config.MaxAppendEntries = maxAppendEntries
	config.SnapshotThreshold = snapshotEvery
	config.TrailingLogs = trailingEntries
	config.SnapshotInterval = snapshotCheck
	config.ShutdownOnRemove = false
	config.NoSnapshotRestoreOnStart = true // replay has done it
	config.NoLegacyTelemetry = true
	return config
}
