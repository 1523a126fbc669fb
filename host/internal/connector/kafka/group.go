package kafka

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"sync"
	"time"

	"github.com/twmb/franz-go/pkg/kadm"
	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/weir/weir/host/internal/connector/remote"
)

const noteVersion = 1

// note is stored with a partition's offset, as its metadata, for a reader that has no mark.
// The fields are those of a position.
type note struct {
	Version    int          `json:"weir"`
	Topic      string       `json:"topic,omitempty"`
	Partitions int32        `json:"partitions"`
	Start      remote.Start `json:"start"`
	First      int64        `json:"first"`
	// Restart is the token of the last restart that rewound the partition.
	Restart string `json:"restart,omitempty"`
}

// entry is what a group holds for a partition. Its note is zero if another program stored the offset.
type entry struct {
	next int64
	note
}

// group keeps a source's committed position on the cluster.
type group struct {
	admin                *kadm.Client
	name, topic, restart string

	mu        sync.Mutex
	committed position  // zero until the source has found its place
	due       time.Time // when to store it next
}

func newGroup(client *kgo.Client, name, topic, restart string) *group {
	return &group{admin: kadm.NewClient(client), name: name, topic: topic, restart: restart}
}

func (g *group) entries(ctx context.Context) (map[int32]entry, error) {
	fetched, err := g.admin.FetchOffsets(ctx, g.name)
	if err = cmp.Or(err, fetched.Error()); err != nil && !errors.Is(err, kerr.GroupIDNotFound) {
		return nil, err
	}
	entries := map[int32]entry{}
	for partition, stored := range fetched[g.topic] {
		e := entry{next: stored.At}
		if json.Unmarshal([]byte(stored.Metadata), &e.note) != nil || e.Version != noteVersion {
			e.note = note{}
		}
		if e.next >= 0 {
			entries[partition] = e
		}
	}
	return entries, nil
}

// begin takes on the partitions that a position adds to the committed one, or all if it is in another topic.
func (g *group) begin(at position) {
	g.mu.Lock()
	defer g.mu.Unlock()
	at.Next = maps.Clone(at.Next)
	if at.Topic == g.committed.Topic {
		maps.Copy(at.Next, g.committed.Next)
	}
	g.committed = at
	g.due = time.Time{}
}

// advance ignores a position in a topic that has since been replaced. It reports whether the source has found its place.
func (g *group) advance(to position) (placed bool) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.committed.Next != nil && to.Topic == g.committed.Topic {
		maps.Copy(g.committed.Next, to.Next)
		g.due = time.Time{}
	}
	return g.committed.Next != nil
}

// storeIfDue stores a position that has changed, and now and then one that has not, lest it expire.
func (g *group) storeIfDue(ctx context.Context) error {
	g.mu.Lock()
	defer g.mu.Unlock()
	if len(g.committed.Next) == 0 || time.Now().Before(g.due) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, commitTimeout)
	defer cancel()
	err := g.store(ctx, g.committed)
	if err == nil {
		g.due = time.Now().Add(recommitEvery)
	}
	return err
}

func (g *group) store(ctx context.Context, at position) error {
	var request kadm.Offsets
	for partition, next := range at.Next {
		text, _ := json.Marshal(note{noteVersion, at.Topic, at.Partitions, at.Start, at.First[partition], g.restart}) // it is plain data
		request.Add(kadm.Offset{Topic: g.topic, Partition: partition, At: next, LeaderEpoch: -1, Metadata: string(text)})
	}
	if err := g.admin.CommitAllOffsets(ctx, g.name, request); err != nil {
		return fmt.Errorf("storing the offsets of group %s, which no other consumer may be in: %w", g.name, err)
	}
	return nil
}
