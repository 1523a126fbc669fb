package overlay_test

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/weir/weir/overlay"
)

func TestAFolderOfFormat1IsFencedWhenItIsOpened(t *testing.T) {
	t.Parallel()
	c := onDisk(t)
	h := c.start("h1")
	c.propose(h, "kept")
	check(t, h.Close())
	path := filepath.Join(c.dir("h1"), "identity.json")
	current := contents(t, c.dir("h1"))[path]
	released := strings.Replace(current, `"format": 2`, `"format": 1`, 1)
	if released == current {
		t.Fatalf("the identity is %s", current)
	}
	check(t, os.WriteFile(path, []byte(released), 0o600))

	node, err := overlay.New(c.config("h1"))
	check(t, err)
	check(t, node.Close())
	if got := contents(t, c.dir("h1"))[path]; got != current {
		t.Errorf("before anything else could be written, the identity is %s", got)
	}
	c.agree([]*host{c.start("h1")}, "kept")
}

var errLater = errors.New("from a later release")

// earlier is a journal that cannot read the command "later", nor a snapshot that holds it.
type earlier struct{ *journal }

func (earlier) Check(command []byte) error {
	if strings.Contains(string(command), "later") {
		return errLater
	}
	return nil
}

func (e earlier) Restore(snapshot []byte) error {
	if err := e.Check(snapshot); err != nil {
		return err
	}
	return e.journal.Restore(snapshot)
}

func TestAHostStopsAtWhatItCannotRead(t *testing.T) {
	t.Parallel()
	for _, arrival := range []string{"command", "snapshot"} {
		t.Run(arrival, func(t *testing.T) {
			t.Parallel()
			c := onDisk(t)
			leader := c.start("h1")
			c.propose(leader, "first")
			state, config := earlier{&journal{}}, c.config("h2", leader.Addr())
			config.State = state
			node, err := overlay.New(config)
			check(t, err)
			defer node.Close()
			check(t, node.Start(c.ctx))

			if arrival == "snapshot" {
				c.network.Partition(node.Addr())
			}
			c.propose(leader, "later")
			c.propose(leader, "last")
			if arrival == "snapshot" {
				check(t, leader.Close())
				check(t, overlay.Recover(c.dir("h1")))
				c.network.Heal()
				leader = c.restart(leader)
			}
			select {
			case err := <-node.Failed():
				wantError(t, err, errLater, "")
			case <-c.ctx.Done():
				t.Fatal("the host went on")
			}
			check(t, node.Close())
			if got := state.all(); !slices.Equal(got, []string{"first"}) {
				t.Errorf("it applied %q", got)
			}
			c.agree([]*host{c.start("h2", leader.Addr())}, "first", "later", "last")
		})
	}
}
