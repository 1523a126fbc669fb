//go:build unix

package files

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/weir/weir/host/internal/connector"
	"github.com/weir/weir/host/internal/connector/allow"
	"github.com/weir/weir/host/internal/connector/claim"
	"github.com/weir/weir/sdk/abi"
)

// sharedSink is a file or a folder that several hosts take turns to write.
type sharedSink struct {
	t    *testing.T
	dir  string
	kind string
}

// open starts an epoch, on a host with a data folder of its own. Epoch 0 has no list of hosts.
func (s sharedSink) open(epoch uint64, from connector.Mark) (sink connector.Sink, err error) {
	env := connector.Env{Dir: s.t.TempDir(), Recovers: true, Feed: connector.Feed{Lasting: true}}
	if epoch > 0 {
		env.Writer = claim.Writer{Owner: "app", Epoch: epoch}
	}
	if s.kind == "file" {
		sink, err = SinkOptions{File: filepath.Join(s.dir, "out")}.Open(s.t.Context(), env, from)
	} else {
		sink, err = FolderSink{FolderOptions: FolderOptions{Folder: s.dir}}.Open(s.t.Context(), env, from)
	}
	if err == nil {
		s.t.Cleanup(func() { _ = sink.Close() })
	}
	return sink, err
}

func (s sharedSink) write(sink connector.Sink, record string) (connector.Mark, error) {
	if _, err := sink.Write(s.t.Context(), abi.Records(nil).Append(0, []byte(record))); err != nil {
		return nil, err
	}
	return sink.Sync(s.t.Context())
}

// turn writes a record that a checkpoint has, and one that none has.
func (s sharedSink) turn(epoch uint64, from connector.Mark, record string) (connector.Sink, connector.Mark) {
	s.t.Helper()
	sink, err := s.open(epoch, from)
	if err != nil {
		s.t.Fatal(err)
	}
	mark, err := s.write(sink, record)
	if _, later := s.write(sink, `"lost"`); err != nil || later != nil {
		s.t.Fatal(err, later)
	}
	return sink, mark
}

// end returns all that is in view, but for the copies of what was cut.
func (s sharedSink) end(epoch uint64, mark connector.Mark) (text string, cuts int) {
	s.t.Helper()
	_, err := s.open(epoch, mark)
	if err == nil && s.kind == "folder" {
		err = Settlement{Folder: s.dir, Mark: mark, Ended: true}.Settle(allow.FS{})
	}
	entries, listing := os.ReadDir(s.dir)
	if err != nil || listing != nil {
		s.t.Fatal(err, listing)
	}
	for _, entry := range entries {
		if content, _ := fs.ReadFile(os.DirFS(s.dir), entry.Name()); strings.Contains(entry.Name(), ".cut-") {
			cuts++
		} else {
			text += string(content)
		}
	}
	return text, cuts
}

func eachSharedSink(t *testing.T, test func(*testing.T, sharedSink)) {
	t.Helper()
	for _, kind := range []string{"file", "folder"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			test(t, sharedSink{t, t.TempDir(), kind})
		})
	}
}

func TestASinkGoesOnWhereAnotherHostLeftIt(t *testing.T) {
	t.Parallel()
	eachSharedSink(t, func(t *testing.T, s sharedSink) {
		var mark connector.Mark
		for epoch, record := range []string{"1", "2", "3"} {
			var sink connector.Sink
			sink, mark = s.turn(uint64(epoch), mark, record)
			_ = sink.Close()
		}
		// Only the first host's account of its writes stayed behind.
		if got, cuts := s.end(9, mark); got != "1\n2\n3\n" || cuts > 1 {
			t.Errorf("got %q, and %d copies of what was cut", got, cuts)
		}
	})
}

func TestASinkThatWasReplacedWhileItIsOpenWritesNoMore(t *testing.T) {
	t.Parallel()
	eachSharedSink(t, func(t *testing.T, s sharedSink) {
		frozen, mark := s.turn(1, nil, "1")
		early := mark
		second, mark := s.turn(3, mark, "2")
		if file, is := frozen.(*sink); is {
			// It froze just after it had checked its claim.
			out := file.out.(*fileOutput)
			if err := errors.Join(out.cut(0), out.writeWhole([]byte("stale\n"))); err != nil {
				t.Fatal(err)
			}
		}
		if _, err := s.write(frozen, `"stale"`); err == nil {
			t.Error("the sink that was replaced goes on")
		}
		_ = second.Close()
		if _, err := s.open(2, early); !errors.Is(err, claim.ErrTaken) {
			t.Errorf("a late start of an earlier epoch gave %v", err)
		}
		if got, _ := s.end(4, mark); got != "1\n2\n" {
			t.Errorf("got %q", got)
		}
	})
}
