package trial

import (
	"context"
	"maps"
	"slices"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/sdk/abi"
	"github.com/weir/weir/sdk/keyed"
)

// reload puts a new instance in place of a keyed stage's, as a crash would: with nothing but what has been saved.
func (in *Instance) reload(ctx context.Context, stage Stage) error {
	for slot := range keyed.AllSlots.All() {
		for more := true; more; {
			saved, err := in.Changes(ctx, slot, connector.ChunkBytes, nil, nil)
			if err != nil {
				return err
			}
			for _, entry := range saved.Entries.All() {
				in.keep(entry)
			}
			more = saved.More
		}
	}
	fresh, err := stage.Module.Start(ctx, stage.Options)
	if err != nil {
		return err
	}
	in.Close()
	in.Operator = fresh
	var entries abi.Records
	for _, key := range slices.Sorted(maps.Keys(in.saved)) {
		entries = entries.Append(0, in.saved[key])
	}
	return fresh.Load(ctx, entries, nil)
}

func (in *Instance) keep(entry keyed.Entry) {
	if entry.Deleted() {
		delete(in.saved, string(entry.Key()))
	} else {
		in.saved[string(entry.Key())] = entry
	}
}
