package keylog

import (
	"github.com/weir/weir/host/internal/checkpoint"
	"github.com/weir/weir/host/internal/scratch"
	"github.com/weir/weir/sdk/abi"
	"github.com/weir/weir/sdk/keyed"
)

// Read gives each the entries of some slots that a checkpoint file has of a keyed step: one for each key, slot by slot.
// The step's flow may be running. A file that is missing has none.
func Read(path, step string, space *scratch.Space, wanted keyed.SlotSet, each func(entries abi.Records) error) error {
	chunks, err := checkpoint.ReadSnapshot(path, step, space)
	if err != nil {
		return err
	}
	defer chunks.Release()
	l, err := Open(space, chunks, wanted, each)
	if err == nil {
		l.Close()
	}
	return err
}
