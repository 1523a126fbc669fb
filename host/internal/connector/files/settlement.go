package files

import (
	"path/filepath"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/connector/allow"
)

// Settlement tells a sink's host, whether or not the sink is open, how far it may go.
type Settlement struct {
	// Folder is the sink's, unless it writes the one file Parquet.
	Folder  string `json:"folder,omitempty"`
	Parquet string `json:"parquet,omitempty"`
	// Mark is in a stored checkpoint. It is nil if the application keeps none, or no longer has the sink.
	Mark connector.Mark `json:"mark,omitempty"`
	// Ended says that the sink will write no more, and Whole that its input is read to the end.
	Ended bool `json:"ended,omitempty"`
	Whole bool `json:"whole,omitempty"`
}

// Settle publishes what a Settlement allows. It may be repeated.
func (t Settlement) Settle(disk allow.FS) error {
	if t.Parquet != "" {
		return finishParquet(disk, t.Parquet, t.Whole)
	}
	mark, err := parseFolderMark(t.Mark)
	if err != nil {
		return err
	}
	for _, s := range stagingsOf(disk, t.Folder) {
		draft := exists(disk, filepath.Join(s.root(), draftFile))
		if mark != nil && mark.Run != s.run || draft && !t.Whole {
			continue
		}
		if mark != nil {
			err = s.settle(mark)
		}
		if err == nil && draft {
			_, err = s.ready() // The earlier files stay if this fails.
		}
		if err == nil && draft {
			err = s.dropEarlier("")
		}
		if err == nil && t.Ended {
			err = s.finish()
		}
		if err != nil {
			return err
		}
	}
	return nil
}
